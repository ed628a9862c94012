"""Refresh `copies`: the nodes that repeat another one. `rules/copies.py` decides."""

import json
import sqlite3

from tailer.derive.refresh.chains import FORKS
from tailer.derive.rules.copies import Copy, Node, copies_among

# A name is a uuid or an alias. Most new nodes share neither with any other node, and are dropped in the first step.
_RELATED = """
    WITH RECURSIVE
    changed_forks (session_id) AS (
        SELECT session_id FROM changed_attributes CROSS JOIN threads ON id = thread_id WHERE name = 'forked_from'
        UNION
        SELECT t.session_id FROM changed_forks AS parent
        CROSS JOIN attributes ON name = 'forked_from' AND value = parent.session_id
        CROSS JOIN threads AS t ON t.id = thread_id
    ),
    related (name) AS (
        SELECT uuid FROM changed_nodes AS changed WHERE uuid IS NOT NULL AND (
            EXISTS (SELECT 1 FROM node_rows WHERE uuid = changed.uuid AND id != changed.id)
            OR EXISTS (SELECT 1 FROM copy_marks WHERE alias = changed.uuid))
        UNION
        SELECT alias FROM changed_copy_marks
        UNION
        SELECT uuid FROM changed_twins
        UNION
        SELECT uuid FROM changed_forks CROSS JOIN threads AS t USING (session_id)
        CROSS JOIN node_rows ON thread_id = t.id
        UNION
        SELECT r.uuid FROM changed_copy_marks CROSS JOIN node_rows AS r USING (generation_id, byte_offset)
        UNION
        SELECT alias FROM related CROSS JOIN node_rows ON uuid = name
        CROSS JOIN copy_marks USING (generation_id, byte_offset)
        UNION
        SELECT uuid FROM related CROSS JOIN copy_marks ON alias = name
        CROSS JOIN node_rows USING (generation_id, byte_offset)
        UNION
        SELECT other_uuid FROM related CROSS JOIN twins ON uuid = name
        UNION
        SELECT uuid FROM related CROSS JOIN twins ON other_uuid = name
    )
    SELECT
        r.id, r.uuid, r.timestamp, mark.alias, mark.is_copy IS TRUE, t.session_id, t.agent_id IS NOT NULL,
        g.file_id, r.generation_id, r.byte_offset
    FROM related CROSS JOIN node_rows AS r ON r.uuid = name
    CROSS JOIN threads AS t ON t.id = r.thread_id CROSS JOIN generations AS g ON g.id = r.generation_id
    LEFT JOIN copy_marks AS mark ON mark.generation_id = r.generation_id AND mark.byte_offset = r.byte_offset
"""
_STORED = """
    SELECT node_id, original_id FROM copies
    WHERE node_id IN (SELECT value FROM json_each(?) UNION ALL SELECT id FROM changed_nodes WHERE is_old)
"""
_TWINS = "SELECT uuid, other_uuid FROM twins WHERE uuid IN (SELECT value FROM json_each(?))"


def refresh(db: sqlite3.Connection) -> None:
    nodes = list(map(Node._make, db.execute(_RELATED)))
    stored = set(map(Copy._make, db.execute(_STORED, [json.dumps([node.id for node in nodes])])))
    twins = db.execute(_TWINS, [json.dumps([node.uuid for node in nodes])]).fetchall()
    parent_of = {session_id: parent_id for parent_id, session_id in db.execute(FORKS)} if nodes else {}
    wanted = set(copies_among(nodes, twins, parent_of))
    db.executemany("DELETE FROM copies WHERE node_id = ?", [(copy.node_id,) for copy in stored - wanted])
    db.executemany("INSERT INTO copies VALUES (?, ?)", wanted - stored)
    changed_ids = {node_id for copy in stored ^ wanted for node_id in copy}
    db.executemany("INSERT INTO changed_copies VALUES (?)", [(node_id,) for node_id in changed_ids])
