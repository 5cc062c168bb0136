"""Jinja templates, with every value escaped."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from bayeslung.runtime.phrases import NOTICE, figure, percent

_LONGEST_NUMBER = 8  # characters


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(notice=NOTICE, **values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"percent": percent, "short_cell": _short_cell}
    return environment


def _short_cell(text: str) -> str:
    """A long decimal number is rounded. Any other cell of a table stays as it is."""
    if len(text) > _LONGEST_NUMBER and "." in text:
        with suppress(ValueError):
            return figure(float(text))
    return text
