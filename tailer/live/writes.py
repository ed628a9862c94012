"""Sleep until the database is written, so that `tail` is both quick and idle.

This uses watchdog, which blocks in the kernel. watchfiles wakes on a timer, and at a latency of 100 ms that would take
more CPU than the daemon does.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from watchdog.events import FileModifiedEvent, FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

log = logging.getLogger(__name__)

BURST_SECONDS = 0.01  # One commit makes many writes.


@contextmanager
def watching(paths: Collection[str]) -> Iterator[Callable[[float], None]]:
    """Yield a function that sleeps for some seconds, or until one of these files is written."""
    written = threading.Event()

    class Handler(FileSystemEventHandler):
        def on_modified(self, event: FileSystemEvent) -> None:
            if event.src_path in paths:
                written.set()

    def sleep(seconds: float) -> None:
        if written.wait(seconds):
            time.sleep(BURST_SECONDS)
            written.clear()

    observer = Observer()
    for folder in set(map(os.path.dirname, paths)):
        observer.schedule(Handler(), folder, event_filter=[FileModifiedEvent])
    try:
        observer.start()
    except OSError as error:
        log.warning("cannot watch the database, so lines may come half a second late: %s", error)
    try:
        yield sleep
    finally:
        observer.stop()
