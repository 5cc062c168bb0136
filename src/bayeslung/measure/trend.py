"""The posterior of a nodule's rate of growth, from its volume in any number of scans."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import log

import numpy as np
from scipy.special import chdtrc, ndtr

from bayeslung.clinical.bts import FAST_DAYS
from bayeslung.measure.growth import Interval
from bayeslung.prediction import Z

_PLAUSIBLE = 0.05


@dataclass(frozen=True)
class Trend:
    """The daily gain in log volume, as a normal distribution. `fit` is the p-value of a steady rate."""

    rate: float
    spread: float
    fit: float

    @classmethod
    def of(cls, days: Sequence[int], ratios: Sequence[Interval], least_days: int = 0) -> Trend:
        """From volume ratios against earlier scans, the latest first, under a flat prior.

        Where the rate has changed, the earliest scans are left out until a steady one fits, but none that lies
        within `least_days`.
        """
        fewest = max(sum(own <= least_days for own in days), 1)
        trends = [cls._steady(days[:count], ratios[:count]) for count in range(len(days), fewest - 1, -1)]
        return next((trend for trend in trends if trend.fit >= _PLAUSIBLE), trends[-1])

    @classmethod
    def _steady(cls, days: Sequence[int], ratios: Sequence[Interval]) -> Trend:
        """The error of the present scan is in every ratio, so it is a point of its own."""
        of_pairs = np.array([ratio.log_variance for ratio in ratios])
        present = of_pairs.min() / 2
        weights = 1 / np.array([present, *(of_pairs - present)])
        times = -np.array([0, *days], dtype=float)
        sizes = -np.log([1, *(ratio.value for ratio in ratios)])
        times -= np.average(times, weights=weights)
        sizes -= np.average(sizes, weights=weights)
        precision = weights @ times**2
        rate = weights @ (times * sizes) / precision
        misfit = weights @ (sizes - rate * times) ** 2
        fit = chdtrc(len(days) - 1, misfit) if len(days) > 1 else 1
        return cls(float(rate), float(precision**-0.5), float(fit))

    @property
    def doubling_days(self) -> list[int | None]:
        """The median and the two ends of the 95% interval. None is never."""
        rates = (self.rate + by * self.spread for by in (0, Z, -Z))
        return [round(log(2) / rate) if rate > 0 else None for rate in rates]

    @property
    def chance_fast(self) -> float:
        return float(ndtr((self.rate - log(2) / FAST_DAYS) / self.spread))
