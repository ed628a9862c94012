"""Machines that share a backup folder."""

import shutil

from tailer.store.archive.chunks import zstd
from tests.support.world import World, contents


class Machine(World):
    """A world with a config file, which all its commands use."""

    def __init__(self, folder, shared, name=None):
        super().__init__(folder)
        self.shared, self.name, self.config = shared, name or folder.name, self.folder / "config.toml"
        self.configure()

    def configure(self, more=""):
        self.config.write_text(f"backup_dir = '{self.shared}'\nmachine = '{self.name}'\n{more}")

    def arguments(self, command, *arguments):
        return [*super().arguments(command, *arguments), "--config", str(self.config)]

    def sync(self):
        return self.cli("sync")


def lose_database(world):
    """Delete the database and all files beside it, but not the backup folder."""
    for path in world.folder.glob("store.db*"):
        if path.is_file():
            path.unlink()


def lose_both_copies(world):
    lose_database(world)
    shutil.rmtree(default_folder(world), ignore_errors=True)


def lose_everything(world):
    lose_database(world)
    shutil.rmtree(world.root)
    world.root.mkdir()


def default_folder(world):
    return world.db.with_name("store.db.backup")


def without_folder(world):
    """Turn the backup folder off, which the database remembers, and delete it."""
    world.sync(backup_dir=False)
    shutil.rmtree(default_folder(world), ignore_errors=True)


def unpacked(folder):
    """What `zstd -d` gives for each copy, by its path."""
    copies = folder.rglob("*.zst")  # A daemon may rename any other file before it is read.
    return {path.relative_to(folder).as_posix(): zstd.decompress(path.read_bytes()) for path in copies}


def everything_in(folder):
    return b"".join([*unpacked(folder).values(), *contents(folder).values()])


def copy_of(folder, name, machine="*"):
    (path,) = folder.glob(f"{machine}@*/projects/{name}.zst")
    return path


def flip_a_bit(path, offset=20):
    data = bytearray(path.read_bytes())
    data[offset] ^= 1
    path.write_bytes(data)
