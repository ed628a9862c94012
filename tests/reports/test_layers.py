"""Only `reports/` asks the database and the locks. The layers above it show the answers."""

import re
from pathlib import Path

import pytest

import tailer


@pytest.mark.parametrize(
    ("folder", "forbidden"),
    [("web", r"\bSELECT\b|db\.execute"), ("mcp", r"\bSELECT\b|db\.execute"), ("display", r"sqlite3|tailer\.store")],
)
def test_a_layer_that_shows_data_does_not_fetch_it(folder, forbidden):
    modules = (Path(tailer.__file__).parent / folder).rglob("*.py")
    assert [path.name for path in modules if re.search(forbidden, path.read_text(encoding="utf-8"))] == []
