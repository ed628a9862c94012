"""Define a word or phrase of a query: how an index is asked for it, and where it is in a text."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from tailer.derive import unspaced
from tailer.reports.search.folding import FoldedText, accented_letters, fold

LONGEST_PHRASE = 16  # Words that an index is asked for. The rest is checked in the text.

Span = tuple[int, int]

_WORD = re.compile(rf"[^\W_{unspaced.CHARACTERS}]+")  # In a script that has spaces between its words.
_WORD_OR_RUN = re.compile(f"{_WORD.pattern}|{unspaced.RUN.pattern}")


@dataclass(frozen=True)
class Term:
    text: str
    is_prefix: bool = False
    is_quoted: bool = False
    is_literal: bool = False  # Its punctuation, spaces and accents have to be in the text as they were typed.

    @property
    def is_indexed(self) -> bool:
        """Tell whether the indexes can find the term. They cannot find punctuation alone."""
        return any(map(str.isalnum, self.text))

    @property
    def needs_the_text(self) -> bool:
        """Tell whether a match has to be checked in the node's text. The indexes drop punctuation and Thai vowels."""
        return (
            self.is_literal or not self.is_indexed or unspaced.occurs_in(self.text) or self._indexed_part != self.text
        )

    @property
    def phrase(self) -> str:
        """Return the term quoted for FTS5's MATCH."""
        quoted = unspaced.spaced(self._indexed_part).replace('"', '""')
        return f'"{quoted}"*' if self.is_prefix and self._indexed_part == self.text else f'"{quoted}"'

    def occurs_in(self, text: str) -> bool:
        if self._is_found_anywhere:
            return self.text in text  # This is many times as fast.
        return all(mark in text for mark in self._needed_punctuation) and any(self.spans_in(FoldedText(text)))

    def spans_in(self, folded: FoldedText) -> Iterator[Span]:
        """Yield where the term is in the original text. It is found in nearly the same way as the indexes find it."""
        position = 0
        while self._regex.pattern and (match := self._regex.search(folded.text, position)):
            start, end = match.span()
            position = start + 1
            if _is_inside_a_word(folded.text, start):
                continue
            if self.is_prefix and (rest := _WORD.match(folded.text, end - 1)):
                end = rest.end()
            start, stop = folded.original_index(start), folded.original_index(end)
            if not _is_inside_a_word(folded.text, end) and self._has_its_accents(folded.original[start:stop]):
                position = end
                yield start, stop

    def _has_its_accents(self, found: str) -> bool:
        return not self.is_literal or self.text.isascii() or accented_letters(self.text) <= accented_letters(found)

    @cached_property
    def _indexed_part(self) -> str:
        """Return the start of a long phrase. An index would take seconds for hundreds of common words."""
        words = list(_WORD_OR_RUN.finditer(self.text))
        return self.text[: words[LONGEST_PHRASE - 1].end()] if len(words) > LONGEST_PHRASE else self.text

    @cached_property
    def _is_found_anywhere(self) -> bool:
        """Tell whether the term has no case and no edge of a word, such as `->` or a Chinese word."""
        return not (self.is_indexed or " " in self.text) or bool(unspaced.RUN.fullmatch(self.text))

    @cached_property
    def _needed_punctuation(self) -> list[str]:
        """Return what rules out many texts before they are folded. Quotes are left out, since they may be curly."""
        return re.findall(r"[!#-&(-/:-@\[-`{-~]+", self.text) if self.is_literal else []

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        text = fold(self.text)
        if self.is_literal or not self.is_indexed:
            return re.compile(r"\s+".join(map(re.escape, text.split())))
        words = _WORD_OR_RUN.findall(text)
        pattern = "".join(words[:1])
        for before, word in pairwise(words):
            pattern += r"[\W_]*" if unspaced.occurs_in(before + word) else r"[\W_]+"
            pattern += word
        return re.compile(pattern)


def is_punctuation(character: str) -> bool:
    """Tell whether the character is punctuation or a symbol."""
    return unicodedata.category(character)[0] in "PS"


def _is_inside_a_word(text: str, index: int) -> bool:
    """Tell whether there are letters of one word on both sides of this index."""
    return 0 < index < len(text) and bool(_WORD.fullmatch(text, index - 1, index + 1))
