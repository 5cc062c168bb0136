"""From the user's columns to a network's inputs, with everything that this learned from training rows."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from bayeslung.preparing.centroids import NEIGHBOURS, Centroids
from bayeslung.preparing.coded_rows import CodedRows
from bayeslung.preparing.derivation import Derivation
from bayeslung.preparing.imputation import Mixture, by_pattern
from bayeslung.runtime.errors import InputError, listing
from bayeslung.runtime.randomness import stream
from bayeslung.tables.columns import Category, Cells, Column, Number, RowNames
from bayeslung.tables.spelling import find_header, header_key

_LARGEST_SCORE = 10.0
_TRAINING_DRAWS = 40
_MOST_ROWS = 20_000
BACKGROUND, _MOST_NEIGHBOURS = 16, 256
_PARTS = {"mixture": Mixture, "background": Centroids, "neighbours": Centroids, "derivation": Derivation}


@dataclass(frozen=True, eq=False)
class Preparation:
    """Cells are read into a table, standardised into scores, coded, and last derived into the network's inputs.

    Attributes:
        background: Typical coded rows, which explanations start from.
        neighbours: Coded rows that missing inputs are taken from, in place of the mixture.
    """

    numbers: list[Number]
    categories: list[Category]
    mixture: Mixture
    background: Centroids | None = None
    neighbours: Centroids | None = None
    derivation: Derivation | None = None

    @classmethod
    def fit(
        cls, columns: Sequence[Column], cells: Cells, patients: np.ndarray, *, neighbours: bool = False, seed: int = 0
    ) -> Self:
        """Fit the model of missing inputs and the background to typed columns."""
        numbers = [column for column in columns if isinstance(column, Number)]
        categories = [column for column in columns if isinstance(column, Category)]
        some = stream(seed, "preparation").permutation(len(patients))[:_MOST_ROWS]
        some.sort()
        cells, fitted = (
            {c.name: cells[c.name][some] for c in columns},
            cls(numbers, categories, Mixture(*[np.empty(0)] * 4)),
        )
        scores = fitted.standardise(fitted.read(cells))[0]
        fitted = replace(fitted, mixture=Mixture.fit(scores, [len(c.levels) for c in categories], seed))
        coded = fitted.expected(cells, seed)
        return replace(
            fitted,
            background=Centroids.fit(coded, patients[some], BACKGROUND),
            neighbours=Centroids.fit(coded, patients[some], _MOST_NEIGHBOURS) if neighbours else None,
        )

    @cached_property
    def columns(self) -> list[Column]:
        return [*self.numbers, *self.categories]

    @cached_property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @cached_property
    def owners(self) -> np.ndarray:
        """For each coded column, the index of the user's column that it comes from."""
        return np.repeat(np.arange(len(self.columns)), [column.width for column in self.columns])

    @property
    def width(self) -> int:
        """The number of network inputs."""
        return len(self.derivation.offset if self.derivation else self.owners)

    @property
    def products(self) -> list[list[int]]:
        """For each interaction and power, the indices of the columns that it multiplies."""
        factors = self.derivation.factors if self.derivation else ()
        return [self.owners[row[row >= 0]].tolist() for row in factors if np.sum(row >= 0) > 1]

    def read(self, cells: Cells, rows: RowNames = None) -> np.ndarray:
        """Numbers in their own units, then level codes; shape (1 or draws, cases, columns), NaN if missing."""
        given = {header_key(name): np.asarray(values) for name, values in cells.items()}
        found = [given.get(header_key(name)) for name in self.names]
        shapes = {values.shape for values in found if values is not None}
        if not shapes:
            raise InputError(f"None of the model's inputs was given. It takes: {listing(self.names, 30)}.")
        table = np.moveaxis(np.empty((len(found), *np.broadcast_shapes((1, 1), *shapes))), 0, -1)
        for n, (column, values) in enumerate(zip(self.columns, found, strict=True)):
            table[..., n] = column.read(np.array([None]) if values is None else values, rows)
        return table

    @cached_property
    def _scaling(self) -> np.ndarray:
        fields = [(column.centre, column.scale, column.knee or np.nan) for column in self.numbers]
        return np.array(fields).reshape(-1, 3).T

    def standardise(self, table: np.ndarray) -> np.ndarray:
        """Scale the numbers of a table that `read` gave, and put stand-ins in place of unseen levels."""
        centre, scale, knee = self._scaling
        scores, bent = table.astype(np.float64), np.flatnonzero(~np.isnan(knee))
        numbers = scores[..., : len(self.numbers)]
        numbers[..., bent] = np.arcsinh(numbers[..., bent] / knee[bent])
        numbers -= centre
        numbers /= scale
        numbers.clip(-_LARGEST_SCORE, _LARGEST_SCORE, out=numbers)
        for n, column in enumerate(self.categories, start=len(self.numbers)):
            for code, (level, _) in enumerate(column.stand_ins.values(), start=len(column.levels)):
                scores[..., n][table[..., n] == code] = column.levels.index(level)
        return scores

    def code(self, scores: np.ndarray, draws: int, seed: int) -> np.ndarray:
        """Shape (1 or draws, cases, coded columns), with missing inputs drawn anew for each draw."""
        return self.code_apart(scores, draws, seed).whole()

    def code_apart(self, scores: np.ndarray, draws: int, seed: int) -> CodedRows:
        parts = [scores[..., : len(self.numbers)].astype(np.float32)]
        for n, column in enumerate(self.categories, start=len(self.numbers)):
            parts.append(column.coding[np.fmax(scores[..., n], 0).astype(int)])
        given = np.concatenate(parts, axis=-1)
        is_lacking = np.isnan(scores[0])[:, self.owners]
        lacking = np.flatnonzero(is_lacking.any(axis=0))
        np.copyto(given, 0, where=is_lacking)
        if not len(lacking):
            drawn = np.empty((draws, 0, 1), dtype=np.float32)
        elif self.neighbours:
            turns = (np.arange(draws) % NEIGHBOURS + 0.5) / NEIGHBOURS
            completed = self.neighbours.complete(np.where(is_lacking, np.nan, given), turns)
            drawn = (completed - given)[..., lacking].mT
        else:
            drawn = self._drawn(scores, lacking, draws, seed)
        return CodedRows(given, lacking, drawn)

    def _drawn(self, scores: np.ndarray, lacking: np.ndarray, draws: int, seed: int) -> np.ndarray:
        """From the mixture, as `CodedRows.drawn`."""
        count = scores.shape[1]
        found = list(self.mixture.missing(scores, _uniforms(tuple(self.names), draws, seed)))
        is_alike = all(len(cases) == count and values.shape[1] == 1 for cases, _, values in found)
        drawn = np.zeros((draws, len(lacking), 1 if is_alike else count), dtype=np.float32)
        for cases, n, values in found:
            column, start = self.columns[n], self.owners[lacking].searchsorted(n)
            coded = [code.take(values) for code in column.coding.T] if isinstance(column, Category) else [values]
            for place, own in enumerate(coded, start):
                drawn[:, place, cases if len(cases) < count else slice(None)] = own
        return drawn

    def derive(self, coded: np.ndarray) -> np.ndarray:
        return self.derivation.apply(coded) if self.derivation else coded

    def encode(self, scores: np.ndarray, draws: int, seed: int) -> np.ndarray:
        """Network inputs, shape (1 or draws, cases, width)."""
        return self.derive(self.code(scores, draws, seed))

    def expected(self, cells: Cells, seed: int) -> np.ndarray:
        """Shape (cases, coded columns). A missing input takes its expected value: noise would dilute its effect."""
        scores = self.standardise(self.read(cells))
        coded = np.empty((scores.shape[1], len(self.owners)), dtype=np.float32)
        for part in by_pattern(scores[0], 2000):
            coded[part] = self.code(scores[:, part], _TRAINING_DRAWS, seed).mean(axis=0)
        return coded

    def training_inputs(self, cells: Cells, seed: int) -> np.ndarray:
        return self.derive(self.expected(cells, seed))

    def cautions(self, table: np.ndarray) -> list[tuple[str, ...]]:
        """For each case of a table that `read` gave, the ways in which it lies outside the training data."""
        typical = table[0] if len(table) == 1 else np.sort(table, axis=0)[len(table) // 2]
        found: list[tuple[str, ...]] = [()] * len(typical)
        outside = self.is_outside(typical)
        for case in np.flatnonzero(outside.any(axis=1)).tolist():
            ranges = (self.numbers[n].outside_text(typical[case, n]) for n in np.flatnonzero(outside[case]))
            found[case] += (", and ".join(ranges),)
        for n, column in enumerate(self.categories, start=len(self.numbers)):
            for code, (given, (level, caution)) in enumerate(column.stand_ins.items(), start=len(column.levels)):
                for case in np.flatnonzero(typical[:, n] == code).tolist():
                    found[case] += (
                        f"{column.name} {given} was never seen in training and is scored as {level}: {caution}",
                    )
            for case in np.flatnonzero(typical[:, n] == len(column.levels) - 1).tolist() if column.is_grouping else ():
                found[case] += (f"its {column.name} is not one that training saw, which widens the interval",)
        for case in np.flatnonzero(np.isnan(typical).mean(axis=1) > 0.5).tolist():
            found[case] += ("more than half of the inputs are missing",)
        return found

    def is_outside(self, rows: np.ndarray) -> np.ndarray:
        """Shape (cases, numbers): whether each lies beyond its training range, by more than a hair."""
        low, high = np.array([column.tolerated for column in self.numbers]).reshape(-1, 2).T
        numbers = rows[:, : len(self.numbers)]
        return (numbers < low) | (numbers > high)

    def with_stand_in(self, name: str, given: str, level: str, caution: str) -> Self:
        """Declare a valid level that training never saw, and the level to score in its place."""
        column = next(column for column in self.categories if find_header(name, [column.name]))
        declared = replace(column, stand_ins={**column.stand_ins, given: [level, caution]})
        return replace(self, categories=[declared if other is column else other for other in self.categories])

    def with_direct(self, column: Category) -> Self:
        """With one more yes-or-no column, independent of the others, as the last of the network's inputs."""
        width = len(self.owners)
        before = self.derivation or Derivation.of([[index] for index in range(width)])
        background, neighbours = (
            part and replace(part, points=np.pad(part.points, ((0, 0), (0, 2))))
            for part in (self.background, self.neighbours)
        )
        mixture, derivation = (
            self.mixture.with_category(column.shares),
            Derivation.joined([before, Derivation.of([[width + 1]])]),
        )
        return type(self)(self.numbers, [*self.categories, column], mixture, background, neighbours, derivation)

    def export(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        described = {
            "numbers": list(map(asdict, self.numbers)),
            "categories": list(map(asdict, self.categories)),
        }
        parts = {part: asdict(getattr(self, part)) for part in _PARTS if getattr(self, part)}
        return described, {f"{part}.{name}": array for part, own in parts.items() for name, array in own.items()}

    @classmethod
    def restore(cls, described: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        parts = {
            part: kind(**own)
            for part, kind in _PARTS.items()
            if (own := {key.split(".")[1]: array for key, array in arrays.items() if key.startswith(f"{part}.")})
        }
        numbers = [Number(**fields) for fields in described["numbers"]]
        return cls(numbers, [Category(**fields) for fields in described["categories"]], **parts)


@lru_cache(maxsize=16)
def _uniforms(names: tuple[str, ...], draws: int, seed: int) -> np.ndarray:
    """One random number for each column and draw, and a last row for the mixture's component."""
    return np.array([stream(seed, "missing", header_key(name)).random(draws) for name in (*names, "")])
