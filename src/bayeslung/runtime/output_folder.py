"""A folder of results under fixed names, which never mixes two runs and never replaces a user's own file."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bayeslung.runtime.errors import InputError
from bayeslung.runtime.files import check_output, is_among

REPORT_FILE = "report.html"


@dataclass(frozen=True)
class OutputFolder:
    """Where a command writes.

    Attributes:
        recognisers: For each name that the command can write, a test of whether it wrote a given file.
        inputs: What this run reads.
    """

    path: Path
    recognisers: Mapping[str, Callable[[Path], bool]]
    inputs: Sequence[object] = ()

    def check(self, names: Collection[str]) -> None:
        """Refuse, before any work is done, to write these files over an input or over another program's file."""
        for name in names:
            file = self.path / name
            check_output(file, *self.inputs)
            if file.exists() and not self.recognisers[name](file):
                raise InputError(
                    f"{file} is in the way: this command did not write it, or it was changed since. "
                    "Move it, or choose another folder."
                )

    def clear_for(self, names: Collection[str]) -> None:
        """Remove the results of an earlier run that this one, which writes these files, would leave standing."""
        self.check(names)
        for name, is_own in self.recognisers.items():
            file = self.path / name
            if name not in names and file.is_file() and not is_among(file, self.inputs) and is_own(file):
                file.unlink()
