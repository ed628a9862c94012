"""Read what a call did to a file, and which checkpoints a record names."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypedDict

from tailer.system.times import utc_text
from tailer.transcript.fields import Json, count, mapping, storable, string

EDIT_TOOLS = ("Edit", "MultiEdit", "Write", "NotebookEdit")  # The index `tool_blocks_edits` has the same list.


class Replacement(NamedTuple):
    old: str
    new: str
    everywhere: bool

    def applied_to(self, text: str) -> str | None:
        if not self.old:  # This creates a file, or fills an empty one.
            return None if text.strip() else self.new
        if self.old not in text:
            return None
        # Claude Code deletes the line break together with the text before it.
        takes_line_break = not self.new and not self.old.endswith("\n") and f"{self.old}\n" in text
        old = f"{self.old}\n" if takes_line_break else self.old
        return text.replace(old, self.new, -1 if self.everywhere else 1)


class Hunk(NamedTuple):
    """Some lines of the file after the edit, from the patch in its result."""

    first_line: int  # From 1.
    lines: list[str]


class Edit(NamedTuple):
    """One successful call. In all its texts but `written`, Claude Code has changed each CRLF to LF."""

    written: str | None = None  # The whole new text, if the call gave it.
    original: str | None = None  # The whole text before. It is left out for a large file, and in a subagent.
    replacements: Sequence[Replacement] = ()
    hunks: Sequence[Hunk] = ()

    def recorded_text(self) -> str | None:
        """Return the file's text after the edit, if the transcript alone tells it."""
        return self.written if self.written is not None else self.applied_to(self.original)

    def applied_to(self, text: str | None) -> str | None:
        """Return the text after the edit, or None if the edit cannot have been made to this text."""
        for replacement in self.replacements:
            text = None if text is None else replacement.applied_to(text)
        return text if text is not None and self.replacements and self._agrees_with_patch(text) else None

    def shows_in(self, text: str) -> bool:
        """Return whether the text has what the edit added. A deletion shows only in its patch."""
        added = self.replacements[-1].new if self.replacements else ""
        return bool(added or self.hunks) and added in text and self._agrees_with_patch(text)

    def _agrees_with_patch(self, text: str) -> bool:
        """Return whether the text has the patch's lines. Claude Code can change an edit, for example its quotes."""
        lines = text.split("\n")
        return all(_words(lines[hunk.first_line - 1 :][: len(hunk.lines)]) == _words(hunk.lines) for hunk in self.hunks)


class Backup(NamedTuple):
    """One file of a checkpoint."""

    path: str  # It may be relative to the folder in which the session began.
    name: str | None  # Its copy in `file-history/<session>/`, or None if the file did not exist.
    timestamp: str  # When the file was seen to have that content.


class ChangedFile(TypedDict):
    """A file that a shell command changed."""

    file_path: str
    patch: list[str] | None  # The lines of a unified diff. Of many files, Claude Code only names the later ones.


def changed_by_command(details: Json) -> list[ChangedFile]:
    """Read a result's `bashEditDiff`."""
    if not (changes := mapping(details.get("bashEditDiff"))):
        return []
    named = changes.get("changedFiles")
    patches: dict[str | None, list[str] | None] = dict.fromkeys(map(storable, named if type(named) is list else []))
    patches |= {
        storable(file.get("filePath")): patch_lines(file.get("hunks")) for file in _objects(changes.get("files"))
    }
    return [ChangedFile(file_path=path, patch=patch) for path, patch in patches.items() if path]


def patch_lines(hunks: object) -> list[str] | None:
    """Return the lines of a patch, with a heading for each hunk."""
    if type(hunks) is not list:
        return None
    lines = []
    for hunk in _objects(hunks):
        if type(hunk.get("lines")) is list:
            lines.append(f"@@ -{_line_range(hunk, 'old')} +{_line_range(hunk, 'new')} @@")
            lines += [line for line in hunk["lines"] if type(line) is str]
    return lines


def edit_of(tool: str, arguments: Json, details: Json) -> Edit:
    """Read a call's input and its `toolUseResult`. The result wins, since a person can change an edit first."""
    if tool == "Write":
        original = "" if details.get("type") == "create" else string(details.get("originalFile"))
        return Edit(written=_first_text(details.get("content"), arguments.get("content")), original=original)
    if tool == "NotebookEdit":
        return Edit(written=string(details.get("updated_file")) or None, original=string(details.get("original_file")))
    if tool == "MultiEdit":
        replacements = [_replacement(each, {}) for each in _objects(details.get("edits") or arguments.get("edits"))]
    else:
        replacements = [_replacement(arguments, details)]
    return Edit(
        original=_first_text(details.get("originalFile"), details.get("originalFileContents")),
        replacements=list(filter(None, replacements)) if all(replacements) else [],
        hunks=list(_hunks(details.get("structuredPatch"))),
    )


def backups_in(record: Json) -> Iterator[Backup]:
    """Yield the files of a `file-history-snapshot` or `file-history-delta` record."""
    snapshot = mapping(record.get("snapshot"))
    by_path = mapping(snapshot.get("trackedFileBackups"))
    if path := storable(record.get("trackingPath")):
        by_path = {path: record.get("backup")}
    for path, backup in by_path.items():
        # A snapshot names an earlier copy again if the file has not changed.
        times = [utc_text(mapping(backup).get("backupTime")), utc_text(snapshot.get("timestamp"))]
        if timestamp := max(filter(None, times), default=None):
            yield Backup(path, storable(mapping(backup).get("backupFileName")), timestamp)


def _line_range(hunk: Json, side: str) -> str:
    """Return one side of a hunk's heading. As in any unified diff, a length of 1 is left out."""
    start, length = count(hunk.get(f"{side}Start")) or 0, count(hunk.get(f"{side}Lines"))
    return str(start) if length in (None, 1) else f"{start},{length}"


def _replacement(arguments: Json, details: Json) -> Replacement | None:
    old = _first_text(details.get("oldString"), arguments.get("old_string"))
    new = _first_text(details.get("newString"), arguments.get("new_string"))
    everywhere = True in (details.get("replaceAll"), arguments.get("replace_all"))
    return None if old is None or new is None else Replacement(old, new, everywhere)


def _hunks(patch: object) -> Iterator[Hunk]:
    for hunk in _objects(patch):
        first_line, lines = count(hunk.get("newStart")), hunk.get("lines")
        if first_line and type(lines) is list:
            texts = filter(None, map(string, lines))
            yield Hunk(first_line, [line[1:] for line in texts if line.startswith((" ", "+"))])


def _words(lines: list[str]) -> list[list[str]]:
    """Split each line at its whitespace, because a patch has spaces in place of tabs."""
    return [line.split() for line in lines]


def _objects(value: Any) -> list[Json]:
    return list(map(mapping, value)) if type(value) is list else []


def _first_text(*values: object) -> str | None:
    return next((value for value in values if type(value) is str), None)
