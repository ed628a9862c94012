"""What a person types into a search. It is only ever words to find, never FTS5 syntax. No I/O."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tailer.rules import unspaced

_LETTER = rf"[^\W_{unspaced.CHARACTERS}]"  # Or digit, of a script that has spaces between its words.
_WORD = re.compile(f"{_LETTER}+")


class Term(NamedTuple):
    text: str
    is_prefix: bool

    @property
    def is_indexed(self) -> bool:
        """Bare punctuation is not."""
        return any(map(str.isalnum, self.text))

    @property
    def exact_parts(self) -> list[str]:
        """What has to be looked for in the text itself, since the indexes drop punctuation and Thai vowel signs."""
        return unspaced.RUN.findall(self.text) if self.is_indexed else [self.text]

    @property
    def phrase(self) -> str:
        """For MATCH."""
        quoted = unspaced.spaced(self.text).replace('"', '""')
        return f'"{quoted}"*' if self.is_prefix else f'"{quoted}"'


def terms_of(text: str) -> list[Term]:
    """Words, and phrases in double quotes. A `*` straight after a word makes it a prefix."""
    terms = []
    for phrase, star, word in re.findall(r'"([^"]+)"(\*?)|(\S+)', text):
        typed = phrase + star or word
        is_prefix = typed.endswith("*") and typed[-2:-1].isalnum()
        terms.append(Term(typed[:-1] if is_prefix else typed, is_prefix))
    return terms


def pattern_of(terms: Sequence[Term]) -> re.Pattern[str]:
    """Matches the terms in a text, much as the indexes do."""
    return re.compile("|".join(map(_regex_of, terms)), re.IGNORECASE)


def _regex_of(term: Term) -> str:
    if not term.is_indexed or unspaced.occurs_in(term.text):
        return re.escape(term.text)
    words = r"[\W_]+".join(_WORD.findall(term.text))
    return rf"(?<!{_LETTER}){words}" + (f"{_LETTER}*" if term.is_prefix else f"(?!{_LETTER})")
