"""Write a file that appears whole or not at all, and that replaces no other."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from tailer.system import native


@contextmanager
def new_file(target: Path) -> Iterator[IO[bytes]]:
    """Yield a private temporary file, which gets the target's name when the block ends."""
    temporary = NamedTemporaryFile(dir=target.parent, prefix=".tailer-", delete=False)  # noqa: SIM115
    try:
        with temporary:
            yield temporary
        native.rename_to_new_name(temporary.name, str(target))
    finally:
        Path(temporary.name).unlink(missing_ok=True)
