"""Build the command that shows a notification on the desktop."""

import html

from tailer import system

TITLE = "Claude Code"

_APPLESCRIPT = ("on run argv", f'display notification (item 1 of argv) with title "{TITLE}"', "end run")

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
        return ["osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), "--", message]
    # notify-send reads backslashes as escapes, and the desktop reads the body as markup.
    body = html.escape(message, quote=False).replace("\\", "\\\\")
    return ["notify-send", "--app-name=tailer", "--", TITLE, body]
