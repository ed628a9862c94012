"""Read and change a settings file that belongs to the user."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from tailer.errors import TailerError
from tailer.system import native

BOM = "\ufeff"


def read(path: Path) -> str:
    """Return the text without a BOM, and with its own line ends. A missing file is empty."""
    return _whole(path).removeprefix(BOM)


def line_end(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def change(path: Path, edit: Callable[[str], str]) -> None:
    """Apply the edit to the text as it is now, since it may have been saved while a question was open."""
    before = _whole(path)
    bom = BOM if before.startswith(BOM) else ""
    after = bom + edit(before.removeprefix(BOM))
    try:
        _replace(Path(os.path.realpath(path)), after.encode())  # A link into a folder of dotfiles stays a link.
    except OSError as error:
        raise TailerError(f"cannot write {path}: {error.strerror}") from None


def _whole(path: Path) -> str:
    try:
        return path.read_bytes().decode()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise TailerError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise TailerError(f"{path} is not UTF-8") from None


def _replace(path: Path, data: bytes) -> None:
    """After a kill or on a full disk, the file is either old or new. A new file is private."""
    from tempfile import NamedTemporaryFile  # `status` starts faster without this.

    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    if path.exists():
        path.open("ab").close()  # A rename would also replace a file that is read-only.
    draft = NamedTemporaryFile(dir=path.parent, prefix=".tailer-", delete=False)  # noqa: SIM115
    try:
        with draft:
            draft.write(data)
            draft.flush()
            native.flush_to_disk(draft.fileno())
        if path.exists():
            shutil.copymode(path, draft.name)
        os.replace(draft.name, path)
    finally:
        Path(draft.name).unlink(missing_ok=True)
