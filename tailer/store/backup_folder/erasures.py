"""The list of what was forgotten and redacted. Each machine's has all that it knows, and any two merge. No I/O."""

import json
from typing import NamedTuple, Self

from tailer.sources.masking import Redaction
from tailer.store.archive.forgotten import Decision
from tailer.store.backup_folder.labels import DAMAGED, FORMAT, Unreadable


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
        return json.dumps(fields, indent=1).encode()


def unpacked(data: bytes) -> Erasures:
    try:
        fields = json.loads(data)
        erasures = Erasures(
            decisions={
                name: Decision(int(each["at_ns"]), each["is_forgotten"] is True, each["is_shared"] is True)
                for name, each in fields["sessions"].items()
            },
            redactions=tuple(map(_redaction, fields["redactions"])),
            declined=frozenset(map(_redaction, fields["declined"])),
        )
    except (ValueError, LookupError, TypeError, AttributeError):
        raise Unreadable(DAMAGED) from None
    if any(redaction.is_too_short or not redaction.hint for redaction in erasures.redactions):
        raise Unreadable(DAMAGED)
    return erasures


def _as_json(redaction: Redaction) -> dict[str, int | str]:
    length, hint, salt, digest = redaction
    return {"length": length, "hint": hint.hex(), "salt": salt.hex(), "digest": digest.hex()}


def _redaction(fields: dict[str, str]) -> Redaction:
    return Redaction(int(fields["length"]), *(bytes.fromhex(fields[name]) for name in ("hint", "salt", "digest")))
