"""Prepare text that the search index cannot split into words.

Chinese, Japanese, Thai and their neighbours put no space between words, nor around a Latin word among them. Korean
joins its particles on. So a node with any such text is indexed a second time, with each of those characters as a word.

That index keeps no text, and drops a node by being given it again. So after a change here it must be
filled again: change its declaration in `store/schema/search.sql`, even if only by a space.
"""

import re

_THAI_LAO_BURMESE_KHMER = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
_KANA = "\u3040-\u30ff\uff66-\uff9f"
_HAN = "\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_HANGUL = "\uac00-\ud7a3"
CHARACTERS = _THAI_LAO_BURMESE_KHMER + _KANA + _HAN + _HANGUL

RUN = re.compile(f"[{CHARACTERS}]+")
_ASCII = bytes(range(128))


def occurs_in(text: str) -> bool:
    return not text.isascii() and occurs_in_utf8(text.encode())


def occurs_in_utf8(text: bytes) -> bool:
    """Return whether the text has such characters. Dropping the ASCII first makes this three times as fast."""
    return bool(RUN.search(text.translate(None, _ASCII).decode()))


def spaced(text: str) -> str:
    return RUN.sub(lambda run: f" {' '.join(run[0])} ", text)
