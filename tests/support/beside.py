"""Names for the files beside `projects/`, and records that edit a file."""

from tests.support.records import CWD, SESSION, answer, assistant, at, use

SLUG = "quiet-green-otter"
CHECKPOINT = f"../file-history/{SESSION}/0a1b@v1"
TASK = f"../tasks/{SESSION}/1.json"
LAST_TASK_ID = f"../tasks/{SESSION}/.highwatermark"
PLAN = f"../plans/{SLUG}.md"
BEDS = f"{CWD}/beds.txt"


def called(name, t, tool_name, arguments, details=None, failed=False, **fields):
    """A call at second `t`, and its result a second later."""
    result = {} if details is None else {"toolUseResult": details}
    return [
        assistant(f"{name}-call", use(name, tool_name, **arguments), t=t, **fields),
        answer(f"{name}-result", name, failed=failed, parent=f"{name}-call", t=t + 1, **result, **fields),
    ]


def wrote(name, t, content, path=BEDS, **fields):
    details = {"type": "create", "content": content, "structuredPatch": [], "originalFile": None}
    return called(name, t, "Write", {"file_path": path, "content": content}, details, **fields)


def edited(name, t, old, new, original=None, everywhere=False, patch=(), path=BEDS, **fields):
    arguments = {"file_path": path, "old_string": old, "new_string": new, "replace_all": everywhere}
    details = {"oldString": old, "newString": new, "originalFile": original, "structuredPatch": list(patch)}
    return called(name, t, "Edit", arguments, details, **fields)


def snapshot(t, name, path="beds.txt"):
    backups = {path: {"backupFileName": name, "backupTime": at(0)}}
    return {"type": "file-history-snapshot", "snapshot": {"trackedFileBackups": backups, "timestamp": at(t)}}


def delta(t, name, path="beds.txt"):
    return {"type": "file-history-delta", "trackingPath": path, "backup": {"backupFileName": name, "backupTime": at(t)}}
