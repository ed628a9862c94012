"""Build the command that shows a notification on the desktop."""

import html
import plistlib
from pathlib import Path

from tailer import system

TITLE = "Claude Code"

_NOTIFICATION = f'display notification (item 1 of argv) with title "{TITLE}"'
_WINDOW = f'display alert "{TITLE}" message (item 1 of argv) giving up after 10'
_SCRIPT_EDITOR = "com.apple.ScriptEditor2"
_MAY_NOTIFY = 1 << 25  # In the flags that macOS keeps for each application.

# Windows shows a notification only for a registered application, so this one borrows PowerShell's id.
_POWERSHELL_ID = r"{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\WindowsPowerShell\v1.0\powershell.exe"
_TOAST = (
    "$ErrorActionPreference = 'Stop'",
    "$message = ([Console]::In.ReadToEnd() | ConvertFrom-Json).message",
    "$manager = [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, "
    "ContentType = WindowsRuntime]",
    "$xml = $manager::GetTemplateContent([Windows.UI.Notifications.ToastTemplateType]::ToastText02)",
    "$lines = @($xml.GetElementsByTagName('text'))",
    f"$null = $lines[0].AppendChild($xml.CreateTextNode('{TITLE}'))",
    "$null = $lines[1].AppendChild($xml.CreateTextNode($message))",
    f"$manager::CreateToastNotifier('{_POWERSHELL_ID}').Show([Windows.UI.Notifications.ToastNotification]::new($xml))",
)


def desktop_command(message: str) -> list[str]:
    """Return the command. On Windows it reads the message from stdin, because PowerShell runs its arguments as code."""
    if system.is_windows():
        return ["powershell", "-NoProfile", "-NonInteractive", "-Command", "; ".join(_TOAST)]
    if system.is_macos():
        # Without that permission, macOS drops a notification and reports success. A window needs no permission.
        shown = [_NOTIFICATION] if _may_script_editor_notify() else [_NOTIFICATION, "beep", _WINDOW]
        script = ["on run argv", *shown, "end run"]
        return ["osascript", *(word for line in script for word in ("-e", line)), "--", message]
    # notify-send reads backslashes as escapes, and the desktop reads the body as markup.
    body = html.escape(message, quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=tailer", "--", TITLE, body]


def _may_script_editor_notify() -> bool:
    """Return whether that is known to be so. `osascript` sends its notifications as Script Editor."""
    try:
        preferences = plistlib.loads((Path.home() / "Library/Preferences/com.apple.ncprefs.plist").read_bytes())
        return any(app["flags"] & _MAY_NOTIFY for app in preferences["apps"] if app.get("bundle-id") == _SCRIPT_EDITOR)
    except Exception:  # Apple does not document this file. Whatever is wrong with it, the alert has to be shown.
        return False
