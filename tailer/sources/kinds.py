"""The kinds of files that are archived, and how each is treated. `layout.py` tells the kind from a file's name."""

from collections.abc import Callable
from typing import NamedTuple


class Kind(NamedTuple):
    name: str  # As `catalog.kind` has it.
    folder_beside: str | None = None  # Its folder beside `projects/`. These are the only ones that are entered there.
    has_lines: bool = False  # It has one record on each line, and grows.
    is_document: bool = False  # It is one JSON object, which Claude Code rewrites.
    is_edited: bool = False  # Any part of it can change, so the latest copy is the best, and not the largest.
    is_deleted_on_purpose: bool = False  # Its deletion is stored as an empty version, so that it does not come back.
    is_attachment: bool = False  # A transcript names it by its path.
    is_shared: bool = False  # It can pass to another session that needs it.
    is_for_rewinds: bool = False  # Claude Code copies it over a person's file, so it needs its mode and no mask.
    is_of_account: bool = False  # It belongs to no session and no project.

    @property
    def is_parsed(self) -> bool:
        """Whether it gives rows. Any other kind is only archived."""
        return self.has_lines or self.is_document


ALL = (
    TRANSCRIPT := Kind("transcript", has_lines=True),
    QUOTA := Kind("quota", has_lines=True, is_of_account=True),
    SIDECAR := Kind("sidecar", is_document=True),
    TITLE := Kind("title", is_document=True),
    TOOL_OUTPUT := Kind("tool_output", is_attachment=True, is_shared=True),
    LOG := Kind("log"),
    WORKFLOW := Kind("workflow"),
    UNKNOWN := Kind("unknown"),
    CHECKPOINT := Kind("file_history", folder_beside="file-history", is_for_rewinds=True),
    Kind("task", folder_beside="tasks", is_edited=True, is_deleted_on_purpose=True),
    PLAN := Kind("plan", folder_beside="plans", is_edited=True, is_shared=True),
    Kind("image", folder_beside="image-cache", is_attachment=True, is_shared=True),
    Kind("upload", folder_beside="uploads", is_attachment=True, is_shared=True),
)
BY_FOLDER_BESIDE = {kind.folder_beside: kind for kind in ALL if kind.folder_beside}
_BY_NAME = {kind.name: kind for kind in ALL}


def named(name: str) -> Kind:
    """Return the kind that the catalog names. One that this build does not know is only archived."""
    return _BY_NAME.get(name) or Kind(name)


def sql_list(wanted: Callable[[Kind], bool]) -> str:
    """Return the names of the wanted kinds, to follow `IN` in a query."""
    return f"({', '.join(repr(kind.name) for kind in ALL if wanted(kind))})"
