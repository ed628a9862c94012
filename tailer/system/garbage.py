"""Tune Python's cycle collector, which by default takes up to a tenth of a short command's time."""

import atexit
import gc


def collect_rarely() -> None:
    """Make the whole process collect rarely, and not at exit. Rows are many, short-lived and have no cycles."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
