"""Hide what differs between Linux, macOS and Windows.

`posix.py` and `windows.py` define the same names, and `native` is the one for this system. `shell.py` writes commands
for the user's shell, and `desktop.py` shows notifications. The service managers are in `tailer.service`.
"""

import sys

if sys.platform == "win32":
    from tailer.system import windows as native
else:
    from tailer.system import posix as native

__all__ = ["fold_case", "is_linux", "is_macos", "is_windows", "native"]


def is_linux() -> bool:
    return sys.platform == "linux"


def is_macos() -> bool:
    return sys.platform == "darwin"


def is_windows() -> bool:
    return sys.platform == "win32"


def fold_case(path: str) -> str:
    """Return the form in which two paths are compared. The usual disks of macOS and Windows ignore case."""
    return path.lower() if is_macos() or is_windows() else path
