from datetime import date

import pytest

from tailer.errors import TailerError
from tailer.reports.filters import days_named

TODAY = date(2028, 3, 1)


@pytest.mark.parametrize(
    ("text", "first", "last"),
    [
        *[(text, "2026-09-01", "2026-09-01") for text in ("2026-09-01", " 2026/9/1 ", "20260901", "2026-W36-2")],
        ("2028-02", "2028-02-01", "2028-02-29"),
        ("Today", "2028-03-01", "2028-03-01"),
        ("yesterday", "2028-02-29", "2028-02-29"),
        ("7d", "2028-02-23", "2028-02-23"),
        ("99999d", "1754-05-18", "1754-05-18"),
        ("1900-01-01", "1900-01-01", "1900-01-01"),
        ("9999-12-31", "9998-01-01", "9998-01-01"),
    ],
)
def test_each_date_format(text, first, last):
    assert list(map(str, days_named(text, TODAY))) == [first, last]


@pytest.mark.parametrize("text", ["", "01/02/2026", "2026-13", "2026-02-30", "0000-01", "7", "-7d", "9" * 30 + "d"])
def test_what_is_no_date(text):
    with pytest.raises(TailerError, match="not a date like"):
        days_named(text, TODAY)


@pytest.mark.parametrize("text", ["0026-09-01", "0026-09", "0202/9/1", "00260901", "1026-09-01"])
def test_a_year_that_was_mistyped_is_refused(text):
    with pytest.raises(TailerError, match="is before 1900: write the year in full, such as 2028"):
        days_named(text, TODAY)
