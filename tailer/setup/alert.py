"""Add an alert for a session that waits to the config file."""

from collections.abc import Iterator

from tailer.service import jobs
from tailer.setup import Change, State, Target, Unavailable, config_edits, missing, service
from tailer.store import lock, side_files
from tailer.system.programs import on_path

NAME, LABEL = "alert", "Waiting alert"

AFTER_SECONDS = 30  # Someone who is watching the session answers sooner.
_LINES = ["[[alerts]]", 'when = "waiting"', f"after_seconds = {AFTER_SECONDS}"]
_ENTRY = config_edits.Entry(
    "alerts", added=r"\[\[alerts\]\]|when = .*|after_seconds = .*", replaced=r"alerts *= *\[ *\]"
)


def state(target: Target) -> State:
    if not any(alert.when == "waiting" for alert in target.settings.alerts):
        return missing("not set")
    if lock.has_instance(target.settings.db, side_files.ALERTS_LOCK):
        return State(True, "in place")
    fix = service.REINSTALL if jobs.is_installed("run") else "tailer alerts"
    return State(False, "in the config file, but nothing sends it", fix)


def addition(target: Target) -> Change:
    from tailer.system.desktop import desktop_command

    notifier = desktop_command("")[0]
    if not on_path(notifier):
        raise Unavailable(f"it needs `{notifier}`, or an alert with a command of your own in the config file")
    config_edits.require_no_lost_config(target)

    def add() -> Iterator[str]:
        yield from config_edits.add(target, _ENTRY, _LINES)
        yield "The service sends it, or else `tailer alerts`. `tailer alerts --test` shows one now."

    question = f"Get a notification when a session has waited {AFTER_SECONDS} seconds for you?"
    return Change(question, config_edits.preview("Add to", target, _LINES), add)


def removal(target: Target) -> Change | None:
    if not (lines := config_edits.lines_to_remove(target, _ENTRY)):
        return None
    # That service would fail at each start, once the config has no alert.
    stops_service = target.with_service and len(target.settings.alerts) == 1 and jobs.is_installed("alerts")

    def remove() -> Iterator[str]:
        yield from config_edits.remove(target, _ENTRY)
        if stops_service:
            yield from jobs.remove("alerts")

    preview = config_edits.preview("Remove from", target, lines)
    if stops_service:
        preview += service.preview_of_removal(["alerts"])
    return Change("Remove the alert?", preview, remove)
