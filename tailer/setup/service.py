"""Add the jobs that the service lacks. One that is installed stays as it is, since it may have flags of its own."""

from collections.abc import Iterator, Sequence

from tailer.errors import TailerError
from tailer.service import STEMS, JobName, jobs
from tailer.setup import Change, State, Target, Unavailable, missing
from tailer.store import lock
from tailer.system.shell import users_shell

NAME, LABEL = "service", "Service"

REINSTALL = "tailer service install"


def state(target: Target) -> State:
    daemon = lock.daemon(target.settings.db)
    if not jobs.is_installed("run"):
        if daemon:
            return State(False, f"not installed. First stop {daemon}, which was started in another way", REINSTALL)
        return missing("not installed")
    if not daemon:
        return State(False, "installed, but no daemon runs for this database", REINSTALL)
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

    preview = []
    for job in new:
        preview += [f"Write {path}" for path in jobs.manager().paths(job.name)]
        preview.append(f"  which runs {users_shell().command(job.command)}")
    return Change("Run this in the background, now and at each login?", preview, add)


def removal(target: Target) -> Change | None:
    if not (names := list(filter(jobs.is_installed, reversed(STEMS)))):
        return None
    question = "Remove the service, so that new sessions are no longer kept?"
    return Change(question, preview_of_removal(names), lambda: [line for name in names for line in jobs.remove(name)])


def preview_of_removal(names: Sequence[JobName]) -> list[str]:
    return [f"Stop and remove {path}" for name in names for path in jobs.manager().paths(name)]


def _lacking(target: Target) -> list[JobName]:
    return [name for name in jobs.needed_by(target.settings) if not jobs.is_installed(name)]
