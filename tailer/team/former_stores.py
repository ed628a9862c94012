"""Carry `forget`, `redact` and `exclude` over to the rows that a restored file pushed under its former ids.

No file pushes to those stores any more, so nothing else would change them.
"""

import logging
import sqlite3

import orjson

from tailer.archive import forgotten, redactions
from tailer.team import items, remote
from tailer.team.exclusions import TeamExclusions
from tailer.team.remote import Store
from tailer.team.server import Server
from tailer.transcript.masking import Mask

log = logging.getLogger(__name__)


def changes(
    db: sqlite3.Connection, server: Server, store: Store, former_ids: set[str], exclusions: TeamExclusions, rules: str
) -> list[bytes]:
    """The items to send. There are none if nothing was forgotten, redacted or excluded since they were last sent."""
    if not former_ids:
        return []
    mask = redactions.mask(db)
    digest = items.digest_of(orjson.dumps([rules, forgotten.count(db), len(mask.redactions), sorted(former_ids)]))
    if digest == store.withdrawn:
        return []
    withdrawals = [
        items.withdrawal(store_id, session_id)
        for store_id, session_id in remote.sessions_in(server, former_ids)
        if forgotten.has_session(db, session_id) or exclusions.cover(session_id)
    ]
    masked_names = _masked_names(server, former_ids, mask)
    if masked_names and not remote.can_mask_names(server):
        log.warning("the team store still has a redacted name: an administrator runs `tailer team init`; then push")
        return withdrawals
    return [*withdrawals, *masked_names, items.withdrawn(digest)]


def _masked_names(server: Server, former_ids: set[str], mask: Mask) -> list[bytes]:
    found = []
    for store_id, name in remote.names_in(server, former_ids) if mask.redactions else ():
        masked = mask.over(name.encode()).decode()
        if masked != name:
            found.append(items.redaction(store_id, name, masked))
    return found
