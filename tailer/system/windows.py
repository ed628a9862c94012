"""Handle files, pipes and processes on Windows. `posix.py` says what each function does."""

import sys

assert sys.platform == "win32"

import errno
import io
import msvcrt
import os
import re
import signal
import stat
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

import pywintypes
import win32con
import win32file
import win32pipe
import winerror

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

TERMINAL = "CONIN$"
COWORK_HOMES = ("~/AppData/Roaming/Claude", "~/AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming/Claude")
LOCAL_YEARS = range(1971, 3000)
DETACHED: dict[str, Any] = {"creationflags": win32con.CREATE_NO_WINDOW}

_LOCKED_BYTE = 2**30  # Nobody else can read a locked byte, so it lies far past the file's end.
_MAX_PATH = 260
_POLL_SECONDS = 0.01
# A separator, a drive or a stream, a wildcard, an ending that Windows drops, or a device.
_SPECIAL_NAME = r'[\\:*?"<>|\x00-\x1f]|[. ]$|^(CON|PRN|AUX|NUL|COM\d|LPT\d) *(\.|$)'


def try_lock(descriptor: int, *, shared: bool) -> bool:
    flags = win32con.LOCKFILE_FAIL_IMMEDIATELY | (0 if shared else win32con.LOCKFILE_EXCLUSIVE_LOCK)
    start = pywintypes.OVERLAPPED()
    start.Offset = _LOCKED_BYTE
    try:
        win32file.LockFileEx(msvcrt.get_osfhandle(descriptor), flags, 1, 0, start)
    except pywintypes.error as error:
        if error.winerror == winerror.ERROR_LOCK_VIOLATION:
            return False
        raise OSError(None, error.strerror, None, error.winerror) from None
    return True


def open_to_read(path: str, flags: int) -> int:
    """Open the file so that its owner can still rename and delete it. Python's own `open` would prevent that."""
    sharing = win32con.FILE_SHARE_READ | win32con.FILE_SHARE_WRITE | win32con.FILE_SHARE_DELETE
    try:
        handle = win32file.CreateFile(path, win32con.GENERIC_READ, sharing, None, win32con.OPEN_EXISTING, 0, None)
    except pywintypes.error as error:
        raise OSError(None, error.strerror, path, error.winerror) from None
    return msvcrt.open_osfhandle(int(handle.Detach()), flags)


def is_link(status: os.stat_result) -> bool:
    """Return whether this is a symbolic link or a junction. `realpath` resolves both."""
    return stat.S_ISLNK(status.st_mode) or status.st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT


def change_time_ns(status: os.stat_result) -> int:
    """Return 0, because `st_ctime` is the time of creation here, and `stat` and `fstat` can disagree about it."""
    return 0


def is_too_long(path: str) -> bool:
    return len(path) >= _MAX_PATH


def is_plain_name(name: str) -> bool:
    return not re.search(_SPECIAL_NAME, name, re.IGNORECASE)


def rename_to_new_name(source: str, target: str) -> None:
    os.rename(source, target)


def start_flush(descriptor: int) -> None:
    pass


def use_one_heap() -> None:
    """Windows does so anyway."""


def return_free_memory() -> None:
    """Windows takes it back by itself."""


def flush_to_disk(descriptor: int) -> None:
    os.fsync(descriptor)


def prepare_output() -> None:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):  # A scheduled task has neither.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")


def wait_for_input(descriptor: int, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    try:
        while not win32pipe.PeekNamedPipe(msvcrt.get_osfhandle(descriptor), 0)[1]:
            if time.monotonic() >= deadline:
                return False
            time.sleep(_POLL_SECONDS)
    except pywintypes.error:  # It is a pipe at its end, a file or the console.
        return not os.isatty(descriptor)
    return True


def has_lost_its_reader(descriptor: int) -> bool:
    return False


def is_broken_pipe(error: OSError) -> bool:
    """Return whether a write has failed because its pipe is closed. That usually gives EINVAL here."""
    is_plain_einval = error.errno == errno.EINVAL and not error.filename and not error.winerror
    return isinstance(error, BrokenPipeError) or is_plain_einval


def on_stop_signal(loop: "AbstractEventLoop", handler: Callable[[], None]) -> None:
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGBREAK:
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(handler))


def kill_with_children(pid: int) -> None:
    import psutil

    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()


def replace_process(command: list[str]) -> NoReturn:
    """Run the command as a child. After `execv`, the shell or the task would take this process as ended."""
    import logging
    import subprocess

    logging.shutdown()  # The child cannot rotate a log that is open here.
    sys.exit(subprocess.call(command))


def hand_over_terminal(command: list[str]) -> NoReturn:
    """End as this interactive command ends. Ctrl-C reaches both processes, and is meant for the command."""
    signal.signal(signal.SIGINT, lambda *_: None)
    replace_process(command)
