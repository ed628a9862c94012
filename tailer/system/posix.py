"""Handle files, pipes and processes on Linux and macOS. The status line uses this, so it imports little."""

import sys

assert sys.platform != "win32"

import errno
import fcntl
import os
import select
import stat
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NoReturn

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

TERMINAL = "/dev/tty"
COWORK_HOMES = ("~/.config/Claude", "~/Library/Application Support/Claude")
LOCAL_YEARS = range(1000, 9000)  # Those for which the system gives a local time.
DETACHED: dict[str, Any] = {"start_new_session": True}  # With these options, a child does not get our Ctrl-C.
_M_ARENA_MAX = -8  # From glibc's malloc.h.


def try_lock(descriptor: int, *, shared: bool) -> bool:
    """Lock the file until it is closed, or return False at once. Others can still read and write it."""
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def open_to_read(path: str, flags: int) -> int:
    """Open a file that belongs to another program. This is an `opener` for `open`."""
    return os.open(path, flags | os.O_NONBLOCK)  # Otherwise a FIFO would wait for a writer.


def is_link(status: os.stat_result) -> bool:
    return stat.S_ISLNK(status.st_mode)


def change_time_ns(status: os.stat_result) -> int:
    return status.st_ctime_ns


def is_too_long(path: str) -> bool:
    """Return whether a file may seem to be missing only because of the length of its path."""
    return False


def is_plain_name(name: str) -> bool:
    """Return whether a name without a slash means one ordinary file in its folder."""
    return True


def rename_to_new_name(source: str, target: str) -> None:
    """Rename a file, or raise `FileExistsError`."""
    try:
        os.link(source, target)
    except OSError:  # A drive with FAT has no hard links.
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), target) from None
        os.rename(source, target)
    else:
        os.unlink(source)


def start_flush(descriptor: int) -> None:
    """Let the disk begin to write a file that will not be read soon. `flush_to_disk` then has less to wait for."""
    if hasattr(os, "posix_fadvise"):  # macOS does not have it.
        with suppress(OSError):
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)


def use_one_heap() -> None:
    """Call this before threads start. glibc gives each its own heap, and `return_free_memory` cannot shrink those."""
    _call_glibc("mallopt", _M_ARENA_MAX, 1)


def return_free_memory() -> None:
    _call_glibc("malloc_trim", 0)


def _call_glibc(name: str, *arguments: int) -> None:
    """Other C libraries lack these functions, and return memory by themselves."""
    import ctypes

    if function := getattr(ctypes.CDLL(None), name, None):
        function(*arguments)


def flush_to_disk(descriptor: int) -> None:
    os.fsync(descriptor)
    if hasattr(fcntl, "F_FULLFSYNC"):  # On macOS, `fsync` leaves the data in the drive's cache.
        with suppress(OSError):  # A network disk does not have it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def prepare_output() -> None:
    """Set stdout and stderr to UTF-8 with LF line ends on Windows. Here the locale decides."""


def wait_for_input(descriptor: int, seconds: float) -> bool:
    """Return whether a read would return at once, after waiting for that at most this long."""
    return bool(select.select([descriptor], [], [], seconds)[0])


def has_lost_its_reader(descriptor: int) -> bool:
    """Return whether this is a pipe that nobody reads any more, if that can be seen without writing."""
    is_pipe = stat.S_ISFIFO(os.fstat(descriptor).st_mode)
    is_write_only = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
    # Such an end counts as readable once the other is closed. On macOS, `poll` does not report that.
    return is_pipe and is_write_only and wait_for_input(descriptor, 0)


def is_broken_pipe(error: OSError) -> bool:
    return isinstance(error, BrokenPipeError)


def on_stop_signal(loop: "AbstractEventLoop", handler: Callable[[], None]) -> None:
    import signal

    for number in signal.SIGTERM, signal.SIGINT:
        loop.add_signal_handler(number, handler)


def kill_with_children(pid: int) -> None:
    """Kill a process that was started with `DETACHED`, and all that it has started."""
    import signal

    with suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


def replace_process(command: list[str]) -> NoReturn:
    os.execv(command[0], command)


def hand_over_terminal(command: list[str]) -> NoReturn:
    """End as this interactive command ends."""
    import signal

    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:  # The command would inherit that.
        signal.signal(ignored_by_python, signal.SIG_DFL)
    replace_process(command)
