"""Two homes that Syncthing keeps in step: work on one, resume on the other, and lose one."""

import shutil
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest

from tests.client.claude import PATIENCE, Claude
from tests.client.test_resume import goes_on, sown_in
from tests.support.machines import Machine
from tests.support.world import contents

pytestmark = pytest.mark.skipif(not shutil.which("syncthing"), reason="needs syncthing")

_DEVICE = '<device id="{id}"><address>tcp://127.0.0.1:{port}</address></device>'
_CONFIG = """<configuration version="36">
    <folder id="tailer" path="{folder}" rescanIntervalS="1" fsWatcherEnabled="false">{devices}</folder>
    {devices}
    <gui enabled="false"/>
    <options>
        <listenAddress>tcp://127.0.0.1:{port}</listenAddress>
        <globalAnnounceEnabled>false</globalAnnounceEnabled>
        <localAnnounceEnabled>false</localAnnounceEnabled>
        <relaysEnabled>false</relaysEnabled>
        <natEnabled>false</natEnabled>
        <crashReportingEnabled>false</crashReportingEnabled>
        <urAccepted>-1</urAccepted>
        <reconnectionIntervalS>5</reconnectionIntervalS>
    </options>
</configuration>"""


@pytest.fixture
def scripts():
    return {"sow": [], "water": []}


def new_machine(folder, program, api):
    machine = Machine(folder, folder / "Sync")
    machine.shared.mkdir()
    claude = Claude(program, machine.folder / "home", machine.folder / "home/garden", api)
    machine.root = claude.root
    machine.root.mkdir(parents=True)
    return machine, claude


def syncthing(machine):
    return ["env", "-i", f"HOME={machine.folder}", shutil.which("syncthing"), "serve", f"--home={machine.folder}/st"]


@contextmanager
def in_step(*machines):
    """Run Syncthing for each machine. The block begins once their folders are equal."""
    ports, devices = range(22001, 22001 + len(machines)), ""
    for machine, port in zip(machines, ports, strict=True):
        command = syncthing(machine)
        subprocess.run([*command[:-2], "generate", command[-1], "--no-default-folder"], check=True, capture_output=True)
        device_id = subprocess.check_output([*command, "--device-id"], text=True).strip()
        devices += _DEVICE.format(id=device_id, port=port)
    with ExitStack() as stack:
        for machine, port in zip(machines, ports, strict=True):
            (machine.folder / "st/config.xml").write_text(
                _CONFIG.format(folder=machine.shared, devices=devices, port=port)
            )
            process = stack.enter_context(subprocess.Popen([*syncthing(machine), "--no-browser", "--no-restart"]))
            stack.callback(process.terminate)
        wait_until_equal(*machines)
        yield


def wait_until_equal(one, other):
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(FileNotFoundError):
            if contents(one.shared) == contents(other.shared):
                return
        time.sleep(0.1)
    pytest.fail("Syncthing did not carry the folder")


def test_work_on_one_resume_on_the_other_and_lose_one(tmp_path, api, claude):
    desk, at_desk = new_machine(tmp_path / "desk", claude.program, api)
    laptop, at_laptop = new_machine(tmp_path / "laptop", claude.program, api)
    session = sown_in(desk, at_desk)
    with in_step(desk, laptop):
        laptop.sync()
        assert laptop.rows("SELECT session_id, source FROM sessions") == [(session, "desk")]
        goes_on(laptop, at_laptop, session, "--in", at_laptop.project)
        at_laptop.ask("Only on the laptop")
        laptop.sync()
        wait_until_equal(desk, laptop)
    expected, usage = laptop.restored("--all"), laptop.json("usage")
    desk.sync()
    assert desk.json("usage") == usage

    shutil.rmtree(laptop.folder)
    new, _ = new_machine(tmp_path / "new", claude.program, api)
    with in_step(desk, new):
        assert "the config of laptop is in" in new.sync().stderr
    assert sorted(new.restored("--all").values()) == sorted(expected.values())
    assert new.json("usage") == usage
