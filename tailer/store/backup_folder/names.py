"""Name the machines' folders, and the files in them. All paths are relative to the backup folder, with slashes."""

import os
import re
import time
from hashlib import sha256
from pathlib import Path

from tailer.sources.layout import BESIDE, MACHINE_FOLDER, QUOTA_NAME, UUID, is_beside

SUFFIX = ".zst"
DRAFT = ".tailer-"  # A file that is being written begins with this.
ERASED = "erased.json"
CONFIG = "config.toml"

_LONGEST_NAME = 200  # Bytes. That leaves room for our suffixes and those of a sync tool.
_HEX_DIGITS = 8
_SYSTEM_ID = Path("/etc/machine-id")  # On Linux, the homes of two machines often have the same inode.


def machine_id(db: Path) -> str:
    """Return an id that outlives the database, and tells two machines with one name apart.

    A cloned disk has the same one. That is safe too, since a copy is only ever replaced by one that begins with it.
    """
    home = os.path.expanduser("~")
    inode = os.stat(home).st_ino if os.path.isdir(home) else 0
    of_system = _SYSTEM_ID.read_text("latin-1") if _SYSTEM_ID.is_file() else ""
    return sha256(os.fsencode(f"{of_system} {inode} {os.path.realpath(db)}")).hexdigest()[:_HEX_DIGITS]


def host_name() -> str:
    import platform  # This is needed only once, and is slow to import.

    return re.sub(r"[^\w-]", "-", platform.node().partition(".")[0]) or "machine"


def machine_folder(path: str) -> str:
    return path.partition("/")[0]


def machine_name(path: str) -> str:
    return machine_folder(path).partition("@")[0]


def is_machine_folder(name: str) -> bool:
    return bool(re.match(MACHINE_FOLDER, name))


def may_be_copy(path: str) -> bool:
    """Return whether a file may hold archived bytes. A sync tool's temporary or conflict file may too."""
    filename = path.rpartition("/")[2]
    return SUFFIX in filename and not filename.startswith("._")  # macOS puts those on a FAT drive.


def without_suffix(name: str) -> str:
    """Return the start of the path of a file's copies, below a machine's folder."""
    if name == QUOTA_NAME:
        return name.removeprefix("/")
    folders, _, filename = (name.removeprefix(BESIDE) if is_beside(name) else f"projects/{name}").rpartition("/")
    if len(os.fsencode(filename)) > _LONGEST_NAME:
        filename = os.fsencode(filename)[:_LONGEST_NAME].decode(errors="ignore")
    return f"{folders}/{filename}"


def other_version(path: str, modified: int) -> str:
    """Return an unused path beside a file's usual one. Another machine may pick one at the same time."""
    when = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(max(0, modified)))
    stem, suffix = os.path.splitext(path)
    return f"{stem}.v{when}-{os.urandom(4).hex()}{suffix}"


def earlier_config(own_folder: str, data: bytes) -> str:
    return f"{own_folder}/config.v{sha256(data).hexdigest()[:_HEX_DIGITS]}.toml"


def new_draft(own_folder: str) -> str:
    return f"{own_folder}/{DRAFT}{os.urandom(8).hex()}.tmp"


def is_draft(path: str) -> bool:
    return path.partition("/")[2].startswith(DRAFT)


def sessions_in(path: str) -> list[str]:
    """Return the ids that a path shows, for a copy whose label cannot be read."""
    return re.findall(UUID, path)
