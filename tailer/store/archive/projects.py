"""Store the `[projects]` of the config, which the rows follow."""

import sqlite3
from collections.abc import Sequence

from tailer.sources.projects import ProjectFolder


def project_folders(db: sqlite3.Connection) -> tuple[ProjectFolder, ...]:
    return tuple(map(ProjectFolder._make, db.execute("SELECT pattern, project FROM project_folders ORDER BY id")))


def store_project_folders(db: sqlite3.Connection, folders: Sequence[ProjectFolder]) -> None:
    db.execute("DELETE FROM project_folders")
    db.executemany("INSERT INTO project_folders (pattern, project) VALUES (?, ?)", folders)
