"""Turn a query into the words that near hits are judged by: their other forms, and their right spelling."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby, pairwise

from tailer.derive import unspaced
from tailer.reports.search.folding import fold
from tailer.reports.search.query import Group
from tailer.reports.search.terms import Term, is_punctuation

SHORTEST_PREFIX = 4  # A shorter stem begins too many other words.
SHORTEST_CORRECTED = 4
LONGEST_CORRECTED = 24
TIMES_AS_COMMON = 10  # A correction has to be this much more common than the word, if that occurs at all.

_ENDINGS = ("", "s", "es", "ed", "ing")
_UNICODE_BLOCK = 128  # Most alphabets lie within one such run of code points.
# English words that say nothing about a topic, with the pieces of contractions and the words for asking about the past.
_STOP_WORDS = """
    about above after again ago all also am an and any are as at be because been before being below between both but by
    can could did didn do does doesn doing don down during each few for from get gets getting got had has have having
    he her here him his how if in into is isn it its just last ll me more most my no nor not now of off on once only or
    other our out over own re remember same she should so some something such than that the their them then there
    these they thing this those through to too under until up us ve very was wasn we week were what when where which
    while who whom why will with won would yesterday you your
"""
STOP_WORDS = frozenset(_STOP_WORDS.split())


def topic_words(text: str) -> Iterator[str]:
    """Yield the words that are no stop words. A script without spaces gives each pair of neighbouring characters."""
    for script, characters in groupby(text.lower(), _script_of):
        word = "".join(characters)
        if script == "unspaced":
            yield from map("".join, pairwise(word)) if len(word) > 1 else [word]
        elif script == "spaced" and len(word) > 1 and word not in STOP_WORDS:
            yield word


def forms_of(word: str) -> Group:
    """Return terms that find the word in its other forms too: `migrating` also finds `migration`."""
    if not word.isalpha() or unspaced.occurs_in(word):
        return (Term(word),)
    stem = _stem(word)
    if len(stem) < SHORTEST_PREFIX:
        return tuple(map(Term, dict.fromkeys([word, *(stem + ending for ending in _ENDINGS if len(stem) > 2)])))
    prefix = Term(stem, is_prefix=True)
    return (prefix,) if fold(word).startswith(stem) else (prefix, Term(word))


def correction_of(db: sqlite3.Connection, word: str) -> str | None:
    """Return the commonest indexed word that is one edit away, if the word looks like a typo of it."""
    if not (word.isalpha() and SHORTEST_CORRECTED <= len(word) <= LONGEST_CORRECTED):
        return None
    typed = fold(word)
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.vocabulary USING fts5vocab (main, nodes_fts, row)")
    query = "SELECT term, doc FROM temp.vocabulary WHERE term IN (SELECT value FROM json_each(?)) ORDER BY term"
    nodes_with: dict[str, int] = dict(db.execute(query, [json.dumps([typed, *_one_edit_away(typed)])]).fetchall())
    commonest = max(nodes_with, key=nodes_with.__getitem__, default=None)
    return commonest if commonest and nodes_with[commonest] > TIMES_AS_COMMON * nodes_with.get(typed, 0) else None


def _script_of(character: str) -> str | None:
    """Return whether the character's script has spaces between its words, or None if it is no part of a word."""
    if character.isspace() or is_punctuation(character):
        return None
    return "unspaced" if unspaced.occurs_in(character) else "spaced"


def _one_edit_away(word: str) -> Iterator[str]:
    """Yield the word with a letter added, swapped, dropped or replaced.

    In a short word, or at the first letter, the last two mostly give an unrelated word, such as `naming` for `gaming`.
    """
    letters = _alphabet_of(word)
    for index in range(len(word) + 1):
        start, rest = word[:index], word[index:]
        yield from (start + letter + rest for letter in letters)
        yield start + rest[1:2] + rest[:1] + rest[2:]
        if index and len(word) > SHORTEST_CORRECTED:
            yield from (start + letter + rest[1:] for letter in ("", *letters))


def _alphabet_of(word: str) -> list[str]:
    first = ord(word[0]) - ord(word[0]) % _UNICODE_BLOCK
    block = map(chr, range(first, first + _UNICODE_BLOCK))
    return [letter for letter in block if letter.isalpha() and fold(letter) == letter]


def _stem(word: str) -> str:
    """Return the word's English stem. SQLite has Porter's stemmer, but only as a tokenizer."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE words USING fts5 (word, tokenize = porter)")
        db.execute("CREATE VIRTUAL TABLE stems USING fts5vocab (words, row)")
        db.execute("INSERT INTO words VALUES (?)", [word])
        (stem,) = db.execute("SELECT term FROM stems").fetchone() or [word]
    return str(stem)
