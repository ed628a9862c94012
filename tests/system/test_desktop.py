import plistlib

import pytest

from tailer import system
from tailer.system.desktop import desktop_command

ALLOWED, OFF = 41951246, 8396814


def preferences(bundle, flags):
    return plistlib.dumps({"apps": [{"path": "/no/bundle"}, {"bundle-id": bundle, "flags": flags}]})


@pytest.mark.parametrize(
    ("saved", "has_window"),
    [
        (preferences("com.apple.ScriptEditor2", ALLOWED), False),
        (preferences("com.apple.ScriptEditor2", OFF), True),
        (preferences("com.apple.mail", ALLOWED), True),
        (b"damaged", True),
        (None, True),
    ],
    ids=["allowed", "off", "never asked", "damaged", "no file"],
)
def test_on_macos_a_window_is_shown_unless_notifications_are_allowed(scratch_home, monkeypatch, saved, has_window):
    monkeypatch.setattr(system, "is_windows", lambda: False)
    monkeypatch.setattr(system, "is_macos", lambda: True)
    if saved:
        (folder := scratch_home / "Library/Preferences").mkdir(parents=True)
        (folder / "com.apple.ncprefs.plist").write_bytes(saved)
    script = " ".join(desktop_command("shop is waiting"))
    assert ("display notification" in script, "display alert" in script) == (True, has_window)
