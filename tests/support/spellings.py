"""Strings to plant, the ways to escape them, and a search for them that shares no code with the product's."""

import json
import sqlite3
import string
from contextlib import closing, suppress

from hypothesis import strategies as st

from tailer.store.archive.chunks import zstd

SECRET = "made-up-Jq4Vw8Xn2Rb6Tk0Z"
MASKED = "*" * len(SECRET)
# Characters that JSON escapes, and those that mean something after a backslash.
TRICKY = '"\\/nut0d8 é収😀'

_CORES = st.lists(st.sampled_from("GHJKLMPQVWXYZ"), min_size=8, max_size=8, unique=True)
AROUND = st.text(TRICKY + "\n", max_size=6)


@st.composite
def secrets(draw):
    """Draw a secret with eight letters that nothing else in a test has in that order."""
    between = st.text(TRICKY + string.punctuation.replace("*", ""), max_size=2)
    return ("".join(draw(between) + letter for letter in draw(_CORES)) + draw(between)).strip()


def spelled(text, random):
    """Return the text as a JSON string, with some of its characters escaped in any way that JSON allows."""
    share = random.choice([0, 0.2, 1])

    def escape(character):
        if random.random() >= share:
            return json.dumps(character, ensure_ascii=False)[1:-1]
        if character == "/" and random.random() < 0.5:
            return "\\/"
        digits = character.encode("utf-16-be").hex(" ", 2).split()
        return "".join(f"\\u{random.choice([unit, unit.upper()])}" for unit in digits)

    return f'"{"".join(map(escape, text))}"'


def strings_in(value):
    """Yield every string in the value, including keys and the strings of JSON inside a string."""
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from strings_in(item)
    elif isinstance(value, bytes):
        for line in value.decode(errors="replace").split("\n"):
            yield from strings_in(line)
    elif isinstance(value, str):
        yield value
        with suppress(ValueError):
            yield from strings_in(json.loads(value))


def traces(world, secret):
    """Return where the secret still is: the file's bytes, a compressed chunk in use or freed, a row, or the index."""
    stored = world.stored_bytes()
    contents = {"bytes": [stored], "chunks": list(_frames_in(stored))}
    with closing(sqlite3.connect(f"{world.db.as_uri()}?mode=ro", uri=True)) as db:
        for (table,) in db.execute("SELECT name FROM sqlite_schema WHERE type = 'table'").fetchall():
            contents[table] = [value for row in db.execute(f"SELECT * FROM {table}") for value in row]
        contents["archive"] = [b"".join(zstd.decompress(data) for (data,) in db.execute(_CHUNKS))]
        phrase = '"' + secret.replace('"', '""') + '"'
        found = ["index"] * db.execute("SELECT count(*) FROM nodes_fts(?)", [phrase]).fetchone()[0]
    return found + [name for name, values in contents.items() if any(secret in text for text in strings_in(values))]


# By generation, whatever the format calls that.
_CHUNKS = "SELECT data FROM (SELECT * FROM chunks WHERE length(data) ORDER BY 2, start)"


def _frames_in(data):
    magic = zstd.compress(b"")[:4]
    start = -1
    while (start := data.find(magic, start + 1)) >= 0:
        with suppress(zstd.ZstdError):
            yield zstd.ZstdDecompressor().decompress(data[start : start + 8192])
