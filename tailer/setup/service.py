"""Add the jobs that the service lacks. One that is installed stays as it is, since it may have flags of its own."""

import time
from collections.abc import Iterator, Sequence

from tailer.errors import TailerError
from tailer.service import STEMS, JobName, jobs
from tailer.setup import Change, State, Target, Unavailable, missing
from tailer.store import lock, side_files
from tailer.system.shell import users_shell

NAME, LABEL = "service", "Service"

REINSTALL = "tailer service install"
START_SECONDS = 10.0
_OTHER_DATABASE = "the service is installed for another database"


def state(target: Target) -> State:
    daemon = lock.daemon(target.settings.db)
    if not jobs.is_installed("run"):
        if daemon:
            return State(False, f"not installed. First stop {daemon}, which was started in another way", REINSTALL)
        return missing("not installed")
    if not daemon:
        return State(False, _OTHER_DATABASE if _is_for_another(target) else "installed, but not running", REINSTALL)
    if lacking := _lacking(target):
        return missing(f"does not run `tailer {lacking[0]}`")
    return State(True, "running")


def addition(target: Target) -> Change:
    if reason := jobs.manager().why_unavailable():
        raise Unavailable(f"it cannot run here ({reason}). Start `tailer run` at login, or `tailer sync` from cron")
    has_root_flags = bool(target.arguments.roots)
    new = [jobs.job(name, target.settings, has_root_flags=has_root_flags) for name in _lacking(target)]

    def add() -> Iterator[str]:
        try:
            yield from jobs.install(new)
        except (TailerError, OSError):
            for job in new:  # The next `setup` can then offer them again.
                yield from jobs.remove(job.name)
            raise
        _wait_for_start(target)

    preview = []
    for job in new:
        preview += [f"Write {path}" for path in jobs.manager().paths(job.name)]
        preview.append(f"  which runs {users_shell().command(job.command)}")
    return Change("Run this in the background, now and at each login?", preview, add)


def removal(target: Target) -> Change | None:
    require_no_other(target)
    if not (names := list(filter(jobs.is_installed, reversed(STEMS)))):
        return None
    question = "Remove the service, so that new sessions are no longer kept?"
    return Change(question, preview_of_removal(names), lambda: [line for name in names for line in jobs.remove(name)])


def preview_of_removal(names: Sequence[JobName]) -> list[str]:
    return [f"Stop and remove {path}" for name in names for path in jobs.manager().paths(name)]


def require_no_other(target: Target) -> None:
    if _is_for_another(target):
        raise Unavailable(_OTHER_DATABASE)


def _is_for_another(target: Target) -> bool:
    db = target.settings.db
    return jobs.is_installed("run") and not lock.daemon(db) and not jobs.manager().runs_on(db)


def _wait_for_start(target: Target) -> None:
    """A service manager may return before its job runs. `setup` would then end by saying that it does not."""
    db, deadline = target.settings.db, time.monotonic() + START_SECONDS
    locks = [side_files.DAEMON_LOCK, *([side_files.ALERTS_LOCK] if target.settings.alerts else [])]
    while not all(lock.has_instance(db, suffix) for suffix in locks) and time.monotonic() < deadline:
        time.sleep(lock.POLL_SECONDS)


def _lacking(target: Target) -> list[JobName]:
    return [name for name in jobs.needed_by(target.settings) if not jobs.is_installed(name)]
