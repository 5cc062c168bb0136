"""Coded rows, with the inputs that were given kept apart from those that were drawn."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class CodedRows:
    """Most of a row is the same in every draw, so it is held once.

    Attributes:
        given: Shape (1 or draws, cases, coded columns), and zero where an input is missing.
        lacking: The coded columns that some case lacks.
        drawn: Their values, shape (draws, lacking, cases), and zero where an input is given. The last axis has the
            length 1 if all cases get the same values.
    """

    given: np.ndarray
    lacking: np.ndarray
    drawn: np.ndarray

    def of_draws(self, draws: slice) -> CodedRows:
        given = self.given[draws] if len(self.given) > 1 else self.given
        return CodedRows(given, self.lacking, self.drawn[draws])

    def whole(self) -> np.ndarray:
        """Shape (1 or draws, cases, coded columns)."""
        if not len(self.lacking):
            return self.given
        rows = np.repeat(self.given, len(self.drawn) // len(self.given), axis=0)
        rows[..., self.lacking] += self.drawn.mT
        return rows
