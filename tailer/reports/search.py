"""Full-text search. What is typed is only ever words to find, never FTS5 syntax."""

import json
import re
import shlex
import sqlite3
from collections.abc import Sequence

from tailer.reports.sessions import Record

RANKED = 10_000  # Of more matches than this, only the latest read are ranked: each costs a lookup.
LITERAL_TERMS = 100  # SQLite limits the depth of an expression.
SNIPPET = 200  # Characters.

# The index splits words at punctuation and spaces, so it cannot find these.
_UNINDEXED = re.compile(r"^[\W_]*$|[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")


def terms_of(text: str) -> list[str]:
    """Words, and phrases in double quotes."""
    return [phrase or word for phrase, word in re.findall(r'"([^"]+)"|(\S+)', text)]


def search(db: sqlite3.Connection, text: str, limit: int, projects: Sequence[str] | None = None) -> list[Record]:
    """The nodes that hold every term, best first."""
    terms = terms_of(text)
    indexed = [term for term in terms if not _UNINDEXED.search(term)]
    literal = [term for term in terms if term not in indexed]
    conditions = [f"instr(r.text, :term{number})" for number in range(len(literal[:LITERAL_TERMS]))]
    if projects is not None:
        conditions.append("""r.thread_id IN (
            SELECT t.id FROM threads AS t JOIN sessions USING (session_id)
            WHERE project IN (SELECT value FROM json_each(:projects)))""")
    if indexed:
        matches = f"""
            SELECT nodes_fts.rowid AS id, rank AS score
            FROM nodes_fts {"CROSS JOIN records AS r ON r.id = nodes_fts.rowid" if conditions else ""}
            WHERE {" AND ".join(["nodes_fts MATCH :query", *conditions])}
            ORDER BY nodes_fts.rowid DESC LIMIT {RANKED}"""
    elif literal:
        matches = (
            f"SELECT id, 0 AS score FROM records AS r WHERE {' AND '.join(conditions)} ORDER BY id DESC LIMIT :limit"
        )
    else:
        return []
    rows = db.execute(
        f"""SELECT n.id, n.session_id, n.agent_id, n.uuid, n.kind, n.timestamp, n.text
            FROM (SELECT * FROM ({matches}) ORDER BY score, id DESC LIMIT :limit) AS best
            CROSS JOIN nodes AS n ON n.id = best.id ORDER BY score, best.id DESC""",
        {
            "query": " ".join('"{}"'.format(term.replace('"', '""')) for term in indexed),
            "limit": limit,
            "projects": json.dumps(projects),
            **{f"term{number}": term for number, term in enumerate(literal)},
        },
    )
    pattern = pattern_of(text)
    return [_hit(db, dict(row), pattern) for row in rows]


def pattern_of(text: str) -> re.Pattern[str]:
    """Matches the terms in a text, much as the index does."""
    spellings = [
        re.escape(term)
        if _UNINDEXED.search(term)
        else r"(?<![^\W_]){}(?![^\W_])".format(r"[\W_]+".join(re.findall(r"[^\W_]+", term)))
        for term in terms_of(text)
    ]
    return re.compile("|".join(spellings), re.IGNORECASE)


def _hit(db: sqlite3.Connection, node: Record, pattern: re.Pattern[str]) -> Record:
    text = node.pop("text")
    start = max(0, match.start() - SNIPPET // 3) if (match := pattern.search(text)) else 0
    snippet = "…" * bool(start) + " ".join(text[start : start + SNIPPET].split()) + "…" * (start + SNIPPET < len(text))
    session = db.execute("SELECT title, project, cwd FROM sessions WHERE session_id = ?", [node["session_id"]])
    title, project, cwd = session.fetchone() or (None, None, None)
    return node | {"title": title, "project": project, "snippet": snippet, "resume": _resume(node["session_id"], cwd)}


def _resume(session_id: str | None, cwd: str | None) -> str | None:
    """Both come from a transcript, so neither may act as shell syntax or as an option."""
    if not session_id:
        return None
    resume = [f"--resume={session_id}"] if session_id.startswith("-") else ["--resume", session_id]
    commands = [["cd", f"./{cwd}" if cwd.startswith("-") else cwd]] if cwd else []
    return " && ".join(map(shlex.join, [*commands, ["claude", *resume]]))
