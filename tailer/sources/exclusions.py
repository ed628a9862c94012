"""Decide which files `exclude` keeps out.

The name of a folder of transcripts is lossy: `/a/b` and `/a-b` have the same one, and so do long paths with the same
beginning. So the first `cwd` in a session's transcript decides. The name decides only if there is no `cwd`, or if the
session has moved.
"""

import os
from collections.abc import Callable, Iterable, Sequence

from tailer.sources import projects
from tailer.sources.checkouts import Checkout, locate
from tailer.sources.layout import QUOTA_NAME, main_transcript, session_in_name
from tailer.sources.matcher import NOTHING_KNOWN, Known
from tailer.sources.patterns import Patterns
from tailer.sources.projects import ProjectFolder
from tailer.sources.scan import FoundFile
from tailer.transcript.fields import storable

LINES_TO_CWD = 1000  # Summaries and file snapshots can come first, and have no `cwd`.


class Exclusions:
    def __init__(
        self,
        patterns: Sequence[str],
        project_folders: Sequence[ProjectFolder] = (),
        known: Known = NOTHING_KNOWN,
        first_cwd: Callable[[str], str | None] | None = None,
    ) -> None:
        """`first_cwd` reads a transcript's first `cwd`, given its path. By default it reads the file on disk."""
        self.patterns, self.project_folders, self.known = patterns, project_folders, known
        self._first_cwd = first_cwd or first_cwd_on_disk
        self._is_excluded: dict[str, bool] = {}  # The answer for each main transcript whose `cwd` is known.
        # The pattern for each session and folder that only `.git` ties to it. A writer stores these, since that may go.
        self.kept_out_by_git: dict[str, str] = {}
        self.names_folder = self.matcher().names_folder  # There is no need to look inside such a folder.

    def matcher(self) -> Patterns:
        """Return a new matcher, because links and repositories can change."""
        return Patterns(self.patterns, self.project_folders, self.known)

    def without_excluded(self, files: Iterable[FoundFile]) -> list[FoundFile]:
        """Return the files that are not excluded. This opens transcripts, so pass only files that are to be read."""
        if not self.patterns:
            return list(files)
        matcher = self.matcher()
        return [found for found in files if not self._covers(found, matcher)]

    def surely_allows(self, transcript: str, name: str) -> bool:
        """Return whether a session is known not to be excluded. With patterns, only its transcript's `cwd` tells.

        A transcript that is gone may have been moved into an excluded project.
        """
        if not self.patterns:
            return True
        cwd, folder = self._first_cwd(transcript), name.partition("/")[0]
        if not cwd or self.names_folder(folder):
            return False
        return not self._covers_session(cwd, name, self.matcher())

    def _covers(self, found: FoundFile, matcher: Patterns) -> bool:
        if found.name == QUOTA_NAME:  # It belongs to no project.
            return False
        main_name = main_transcript(found.name)
        main = os.path.join(found.root, main_name)
        if main in self._is_excluded:
            return self._is_excluded[main]
        folder = found.name.partition("/")[0]
        if self.names_folder(folder):  # A rescan skips such a folder, but an import does not.
            return True
        if cwd := self._first_cwd(main):
            self._is_excluded[main] = self._covers_session(cwd, main_name, matcher)
            return self._is_excluded[main]
        is_another_transcript = found.name != main_name and found.name.endswith(".jsonl")
        if is_another_transcript and (cwd := self._first_cwd(found.path)):
            return self._covers_session(cwd, found.name, matcher)
        return matcher.may_cover_folder(folder) or self._was_covered(found.name, matcher)

    def _covers_session(self, cwd: str, name: str, matcher: Patterns) -> bool:
        if self.names_folder(projects.encoded(cwd)) or self._was_covered(name, matcher):
            return True
        session_id = session_in_name(name)
        if spelling := matcher.covered_by(cwd) or self._kept_out_at(cwd, session_id, matcher):
            if not matcher.covers(cwd, locate(cwd, look_up=lambda path: None)):
                keys = [session_id, cwd, _in_checkout(cwd, matcher.locate(cwd))]
                self.kept_out_by_git |= dict.fromkeys(filter(None, keys), spelling)
            return True
        folder = name.partition("/")[0]
        # `/cd` moves a transcript, perhaps into the folder of an excluded project.
        was_moved = not projects.may_be_folder_of(cwd, folder)
        return was_moved and matcher.may_cover_folder(folder)

    def _was_covered(self, name: str, matcher: Patterns) -> bool:
        """Return whether the file's session is covered by what was stored while its folder existed."""
        if not (session_id := session_in_name(name)):
            return False
        if self._kept_out_by(session_id, matcher):
            return True
        for folder, checkout in self.known.of_session(session_id).items():
            if spelling := matcher.covered_by(folder, checkout):
                self.kept_out_by_git[session_id] = spelling  # In an import, only the other archive knows this.
                return True
        return False

    def _kept_out_at(self, cwd: str, session_id: str | None, matcher: Patterns) -> str | None:
        """Return the pattern that has kept another session in this folder out, unless it is another checkout now."""
        checkout = matcher.locate(cwd)
        keys = [_in_checkout(folder, checkout) for folder in projects.with_parents(cwd)]
        if not checkout.is_from_git and not (session_id and self.known.of_session(session_id)):
            keys.append(cwd)
        return next(filter(None, (self._kept_out_by(key, matcher) for key in keys if key)), None)

    def _kept_out_by(self, key: str, matcher: Patterns) -> str | None:
        spelling = self.known.kept_out_by(key)
        return spelling if spelling and (spelling in matcher.spellings or matcher.covers(spelling)) else None


def _in_checkout(folder: str, checkout: Checkout) -> str | None:
    """Return a key for a folder that holds as long as it has the same `.git`, whatever becomes of its remote."""
    return checkout.git_id and f"{checkout.git_id} {folder}"


def first_cwd_on_disk(transcript: str) -> str | None:
    from tailer.sources.lookups import get_session_cwd  # This loads the parser, which `status` does not need.

    return storable(get_session_cwd(transcript, LINES_TO_CWD))
