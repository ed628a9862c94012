"""A long text is stored once, however many nodes have it. Claude reads the same files over and over."""

from hashlib import sha256

from tailer.parse.rows import LongText, NodeRow

SHORTEST = 1024  # Characters. Sharing shorter ones saves next to nothing.


def set_apart(record: NodeRow) -> NodeRow:
    if record.text is None or len(record.text) < SHORTEST:
        return record
    utf8 = record.text.encode()
    return record._replace(text=None, long_text=LongText(sha256(utf8).digest(), utf8))


def text_of(record: NodeRow) -> str | None:
    return record.long_text.utf8.decode() if record.long_text else record.text
