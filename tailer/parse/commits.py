"""Find the commits that a tool result mentions. The view `commits` then checks that its call could make one."""

import re

from tailer.parse.rows import CommitRow, Origin
from tailer.transcript.fields import Json, mapping, storable

_COMMITTING = re.compile(r"git\s[^\n;&|]{0,200}?\b(?:commit|cherry-pick|revert|rebase|merge)\b")
# As git prints it: [main (root-commit) 974dcac] Add a note
_SUMMARY = re.compile(
    r"\n\[(?P<branch>[^\n\]]{1,255}?)(?: \([^\n)]{1,40}\))? (?P<sha>[0-9a-f]{7,64})\] ?(?P<subject>[^\r\n]*)"
)


def may_be_made_by(command: object) -> bool:
    return type(command) is str and bool(_COMMITTING.search(command))


def mentioned(origin: Origin, call_id: str, output: str, details: Json) -> list[CommitRow]:
    """Return the commits that git printed, and the one that the client names. A quiet git prints none."""
    named = mapping(mapping(details.get("gitOperation")).get("commit"))
    named_sha = storable(named.get("sha"))
    rows = []
    for summary in _SUMMARY.finditer("\n" + output):
        is_detached = " " in summary["branch"]  # "detached HEAD", in any language.
        row = CommitRow(
            *origin,
            tool_use_id=call_id,
            sha=summary["sha"],
            branch=None if is_detached else summary["branch"],
            subject=summary["subject"] or None,
            is_certain=bool(named_sha) and summary["sha"][:7] == str(named_sha)[:7],
        )
        rows.append(row)
    if named_sha and not any(row.is_certain for row in rows):
        branch = storable(named.get("branch"))
        rows.append(CommitRow(*origin, call_id, named_sha, branch, subject=None, is_certain=True))
    return rows
