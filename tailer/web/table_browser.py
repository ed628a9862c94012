"""Turn the query behind a page of Datasette's table browser into one for the SQL editor."""

import re
from collections.abc import Mapping
from typing import Any

from tailer.reports.statement import Statement
from tailer.web.links import Links


def editable(query: Mapping[str, Any], links: Links) -> dict[str, Any]:
    """Return a `query` for Datasette's template. It finds the same rows, on all pages, and carries our filters."""
    sql = query["sql"]
    texts = {}
    for name, value in query["params"].items():
        if isinstance(value, int | float):
            # The editor passes only text, and a computed number is never equal to a text, or greater.
            sql = re.sub(rf":{name}\b", str(value), sql)
        else:
            texts[name] = value
    whole: Statement[Any] = Statement(sql, texts).for_all_pages()
    return {"sql": whole.sql, "params": whole.parameters | links.carried_filters()}
