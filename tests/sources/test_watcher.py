import subprocess
import sys

import pytest

from tests.support.records import AGENT, MAIN
from tests.support.world import obey_permissions

REPORT = """
import asyncio, sys
from tailer.sources.watcher import Watcher

async def main():
    watcher = Watcher(
        lambda paths: print(*paths, sep="\\n"), lambda: print("failing" if watcher.failing else "gap"), lambda: None
    )
    await watcher.ensure_watching([sys.argv[1]], set())
    await asyncio.sleep(30)
    await watcher.close()

asyncio.run(main())
"""


@pytest.mark.slow
@pytest.mark.posix("file modes")
def test_one_unreadable_folder_does_not_turn_the_watcher_off(world):
    world.write(MAIN, b"")
    (world.root / "-closed").mkdir(0)
    command = [sys.executable, "-u", "-c", REPORT, world.root]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=obey_permissions) as process:
        said = map(str.strip, process.stdout)
        try:
            assert [next(said), next(said)] == ["gap", "gap"]  # One as the watch is requested, and one as it starts.
            world.append(MAIN, b"x")
            assert str(world.root / MAIN) in said
            deep = world.folder / "elsewhere" / "subagents"
            deep.mkdir(parents=True)
            deep.parent.rename((world.root / AGENT).parent.parent)
            assert "gap" in said  # The watch restarted for the new folders.
            world.write(AGENT, b"x")
            assert str(world.root / AGENT) in said
        finally:
            process.kill()
            (world.root / "-closed").chmod(0o700)
