from types import SimpleNamespace

import pytest

from bayeslung.reports.html import render


@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ("1.2345678e-05", "0.00001235"),
        ("123456789.25", "123,456,789"),
        ("12.345678901", "12.35"),
        ("St. Thomas Hospital", "St. Thomas Hospital"),
        ("", "(missing)"),
    ],
)
def test_an_explanation_rounds_a_long_number_and_cuts_nothing_off(cell, shown):
    card = SimpleNamespace(outcome="cancer", population="adults", provenance={})
    reason = {"input": "x", "value": cell, "shapley": 0.1, "shapley_low": 0, "shapley_high": 0.2}
    case = {"name": "1", "probability": 0.5, "reasons": [reason]}
    page = render("explanation.html", card=card, shown="1", count=1, base=0.4, charts=[], shares={}, highest=[case])
    assert f"<td>x {shown}<br>" in page
