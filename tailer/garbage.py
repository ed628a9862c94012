"""Python's collector of cycles, which by default takes up to a tenth of a short command."""

import atexit
import gc


def collect_rarely() -> None:
    """For a whole process. Rows are many, short-lived and free of cycles, and at exit nothing needs collecting."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
