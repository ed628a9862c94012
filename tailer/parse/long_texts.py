"""Set long texts apart, so that each is stored once. Claude reads the same files again and again."""

from hashlib import sha256

from tailer.parse.rows import LongText, NodeRow

SHORTEST = 1024  # Characters. Sharing shorter ones saves almost nothing. The index tool_blocks_short has it too.


def set_apart(node: NodeRow) -> NodeRow:
    """Move the node's text to `long_text` if it is long."""
    if node.text is None or len(node.text) < SHORTEST:
        return node
    utf8 = node.text.encode()
    return node._replace(text=None, long_text=LongText(sha256(utf8).digest(), utf8))


def text_of(node: NodeRow) -> str | None:
    return node.long_text.utf8.decode() if node.long_text else node.text
