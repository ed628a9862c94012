"""Find the commits that a tool result mentions. The view `commits` then checks that its call made them."""

import re
from collections.abc import Iterator
from itertools import islice

from tailer.derive.rows import CommitRow, CommitSubject, Origin
from tailer.transcript.fields import Json, mapping, storable

MOST_LOG_ENTRIES = 20  # A new commit is at the top of a log, and a whole log can be very long.

_COMMITTING = re.compile(r"git\s[^\n;&|]{0,200}?\b(?:commit|cherry-pick|revert|rebase|merge)\b")
# The first line of each message in a command. A message follows `-m`, or is a here-document.
_SUBJECT_IN_COMMAND = re.compile(
    r"""<<-?\ ?['"\\]?\w+['"]?[^\n]{0,1000}\n\s*(?P<in_document>[^\n]+)
      | \s(?:-[a-z]{0,5}m|--message)[\ =]*(?:
            "(?!\$\()(?P<in_double_quotes>(?:[^"\\\n]|\\.)+)
          | '(?P<in_single_quotes>(?:'\\''|[^'\n])+)
          | (?P<bare>[^\s"';&|]+)
        )""",
    re.VERBOSE,
)
_LONG_STATUS = re.compile(r"\bgit (?:-C \S{1,200} )?status(?![^\n;&|]{0,200}\s(?:-[a-z]?s|--short|--porcelain))")
# `git status` prints this too, so it need not mean that a commit failed.
_NOTHING_TO_COMMIT = re.compile(r"^(?:nothing|nothing added|no changes added) to commit\b", re.MULTILINE)
_COMMIT_FAILED = re.compile(
    r"""^(?:(?:Author|Committer)\ identity\ unknown
          | Aborting\ commit
          | error:\ Committing\ is\ not\ possible
          | fatal:\ (?:failed\ to\ write\ commit|unable\ to\ auto-detect\ email|Unable\ to\ create\ .*index\.lock)
          | husky\ -\ [\w-]+\ (?:script\ failed|hook\ exited)
        )""",
    re.MULTILINE | re.VERBOSE,
)
_ESCAPED_IN_DOUBLE_QUOTES = re.compile(r"""\\(["\\$`])""")
# As `git commit` prints it: [main (root-commit) 974dcac] Add a note
_SUMMARY = re.compile(
    r"\n\[(?P<branch>[^\n\]]{1,255}?)(?: \([^\n)]{1,40}\))? (?P<sha>[0-9a-f]{7,64})\] ?(?P<subject>[^\r\n]*)"
)
# As `git log` and `git show` print it, in one line or with headers: 974dcac (HEAD -> main) Add a note
_LOG_ENTRY = re.compile(
    r"""\n(?:\*\ )?(?:[A-Za-z]{1,20}+:?\ )?(?P<sha>[0-9a-f]{7,64}+)
        (?:\ \((?:HEAD\ ->\ (?P<branch>[^\s,)]++)|HEAD|tag:|[\w.-]++/)[^\n)]*+\))?
        (?:(?P<headers>(?:\r?\n\w+:[^\n]*+){1,8}\n\r?\n)|:|\ -)?\ ++(?P<subject>[^\r\n]+)\r?""",
    re.VERBOSE,
)


def may_be_made_by(command: object) -> bool:
    return type(command) is str and bool(_COMMITTING.search(command))


def subjects(origin: Origin, call_id: str, command: str) -> list[CommitSubject]:
    """Return the subjects that a command may give to its commits."""
    found = []
    for match in _SUBJECT_IN_COMMAND.finditer(storable(command) or ""):
        subject = match[str(match.lastgroup)]
        if match["in_double_quotes"]:
            subject = _ESCAPED_IN_DOUBLE_QUOTES.sub(r"\1", subject)
        elif match["in_single_quotes"]:
            subject = subject.replace(r"'\''", "'")
        found.append(subject.strip())
    status_runs = len(_LONG_STATUS.findall(command))
    return [CommitSubject(*origin, call_id, subject, status_runs) for subject in dict.fromkeys(found)]


def mentioned(origin: Origin, call_id: str, output: str, details: Json) -> list[CommitRow]:
    """Return each commit that git printed or that the client names. A quiet commit shows only in a log."""
    rows = list(_in_summaries(origin, call_id, output))
    is_from_a_shell = not details or "stdout" in details  # Without details, it may be from any tool.
    if is_from_a_shell:
        summarized = {row.subject for row in rows}
        rows += [row for row in _in_log(origin, call_id, output) if row.subject not in summarized]
    named = mapping(mapping(details.get("gitOperation")).get("commit"))
    if not (sha := storable(named.get("sha"))):
        return rows
    branch = storable(named.get("branch"))
    others = [row for row in rows if row.sha[:7] != sha[:7]]
    printed = next((row for row in rows if row not in others), CommitRow(*origin, call_id, sha, branch, subject=None))
    return [*others, printed._replace(branch=printed.branch or branch, is_certain=True)]


def _in_summaries(origin: Origin, call_id: str, output: str) -> Iterator[CommitRow]:
    for summary in _SUMMARY.finditer("\n" + output):
        is_detached = " " in summary["branch"]  # "detached HEAD", in any language.
        branch = None if is_detached else summary["branch"]
        yield CommitRow(*origin, call_id, summary["sha"], branch, summary["subject"] or None)


def _in_log(origin: Origin, call_id: str, output: str) -> list[CommitRow]:
    """Return the first entry with each subject. A later one is an older commit with the same words."""
    by_subject: dict[str, CommitRow] = {}
    position, previous_end, clean_reports = 0, 0, 0
    text = "\n" + output
    for entry in islice(_LOG_ENTRY.finditer(text), MOST_LOG_ENTRIES):
        if _COMMIT_FAILED.search(text, previous_end, entry.start()):
            break
        clean_reports += len(_NOTHING_TO_COMMIT.findall(text, previous_end, entry.start()))
        is_in_the_same_log = entry["headers"] or entry.start() == previous_end
        position = position + 1 if is_in_the_same_log else 1
        previous_end = entry.end()
        subject = entry["subject"].strip()
        row = CommitRow(
            *origin, call_id, entry["sha"], entry["branch"], subject, log_position=position, clean_reports=clean_reports
        )
        by_subject.setdefault(subject, row)
    return list(by_subject.values())
