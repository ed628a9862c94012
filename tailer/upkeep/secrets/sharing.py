"""Mask the likely secrets in a session that is about to be exported.

This comes before the document is written, because that cuts, splits and escapes the texts.
"""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import chain
from typing import Any

from tailer.reports.sessions.rows import Conversation
from tailer.sources.masking import Mask, Redaction
from tailer.system import progress
from tailer.transcript.json_text import json_text
from tailer.upkeep.secrets.detector import Detector

SHORTEST = 8  # Characters. Fewer can be part of another word by chance.
PIECE = 2**20  # Bytes for one call of the detector.

# Everybody knows these, and they are also ordinary words. They are masked only where they stand as a password.
_DEFAULT_PASSWORDS = (
    "admin",
    "app",
    "database",
    "dev",
    "development",
    "guest",
    "local",
    "localhost",
    "mysql",
    "pass",
    "password",
    "postgres",
    "postgresql",
    "production",
    "rabbitmq",
    "redis",
    "root",
    "secret",
    "test",
    "user",
    "username",
)
_BETWEEN_TEXTS = b"\n"


def masked(session: Conversation) -> tuple[Conversation, int]:
    """Return a report from `whole_session` with masks, and the number of masked secrets."""
    detector = Detector()
    candidates = (candidate for piece in _pieces(session) for candidate in detector.candidates_in(piece))
    secrets = {candidate.strings for candidate in candidates if candidate.strings}
    strings = sorted(set(chain.from_iterable(secrets)), key=len, reverse=True)  # One may contain another.
    if not strings:
        return session, 0
    whole = {each for each in secrets if not any(each[0] in other and each[0] != other for other in strings)}
    return _with_texts_changed(session, _masker(strings)), len(whole)


def _pieces(session: Conversation) -> Iterator[bytes]:
    """Yield the session as JSON, in which a field's name stays beside its value."""
    piece = bytearray(
        json_text({key: value for key, value in session.items() if key not in ("turns", "subagents")}).encode()
    )
    agents = [{**agent, "nodes": None} for agent in session["subagents"]]
    parts = list(chain(session["turns"], agents, *(agent["nodes"] for agent in session["subagents"])))
    for part in progress.each("Looking for secrets", parts):
        piece += _BETWEEN_TEXTS + json_text(part).encode()
        if len(piece) >= PIECE:
            yield bytes(piece)
            piece.clear()
    yield bytes(piece)


def _masker(strings: Collection[str]) -> Callable[[str], str]:
    words = [string for string in strings if string in _DEFAULT_PASSWORDS or len(string) < SHORTEST]
    long = [string for string in strings if string not in words]
    mask = Mask(tuple(Redaction.of(string.encode()) for string in long))
    word_patterns = list(map(_pattern_of_word, words))

    def mask_text(text: str) -> str:
        text = mask.over(text.encode(errors="replace")).decode(errors="replace")
        for pattern in word_patterns:
            text = pattern.sub(_stars, text)
        for string in long:  # Claude Code cuts long output, and a title can be the start of a prompt.
            if string[:SHORTEST] in text:
                text = _without_starts_of(string, text)
        return text

    return mask_text


def _pattern_of_word(password: str) -> re.Pattern[str]:
    word = re.escape(password)
    if password in _DEFAULT_PASSWORDS:  # In an address, or after `=`.
        return re.compile(rf"(?<=:){word}(?=@)|(?:(?<==)|(?<==[\"'])){word}\b(?!:)")
    return re.compile(rf"(?:(?<!\w)|(?<=-p)){word}(?!\w)")  # Alone, or after the `-p` of `mysql`.


def _without_starts_of(secret: str, text: str) -> str:
    """Mask each start of the secret that the end of a line, or an ellipsis, cuts off."""

    def mask_if_start(match: re.Match[str]) -> str:
        start = match[0].rstrip(".…")
        return match[0].replace(start, "*" * len(start)) if secret.startswith(start) else match[0]

    return re.sub(rf"{re.escape(secret[:SHORTEST])}\S*$", mask_if_start, text, flags=re.MULTILINE)


def _stars(match: re.Match[str]) -> str:
    return "*" * len(match[0])


def _with_texts_changed(value: Any, change: Callable[[str], str], *, is_input: bool = False) -> Any:
    """Return the value with each text changed. In a tool's input, the keys are text too."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list):
        return [_with_texts_changed(item, change, is_input=is_input) for item in value]
    if isinstance(value, dict):
        return {
            change(key) if is_input else key: _with_texts_changed(item, change, is_input=is_input or key == "input")
            for key, item in value.items()
        }
    return value
