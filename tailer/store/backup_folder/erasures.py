"""The list of what was forgotten and redacted. Each machine's has all that it knows, and any two merge. No I/O."""

import json
from typing import Any, NamedTuple, Self
from zlib import crc32

from tailer.sources.masking import Redaction
from tailer.store.archive.forgotten import Decision
from tailer.store.backup_folder.labels import DAMAGED, FORMAT, Unreadable, check_format, check_values, parsing


class Erasures(NamedTuple):
    decisions: dict[str, Decision]  # By a session's id, or by a file name that holds none.
    redactions: tuple[Redaction, ...]  # In the order in which they apply.
    declined: frozenset[Redaction]  # Imported files have their masks: see `store/archive/redactions.py`.

    def merged_with(self, other: Self) -> Self:
        later = {name: max(each, self.decisions.get(name, each)) for name, each in other.decisions.items()}
        return self._replace(
            decisions=self.decisions | later,
            redactions=tuple(dict.fromkeys(self.redactions + other.redactions)),
            declined=self.declined | other.declined,
        )

    def only_shared(self) -> Self:
        return self._replace(decisions={name: each for name, each in self.decisions.items() if each.is_shared})

    def packed(self) -> bytes:
        fields = {
            "format": FORMAT,
            "sessions": {name: each._asdict() for name, each in sorted(self.decisions.items())},
            "redactions": list(map(_as_json, self.redactions)),
            "declined": list(map(_as_json, sorted(self.declined))),
        }
        return json.dumps({**fields, "crc32": _checksum(fields)}, indent=1).encode()


def unpacked(data: bytes) -> Erasures:
    with parsing():
        fields = json.loads(data)
        check_format(fields)
        if fields.pop("crc32") != _checksum(fields):
            raise Unreadable(DAMAGED)
        erasures = Erasures(
            decisions={
                name: Decision(each["at_ns"], each["is_forgotten"] is True, each["is_shared"] is True)
                for name, each in fields["sessions"].items()
            },
            redactions=tuple(map(_redaction, fields["redactions"])),
            declined=frozenset(map(_redaction, fields["declined"])),
        )
        check_values(texts=erasures.decisions, numbers=[each.at_ns for each in erasures.decisions.values()])
    if any(redaction.is_too_short or not redaction.hint for redaction in erasures.redactions):
        raise Unreadable(DAMAGED)
    return erasures


def _checksum(fields: dict[str, Any]) -> int:
    return crc32(json.dumps(fields, sort_keys=True).encode())


def _as_json(redaction: Redaction) -> dict[str, int | str]:
    length, hint, salt, digest = redaction
    return {"length": length, "hint": hint.hex(), "salt": salt.hex(), "digest": digest.hex()}


def _redaction(fields: dict[str, str]) -> Redaction:
    return Redaction(int(fields["length"]), *(bytes.fromhex(fields[name]) for name in ("hint", "salt", "digest")))
