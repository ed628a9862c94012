"""Fold text as the search index does: to lower case, and without the accents of Latin letters."""

import re
import unicodedata
from bisect import bisect_right
from functools import cache

_COMBINING_ACCENT = re.compile("[\u0300-\u036f]")
# Curly quotes become straight, and Greek has a second small sigma for the end of a word.
_VARIANTS = {"\u2018": "'", "\u2019": "'", "\u201c": '"', "\u201d": '"', "\u03a3": "\u03c3", "\u03c2": "\u03c3"}
_ACCENTED_OR_VARIANT = re.compile(f"[\u00c0-\u024f\u0300-\u036f\u1e00-\u1eff{''.join(_VARIANTS)}]")


class FoldedText:
    """A text and its folded form, whose indexes can be mapped back."""

    def __init__(self, original: str) -> None:
        self.original = original
        self.text = fold(original)
        accents = _COMBINING_ACCENT.finditer(original) if len(self.text) < len(original) else ()
        self._dropped_at = [accent.start() - earlier for earlier, accent in enumerate(accents)]

    def original_index(self, index: int) -> int:
        return index + bisect_right(self._dropped_at, index)


def fold(text: str) -> str:
    """Return the folded text. Each character stays one character, except that a combining accent is dropped."""
    if not text.isascii():
        text = _ACCENTED_OR_VARIANT.sub(lambda match: _plain(match[0]), text)
    return text.lower()


def accented_letters(text: str) -> set[str]:
    """Return the letters of the text that have an accent, in lower case."""
    composed = unicodedata.normalize("NFC", text.lower())
    return {letter for letter in composed if letter not in _VARIANTS and fold(letter) != letter}


@cache
def _plain(character: str) -> str:
    return _VARIANTS.get(character) or _COMBINING_ACCENT.sub("", unicodedata.normalize("NFD", character))
