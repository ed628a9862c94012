"""Give the config file's settings in a form that may lie in a shared folder."""

import re
import tomllib

import tomli_w

from tailer.config import Settings

_HEADER = "# A copy of this machine's settings, without passwords, comments and the commands of alerts.\n\n"
_PLAIN_DSN = re.compile(r"(?P<user>postgres(?:ql)?://[\w.-]+)(?::[^/?]*)?(?P<place>@[\w.:,-]+/[\w-]*)(?:\?.*)?")


def without_passwords(settings: Settings) -> bytes | None:
    """Return None if the file cannot be read now. A command or a comment may hold a token, so those go too."""
    try:
        table = tomllib.loads(settings.config_file.read_text(encoding="utf-8-sig")) if settings.config_file else {}
        if settings.exclude:  # They may be only remembered.
            table.setdefault("exclude", list(settings.exclude))
        for alert in table.get("alerts", ()):
            alert.pop("command", None)
        if match := _PLAIN_DSN.fullmatch(table.get("team", {}).pop("dsn", "")):
            table["team"]["dsn"] = match["user"] + match["place"]
    except (OSError, ValueError, TypeError, AttributeError):
        return None
    return (_HEADER + tomli_w.dumps(table)).encode()
