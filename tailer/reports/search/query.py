"""Parse what a user types into a search. Apart from quotes, `*`, `OR` and `AND`, all of it is text to find."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tailer.errors import TailerError
from tailer.reports.search.terms import Term, is_punctuation

LONGEST_QUERY = 4_000  # Characters.

Group = tuple[Term, ...]  # Terms with `OR` between them. Usually there is only one.

# Keyboards and editors put curly quotes in either direction, and sometimes only at one end.
_CURLY_QUOTES = "\u201c\u201d\u201e\u00ab\u00bb"
_TERM = re.compile(
    rf"""\(?
        (?: "(?P<straight>[^"]+)" | ["{_CURLY_QUOTES}](?P<curly>[^"{_CURLY_QUOTES}]+)["{_CURLY_QUOTES}] )
        (?P<star>\*?)
        [).,:;!?]*  # This belongs to the sentence around the phrase.
      | (?P<word>\S+)""",
    re.VERBOSE,
)
_OR, _AND = Term("OR"), Term("AND")


class Query(NamedTuple):
    """A node matches if it has at least one term of each group."""

    groups: tuple[Group, ...]

    @property
    def terms(self) -> list[Term]:
        return [term for group in self.groups for term in group]

    @property
    def has_unquoted_words(self) -> bool:
        return any(term.is_indexed and not term.is_quoted for term in self.terms)

    @property
    def expression(self) -> str:
        """Return what FTS5's MATCH is given. It is empty if the indexes can find none of the groups."""
        return " AND ".join(filter(None, dict.fromkeys(map(expression_of, self.groups))))

    @property
    def groups_to_check(self) -> list[Group]:
        """Return the groups for which a match in an index is not enough."""
        return [group for group in dict.fromkeys(self.groups) if any(term.needs_the_text for term in group)]

    @property
    def has_quotes(self) -> bool:
        return any(term.is_quoted for term in self.terms)

    @property
    def terms_to_mark(self) -> list[Term]:
        """Return the terms, and also their stricter forms, so that a mark includes the punctuation that was typed."""
        queries = filter(None, [self.as_one_phrase(), self.as_typed(), self])
        return list(dict.fromkeys(term for query in queries for term in query.terms))

    def as_typed(self) -> "Query":
        """Return the stricter query in which each term's punctuation and accents count."""
        return Query(tuple(tuple(map(_as_typed, group)) for group in self.groups))

    def as_one_phrase(self) -> "Query | None":
        """Return the strictest query: all the text as it was typed. There is none for one term, or with `OR`."""
        terms = self.terms
        if len(terms) < 2 or len(terms) != len(self.groups) or any(term.is_prefix for term in terms[:-1]):
            return None
        whole = Term(" ".join(term.text for term in terms), terms[-1].is_prefix, is_literal=True)
        return Query(groups=((whole,),))


def parse_query(text: str) -> Query:
    """Split the text into words, and phrases in quotes. `OR` and `AND` are operators only between two terms."""
    if len(text) > LONGEST_QUERY:
        raise TailerError(f"the text has {len(text):,} characters, and a search takes {LONGEST_QUERY:,}: give a part")
    terms = list(_terms_of(text.replace("\0", " ")))  # FTS5 stops reading at a NUL.
    groups: list[Group] = []
    operator = None
    for number, term in enumerate(terms, 1):
        if term in (_OR, _AND) and groups and not operator and number < len(terms):
            operator = term
            continue
        groups.append((*groups.pop(), term) if operator == _OR else (term,))
        operator = None
    return Query(tuple(groups))


def expression_of(group: Group) -> str:
    """Return what FTS5's MATCH is given for a group. It is empty if the indexes cannot find one of its terms."""
    phrases = dict.fromkeys(term.phrase for term in group)
    return f"({' OR '.join(phrases)})" if all(term.is_indexed for term in group) else ""


def _terms_of(text: str) -> Iterator[Term]:
    for match in _TERM.finditer(text):
        is_quoted = not match["word"]
        typed = match["word"] or (match["straight"] or match["curly"]).strip() + match["star"]
        is_prefix = typed.endswith("*") and typed[-2:-1].isalnum()
        words = typed[:-1] if is_prefix else typed
        if words:
            yield Term(words, is_prefix, is_quoted, is_literal=is_quoted and any(map(is_punctuation, words)))


def _as_typed(term: Term) -> Term:
    is_a_plain_word = term.text.isascii() and term.text.isalnum()
    return term if is_a_plain_word or term.needs_the_text else replace(term, is_literal=True)
