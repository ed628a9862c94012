"""Decide which version of a file comes back. A file can have several copies, and each copy several generations."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import NamedTuple

from tailer.sources import kinds
from tailer.sources.layout import name_in_project
from tailer.sources.masking import Mask
from tailer.sources.reader import CHECKED
from tailer.store.archive import chunks, generations, redactions
from tailer.store.archive.catalog import ArchivedFile
from tailer.system.times import utc_text
from tailer.transcript.fields import string
from tailer.transcript.json_text import digest_of
from tailer.transcript.lines import Splitter
from tailer.transcript.recovery import Problem


class Version(NamedTuple):
    file: ArchivedFile
    generation_id: int
    size: int
    modified: int

    @property
    def is_deletion(self) -> bool:
        return self.file.kind.is_deleted_on_purpose and not self.size


class Choice(NamedTuple):
    best: Version
    others: list[Version]
    diverged: list[Version]  # Those of the others that have something which the best one lacks.


class _Recency(NamedTuple):
    """A sort key that puts the latest version last."""

    modified: int
    is_deletion: bool  # Deleting a task leaves no new time.
    is_on_disk: bool
    generation_id: int


class _Record(NamedTuple):
    offset: int
    identity: str
    timestamp: str  # Empty if it has none.


def copies_by_name(files: Iterable[ArchivedFile]) -> dict[str, list[ArchivedFile]]:
    """Group the copies of each file, which was moved, mirrored or imported. A file that was never read is left out."""
    by_name = defaultdict(list)
    for file in files:
        if file.modified is not None:
            by_name[name_in_project(file.name)].append(file)
    return dict(by_name)


def choose(db: sqlite3.Connection, copies: Sequence[ArchivedFile]) -> Choice:
    """Choose the version that has all that the others have, or else the latest. The order of reading does not count."""
    versions = [
        Version(file, each, generations.size(db, each), generations.modified(db, each))
        for file in copies
        for each in generations.of_file(db, file.id)
    ]
    if copies[0].kind.is_edited:
        in_order = sorted(versions, key=lambda each: (each.modified, each.generation_id))
        last_of_each_copy = {each.file.id: each for each in in_order}
        ranked = [max(last_of_each_copy.values(), key=_recency)]
    else:
        ranked = _longest_of_each_beginning(db, versions)
        if len(ranked) > 1:
            ranked = _ranked_by_content(db, ranked, versions)
    best, *diverged = ranked
    return Choice(best, [each for each in versions if each != best], diverged)


def _ranked_by_content(db: sqlite3.Connection, latest_first: list[Version], versions: list[Version]) -> list[Version]:
    """Rank versions that differ. One without the masks of another database has something that one with them lacks."""
    declined = redactions.declined(db)
    masked = [each for each in latest_first if declined.redactions and _may_have_masks(db, each, declined)]
    unmasked = [each for each in latest_first if each not in masked]
    if latest_first[0].file.kind != kinds.TRANSCRIPT:
        return unmasked + masked
    ranked = _by_records(db, unmasked + masked, versions)
    return list(dict.fromkeys(ranked + unmasked)) if ranked[0] in masked else ranked


def _may_have_masks(db: sqlite3.Connection, version: Version, mask: Mask) -> bool:
    with suppress(chunks.DamagedArchive):
        return any(map(mask.may_show_in, chunks.content(db, version.generation_id)))
    return False


def _recency(version: Version) -> _Recency:
    return _Recency(version.modified, version.is_deletion, version.file.is_on_disk, version.generation_id)


def _longest_of_each_beginning(db: sqlite3.Connection, versions: Sequence[Version]) -> list[Version]:
    """Return the versions that are not only the start of another, latest first. Each is as late as any start of it."""
    longest: dict[Version, _Recency] = {}
    for version in sorted(versions, key=lambda each: (each.size, _recency(each)), reverse=True):
        latest_first = sorted(longest, key=longest.__getitem__, reverse=True)
        whole = next((each for each in latest_first if _begins_with(db, each, version)), version)
        longest[whole] = max(longest.get(whole, _recency(version)), _recency(version))
    return sorted(longest, key=longest.__getitem__, reverse=True)


def _begins_with(db: sqlite3.Connection, longer: Version, shorter: Version) -> bool:
    def digest(version: Version, start: int) -> bytes:
        hashed = sha256()
        for piece in chunks.content(db, version.generation_id, start, shorter.size):
            hashed.update(piece)
        return hashed.digest()

    with suppress(chunks.DamagedArchive):  # The last bytes come first, since they usually tell at once.
        return all(digest(longer, start) == digest(shorter, start) for start in (shorter.size - CHECKED, 0))
    return False


def _by_records(db: sqlite3.Connection, latest_first: Sequence[Version], versions: Sequence[Version]) -> list[Version]:
    """Return the best of these transcripts, and then each one that has records which none before it has."""
    records = _records_of(db, versions)
    identities = {each: {record.identity for record in records[each]} for each in latest_first}

    def last_time(version: Version) -> str:
        return max((record.timestamp for record in records[version]), default="")

    fullest = [each for each in latest_first if not any(identities[each] < other for other in identities.values())]
    ranked: list[Version] = []
    held: set[str] = set()
    for version in sorted(fullest, key=last_time, reverse=True):  # Equal ones keep their order.
        if not ranked or not identities[version] <= held:
            ranked.append(version)
            held |= identities[version]
    return ranked


def _records_of(db: sqlite3.Connection, versions: Sequence[Version]) -> dict[Version, list[_Record]]:
    """Return the records of each version. The generations of a file come in order, since they share their starts."""
    records = {}
    before: list[_Record] = []
    for version in versions:
        start = generations.own_start(db, version.generation_id)
        shared = [record for record in before if record.offset < start]
        records[version] = before = shared + _own_records(db, version, start)
    return records


def _own_records(db: sqlite3.Connection, version: Version, start: int) -> list[_Record]:
    records = []
    splitter, end = Splitter(offset=start), start
    try:
        for piece in chunks.own_bytes(db, version.generation_id):
            end += len(piece)
            for offset, item in splitter.feed(piece, at_end=end == version.size):
                if not isinstance(item, Problem):
                    identity = string(item.raw.get("uuid")) or digest_of(item.raw)
                    records.append(_Record(offset, identity, utc_text(item.raw.get("timestamp")) or ""))
    except chunks.DamagedArchive as damage:  # What cannot be read may be in no other version.
        records.append(_Record(damage.byte_offset, f"damage in {version.generation_id}", ""))
    return records
