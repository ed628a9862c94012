"""Parse what a user types into a search. It is always words to find, and never FTS5 syntax."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tailer.rules import unspaced

_LETTER = rf"[^\W_{unspaced.CHARACTERS}]"  # A letter or digit of a script that has spaces between its words.
_WORD = re.compile(f"{_LETTER}+")


class Term(NamedTuple):
    text: str
    is_prefix: bool

    @property
    def is_indexed(self) -> bool:
        """Tell whether the indexes can find the term. They cannot find punctuation alone."""
        return any(map(str.isalnum, self.text))

    @property
    def exact_parts(self) -> list[str]:
        """Return what has to be checked in the text itself, since the indexes drop punctuation and Thai vowels."""
        return unspaced.RUN.findall(self.text) if self.is_indexed else [self.text]

    @property
    def phrase(self) -> str:
        """Return the term quoted for FTS5's MATCH."""
        quoted = unspaced.spaced(self.text).replace('"', '""')
        return f'"{quoted}"*' if self.is_prefix else f'"{quoted}"'


def terms_of(text: str) -> list[Term]:
    """Split the text into words, and phrases in double quotes. A `*` right after a word makes it a prefix."""
    terms = []
    for phrase, star, word in re.findall(r'"([^"]+)"(\*?)|(\S+)', text):
        typed = phrase + star or word
        is_prefix = typed.endswith("*") and typed[-2:-1].isalnum()
        terms.append(Term(typed[:-1] if is_prefix else typed, is_prefix))
    return terms


def pattern_of(terms: Sequence[Term]) -> re.Pattern[str]:
    """Return a regular expression that finds the terms in a text, in nearly the same way as the indexes."""
    return re.compile("|".join(map(_regex_of, terms)), re.IGNORECASE)


def _regex_of(term: Term) -> str:
    if not term.is_indexed or unspaced.occurs_in(term.text):
        return re.escape(term.text)
    words = r"[\W_]+".join(_WORD.findall(term.text))
    return rf"(?<!{_LETTER}){words}" + (f"{_LETTER}*" if term.is_prefix else f"(?!{_LETTER})")
