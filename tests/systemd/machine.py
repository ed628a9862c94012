"""An emulated Debian with a real systemd, which has no network and this checkout installed."""

import json
import select
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
PATIENCE = 600  # Seconds. Emulation is some twenty times as slow as the host.
HOME = "/home/ada"

_PATH = "PATH=/opt/tailer/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# With no login, so that only lingering can start her systemd.
_AS_ADA = ["setpriv", "--reuid=ada", "--regid=ada", "--init-groups", "env", "-i", _PATH, f"HOME={HOME}"]
_AS_ADA += ["LANG=C.UTF-8", "XDG_RUNTIME_DIR=/run/user/1000"]


class Machine:
    def __init__(self, folder):
        self._root, self._disk, self._console = folder / "root", folder / "disk.img", folder / "console.log"
        self._qemu = None

    def build(self, debian, files):
        """Make the disk from a Debian root in a tar file. `files` are folders to copy in, by their path there."""
        self._root.mkdir()
        subprocess.run(["tar", "--extract", "--numeric-owner", "--file", debian, "-C", self._root], check=True)
        for path, folder in {"opt/guest": Path(__file__).with_name("guest"), **files}.items():
            shutil.copytree(folder, self._root / path)
        wheels = ["wheel", "--quiet", "--wheel-dir", self._root / "opt/wheels", f"{REPOSITORY}[team]"]
        subprocess.run([sys.executable, "-m", "pip", *wheels], check=True)
        subprocess.run(["chroot", self._root, "env", "-i", _PATH, "sh", "/opt/guest/prepare.sh"], check=True)
        subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", self._root, self._disk, "4G"], check=True)

    def boot(self):
        (kernel,), (initrd,) = self._root.glob("boot/vmlinuz-*"), self._root.glob("boot/initrd.img-*")
        command = [
            *("qemu-system-x86_64", "-accel", "tcg", "-cpu", "max", "-m", "1500", "-nic", "none", "-display", "none"),
            *("-kernel", kernel, "-initrd", initrd, "-append", "root=/dev/vda console=ttyS0 quiet"),
            *("-drive", f"file={self._disk},format=raw,if=virtio"),
            *("-serial", f"file:{self._console}", "-serial", "stdio", "-monitor", "none"),
        ]
        self._qemu = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._answer() == "ready"

    def cut_power(self):
        """All that the guest's kernel has not yet written to the disk is lost."""
        if self._qemu:
            self._qemu.kill()
            self._qemu.communicate()
        self._qemu = None

    def attempt(self, script, *, as_root=False):
        """Run a shell script, and return its status, output and errors."""
        command = [*([] if as_root else _AS_ADA), "sh", "-ec", script]
        self._qemu.stdin.write(json.dumps(command).encode() + b"\n")
        self._qemu.stdin.flush()
        return self._answer()

    def run(self, script, *, as_root=False):
        status, output, errors = self.attempt(script, as_root=as_root)
        assert status == 0, f"{script}\n{output}{errors}"
        return output.strip()

    def write(self, path, text):
        self.run(f"mkdir -p $(dirname {path}); printf %s {shlex.quote(text)} >{path}")

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, self.run("journalctl --boot --lines=60", as_root=True)
            time.sleep(0.5)

    def _answer(self):
        assert select.select([self._qemu.stdout], [], [], PATIENCE)[0], self._console.read_text(errors="replace")
        return json.loads(self._qemu.stdout.readline())
