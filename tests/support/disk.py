"""A small real file system that a test can fill."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest


class Disk:
    def __init__(self, folder):
        self.folder, self._filler = folder, folder / "filler"

    def fill(self, leaving):
        """Use up the free space, except for `leaving` bytes."""
        with self._filler.open("ab") as filler:
            if (spare := shutil.disk_usage(self.folder).free - leaving) > 0:
                os.posix_fallocate(filler.fileno(), filler.tell(), spare)

    def free(self):
        self._filler.unlink()


@contextmanager
def small_disk(folder, size):
    if sys.platform != "linux":
        pytest.skip("needs Linux, to mount a tmpfs")
    folder.mkdir()
    mount = subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], capture_output=True)
    if mount.returncode:
        pytest.skip("needs the right to mount a tmpfs: on Linux, run pytest under `unshare -rm`")
    try:
        yield Disk(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
