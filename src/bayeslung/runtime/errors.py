"""The errors that a user is meant to read."""

from collections.abc import Collection, Iterable


class BayeslungError(Exception):
    """A failure that is explained in one message, with no traceback needed."""


class InputError(BayeslungError, ValueError):
    """Bad input. The message says what was found, what was expected and what to do."""


class NoNoduleError(InputError):
    """There is no nodule at a point."""


class BatchError(InputError):
    """Some rows of a batch failed. The others were finished and written, and `result` holds them."""

    def __init__(self, message: str, result: object = None) -> None:
        super().__init__(message)
        self.result = result


class ConvergenceError(BayeslungError, RuntimeError):
    """A fit used up its budget without converging."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """Join items for a message, cutting a long list short."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def require_choice(what: str, value: object, choices: Collection[object]) -> None:
    """Refuse a setting that is not one of the allowed values."""
    if value not in choices:
        raise InputError(f"Unknown {what} {value!r}. Choose one of: {listing(choices, most=40)}.")


def require_device(name: str) -> None:
    """A GPU may have its number, as in `cuda:1`."""
    require_choice("device", name.partition(":")[0], ("auto", "cpu", "cuda"))


def require_range(what: str, value: float, low: float, high: float = float("inf")) -> None:
    """Refuse a setting outside a closed range."""
    if not low <= value <= high:
        expected = f"at least {low:g}" if high == float("inf") else f"from {low:g} to {high:g}"
        raise InputError(f"{what} is {value:g}, and must be {expected}.")
