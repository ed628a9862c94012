"""Make the table browser's filters work on computed numbers, such as a cost.

Datasette binds most values as text. SQLite converts that for a table's column, but not for one that a view computes.
"""

import re

from datasette.filters import Filters, InFilter, NotInFilter, TemplatedFilter
from datasette.utils import escape_sqlite

_NUMBER = re.compile(r"-?\d*\.?\d+", re.ASCII)
_SHORTEST_FORM = re.compile(r"-?(0|[1-9]\d*)(\.\d*[1-9])?", re.ASCII)  # As a number, the text 007 would also find 7.
_OPERATORS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}
_LIST_OPERATORS = {"exact": "in", "not": "not in"}


class _NumberFilter(TemplatedFilter):  # type: ignore[misc]
    def where_clause(self, table: str, column: str, value: str, param_counter: int) -> tuple[str, object]:
        clause, parameter = super().where_clause(table, column, value, param_counter)
        if self.key in _LIST_OPERATORS and _SHORTEST_FORM.fullmatch(value):  # The column may hold texts or numbers.
            clause = f"{escape_sqlite(column)} {_LIST_OPERATORS[self.key]} (:p{param_counter}, {value})"
        elif self.numeric and isinstance(parameter, str) and _NUMBER.fullmatch(value):
            # The column may hold a text, such as the version 2.10.
            name, operator = escape_sqlite(column), _OPERATORS[self.key]
            clause = f"{name} {operator} iif(typeof({name}) = 'text', :p{param_counter}, {value})"
        return clause, parameter


class _In(InFilter):  # type: ignore[misc]
    def where_clause(self, table: str, column: str, value: str, param_counter: int) -> tuple[str, object]:
        clause, values = super().where_clause(table, column, value, param_counter)
        numbers = [each for each in values if isinstance(each, str) and _SHORTEST_FORM.fullmatch(each)]
        return ", ".join([clause.removesuffix(")"), *numbers]) + ")", values


class _NotIn(_In, NotInFilter):  # type: ignore[misc]
    pass


def install() -> None:
    """Replace Datasette's filters that compare. It has no hook for this."""
    for key in _LIST_OPERATORS | _OPERATORS:
        Filters._filters_by_key[key] = _NumberFilter(**vars(Filters._filters_by_key[key]))
    Filters._filters_by_key |= {"in": _In(), "notin": _NotIn()}
