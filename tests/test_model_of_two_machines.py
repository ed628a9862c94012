"""Two machines that share a backup folder, against a model. Commands are killed, and databases are lost.

Each line that has reached the folder ends up on both machines, once, unless its session is forgotten. The folder is
either one that both use, or two that a sync tool keeps in step, file by file.
"""

import itertools
import random
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tailer.store.backup_folder.errands import Errands
from tailer.store.writer import Writer
from tests.support.machines import Machine, everything_in, lose_database
from tests.support.records import assistant, jsonl, text, tokens
from tests.support.world import contents
from tests.test_model import same_examples_in_every_run  # noqa: F401

pytestmark = pytest.mark.slow

MACHINE = st.sampled_from([0, 1])
SESSIONS = [f"{number:08}-0000-4000-8000-000000000000" for number in range(3)]
SESSION = st.sampled_from(SESSIONS)
KEYS = ["made-up-key-number-0", "made-up-key-number-1"]
STEPS = st.none() | st.integers(0, 20)  # Before a kill.


class Killed(BaseException):
    pass


class TwoMachines(RuleBasedStateMachine):
    @initialize(is_one_folder=st.booleans())
    def start(self, is_one_folder):
        self.folder = Path(tempfile.mkdtemp())
        self.shared = [self.folder / "one", self.folder / ("one" if is_one_folder else "two")]
        for folder in self.shared:
            folder.mkdir(exist_ok=True)
        self.machines = [Machine(self.folder / name, self.shared[each]) for each, name in enumerate(["desk", "laptop"])]
        for machine in self.machines:
            machine.sync()
        self.numbers, self.carried = itertools.count(1), {}
        self.on_disk = [{}, {}]  # The numbers of each session's lines.
        self.kept, self.forgotten, self.redacted = set(), set(), set()

    def teardown(self):
        try:
            self.settle()
        finally:
            shutil.rmtree(self.folder)

    def write(self, machine, session, numbers):
        self.on_disk[machine][session] = numbers
        records = (assistant(str(n), text(KEYS[n % 2]), usage=tokens(1, n), sessionId=session) for n in numbers)
        self.machines[machine].write(f"-here/{session}.jsonl", jsonl(*records))

    def run(self, machine, steps, *arguments, **options):
        """Return whether the command has come to its end. Each transaction and each use of the folder is a step."""
        count = itertools.count()

        def killing(method):
            def step(*arguments):
                if next(count) == steps:
                    raise Killed
                return method(*arguments)

            return step

        with pytest.MonkeyPatch.context() as patch, suppress(Killed):
            patch.setattr(Writer, "transaction", killing(Writer.transaction))
            patch.setattr(Errands, "run", killing(Errands.run))
            self.machines[machine].cli(*arguments, **options)
            return True
        return False

    @rule(machine=MACHINE, session=SESSION, keep=st.none() | st.integers(0, 2))
    def work(self, machine, session, keep):
        """Append a line, perhaps after cutting the file short."""
        self.write(machine, session, [*self.on_disk[machine].get(session, [])[:keep], next(self.numbers)])
        self.sync(machine, None)

    @rule(machine=MACHINE, session=SESSION, steps=st.integers(0, 20))
    def work_and_get_killed(self, machine, session, steps):
        self.write(machine, session, [*self.on_disk[machine].get(session, []), next(self.numbers)])
        self.sync(machine, steps)

    @rule(machine=MACHINE, session=SESSION)
    def resume_what_the_other_has(self, machine, session):
        self.sync(machine, None)
        self.write(machine, session, [*self.on_disk[1 - machine].get(session, []), next(self.numbers)])
        self.sync(machine, None)

    @rule(machine=MACHINE, session=SESSION)
    def clean_up(self, machine, session):
        self.sync(machine, None)
        if self.on_disk[machine].pop(session, None):
            (self.machines[machine].root / f"-here/{session}.jsonl").unlink()

    @rule(machine=MACHINE, steps=STEPS)
    def sync(self, machine, steps):
        if self.run(machine, steps, "sync"):
            self.kept |= {(session, n) for session, numbers in self.on_disk[machine].items() for n in numbers}

    @rule(machine=MACHINE, steps=STEPS)
    def lose_the_database(self, machine, steps):
        self.sync(machine, None)
        lose_database(self.machines[machine])
        self.sync(machine, steps)

    @precondition(lambda self: len(self.forgotten) < 2)
    @rule(machine=MACHINE, session=SESSION, steps=STEPS)
    def forget(self, machine, session, steps):
        self.sync(machine, None)
        if session in self.machines[machine].column("SELECT session_id FROM sessions"):
            if self.run(machine, steps, "forget", session, "--yes"):
                assert not [path for path in contents(self.shared[machine]) if session in path]
            self.forgotten |= set(self.machines[machine].column("SELECT identifier FROM forgotten"))

    @rule(machine=MACHINE, key=st.sampled_from(KEYS), steps=STEPS)
    def redact(self, machine, key, steps):
        self.sync(machine, None)
        count = "SELECT count(*) FROM redactions"
        before = self.machines[machine].value(count)
        if self.run(machine, steps, "redact", "--yes", input=key):
            assert key.encode() not in everything_in(self.shared[machine])
        if self.machines[machine].value(count) > before:
            self.redacted.add(key)

    @rule(share=st.floats(0, 1), order=st.randoms(use_true_random=False))
    def carry_some_files(self, share, order):
        """If both sides have changed a file, the first one wins, and the other's is kept as a conflict file."""
        first, second = map(contents, self.shared)
        paths = sorted(path for path in first | second if first.get(path) != second.get(path))
        for path in order.sample(paths, round(share * len(paths))):
            ours, theirs, before = first.get(path), second.get(path), self.carried.get(path)
            winner = theirs if ours == before or (ours is None and theirs != before) else ours
            self.put_on_both(path, winner)
            if theirs not in (None, before, winner):
                stem, _, suffix = path.rpartition(".")
                self.put_on_both(f"{stem}.sync-conflict-{next(self.numbers)}.{suffix}", theirs)

    def put_on_both(self, path, data):
        self.carried[path] = data
        for target in (folder / path for folder in self.shared):
            if data is None:
                target.unlink(missing_ok=True)
            elif not target.exists() or target.read_bytes() != data:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(data)

    @rule()
    def settle(self):
        for _ in range(6):
            before = list(map(contents, self.shared))
            self.sync(0, None)
            self.sync(1, None)
            self.carry_some_files(1, random.Random(0))
            if list(map(contents, self.shared)) == before:
                break
        else:
            pytest.fail("the machines keep changing the folder")
        expected = sorted((session, n) for session, n in self.kept if session not in self.forgotten)
        for machine in self.machines:
            assert sorted(machine.rows("SELECT session_id, output_tokens FROM token_usage")) == expected
            assert machine.json("status")["backup"]["problems"] == []
            everything = machine.stored_bytes() + everything_in(machine.shared)
            assert not any(key.encode() in everything for key in self.redacted)
            assert not any(session in path for session in self.forgotten for path in contents(machine.shared))


TestTwoMachines = TwoMachines.TestCase
TestTwoMachines.settings = settings(max_examples=25, stateful_step_count=20)
