"""Check one developer's three machines against a model, through every fault that a push has to survive.

At any moment, each request counts once at most, and none that was pushed is lost unless its session was forgotten.
Once all three have pushed, the server has what they hold, and beyond that only what a replaced file once pushed.
"""

import random
from collections import Counter
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import pytest

from tailer.team import items, local, remote
from tests.support.records import FOLDER, assistant, cost_snapshot, jsonl, tokens, used
from tests.support.team import Machine, killed_at

STEPS = 70
SESSIONS = [f"5e551011-0000-4000-8000-00000000000{number}" for number in range(8)]
WEEK = 7 * 86_400
UNLOGGED = 7  # Output tokens, in each cost snapshot.
SNAPSHOT = 0  # The number of a cost snapshot's line, which ends its session.


class Line(NamedTuple):
    """A request is known by its input tokens. Its first line has 1 output token, and its last 2."""

    session: str
    number: int
    output: int


@dataclass(frozen=True)
class File:
    """What a client database holds."""

    lines: frozenset = frozenset()
    forgotten: frozenset = frozenset()
    price: int = 1


@dataclass
class Laptop:
    machine: Machine
    file: File = File()
    backup: tuple | None = None
    ever_sent: frozenset = frozenset()


class Model:
    def __init__(self, store, machines, chance, patch):
        self.store, self.chance, self.patch = store, chance, patch
        self.laptops = list(map(Laptop, machines))
        self.transcripts = {session: {} for session in SESSIONS}  # Each line, with its record.
        self.safe = set()  # The lines that the server must have.
        self.left_behind = set()  # The lines that it may have, though no machine does.
        self.server_backup = None
        self.numbers, self.now = count(2), 0
        for laptop in self.laptops:
            self.sync(laptop)

    def work(self, laptop):
        session = self.chance.choice(SESSIONS)
        lines = self.transcripts[session]
        if Line(session, SNAPSHOT, UNLOGGED) not in lines:
            for _ in range(self.chance.randint(1, 5)):
                self.now += self.chance.choice([1, 1, 1, 1, 2000, WEEK])
                number = next(self.numbers)
                for output in 1, 2:
                    fields = {"id": f"msg-{number}", "t": self.now, "usage": tokens(number, output)}
                    lines[Line(session, number, output)] = assistant(f"{number}.{output}", sessionId=session, **fields)
            if self.chance.random() < 0.4:
                spent = used(sum(line.number for line in lines) // 2, len(lines) + UNLOGGED)
                lines[Line(session, SNAPSHOT, UNLOGGED)] = cost_snapshot(spent, started=self.now, sessionId=session)
        self.receive(laptop, session, len(lines))

    def mirror(self, laptop):
        """Copy the transcripts. A copy may end anywhere, even between the two lines of a request."""
        for session, lines in self.transcripts.items():
            self.receive(laptop, session, self.chance.choice([len(lines), self.chance.randint(0, len(lines))]))

    def receive(self, laptop, session, length):
        lines = dict(list(self.transcripts[session].items())[:length])
        if session not in laptop.file.forgotten and not laptop.file.lines.issuperset(lines):
            laptop.machine.write(f"{FOLDER}/{session}.jsonl", jsonl(*lines.values()))
            laptop.file = replace(laptop.file, lines=laptop.file.lines.union(lines))
            self.sync(laptop)

    def sync(self, laptop):
        rates = f"input={laptop.file.price}e6\noutput=0\ncache_write_5m=0\ncache_write_1h=0\ncache_read=0"
        laptop.machine.configure(before=f"[[prices]]\nmodel='claude-opus-4-7'\n{rates}")
        laptop.machine.sync()

    def reprice(self, laptop):
        laptop.file = replace(laptop.file, price=next(self.numbers))
        self.sync(laptop)
        self.push(laptop)
        for *line, cost in self.store.rows(
            "SELECT session_id, input_tokens, output_tokens, cost_usd FROM team.token_usage"
        ):
            if (line := Line(*line)) in laptop.file.lines:
                assert cost == line.number * laptop.file.price

    def rebuild(self, laptop):
        laptop.machine.cli("rebuild")

    def forget(self, laptop):
        if lines := laptop.file.lines:
            session = self.chance.choice(sorted({line.session for line in lines}))
            laptop.machine.cli("forget", session, "--yes")
            left = frozenset(line for line in lines if line.session != session)
            laptop.file = replace(laptop.file, lines=left, forgotten=laptop.file.forgotten | {session})

    def back_up(self, laptop):
        laptop.backup = laptop.machine.backup(), laptop.file

    def restore(self, laptop):
        """Restore a backup. It may be another machine's, which makes a clone."""
        if backup := self.chance.choice([laptop, laptop, *self.laptops]).backup:
            data, laptop.file = backup
            laptop.machine.go_back_to(data)
            self.left_behind |= laptop.ever_sent
            self.push(laptop)

    def back_up_the_server(self, _):
        self.server_backup = self.store.dump(), set(self.safe)

    def restore_the_server(self, _):
        if self.server_backup:
            dump, safe = self.server_backup
            self.store.restore(dump)
            self.safe = set(safe)

    def push(self, laptop):
        self.begin_push(laptop)
        laptop.machine.push()
        self.safe |= laptop.file.lines

    def die_in_a_push(self, laptop):
        """Die before or after saving the token or making a call. Dying after a call loses its reply."""
        module, name = self.chance.choice([(remote, "send"), (remote, "send"), (local, "save")])
        self.begin_push(laptop)
        with killed_at(self.patch, module, name, call=self.chance.randint(1, 2), after=self.chance.random() < 0.7):
            laptop.machine.push()

    def begin_push(self, laptop):
        laptop.ever_sent |= laptop.file.lines
        self.safe = {line for line in self.safe if line.session not in laptop.file.forgotten}

    def converge(self, _=None):
        for laptop in self.laptops * 2:  # A clone that forgets takes rows from its original, which then returns them.
            self.push(laptop)
        assert all("Nothing new" in laptop.machine.push().stdout for laptop in self.laptops)
        held = set().union(*(laptop.file.lines for laptop in self.laptops))
        self.safe |= held
        assert self.check() <= held | self.left_behind

    def check(self):
        with self.store.connect("lead") as reader:
            requests = reader.execute(
                "SELECT session_id, input_tokens, output_tokens, cost_usd FROM team.token_usage"
            ).fetchall()
            unlogged = reader.execute(
                f"SELECT session_id, {SNAPSHOT}, output_tokens FROM team.unlogged_usage"
            ).fetchall()
            sums = reader.execute(
                "SELECT requests, output_tokens, cost_usd, unlogged_tokens FROM team.daily_sums"
            ).fetchall()
            days = reader.execute("SELECT requests, output_tokens, cost_usd FROM team.daily_usage").fetchall()
        counted = [Line(*row[:3]) for row in requests + unlogged]
        assert set(Counter((line.session, line.number) for line in counted).values()) <= {1}
        outputs = {(line.session, line.number): line.output for line in counted}
        assert [line for line in self.safe if outputs.get((line.session, line.number), 0) < line.output] == []
        expected = [
            len(requests),
            sum(row[2] for row in requests),
            sum(row[3] for row in requests),
            UNLOGGED * len(unlogged),
        ]
        assert [sum(row[column] or 0 for row in sums) for column in range(4)] == expected
        assert [sum(row[column] or 0 for row in days) for column in range(3)] == expected[:3]
        return set(counted)


WEIGHTS = {
    Model.work: 6,
    Model.push: 5,
    Model.die_in_a_push: 4,
    Model.mirror: 2,
    Model.back_up: 3,
    Model.restore: 1.5,
    **dict.fromkeys([Model.reprice, Model.rebuild, Model.forget, Model.converge], 1),
    **dict.fromkeys([Model.back_up_the_server, Model.restore_the_server], 1),
}


@pytest.mark.parametrize("seed", range(6))
def test_each_request_counts_once_through_any_faults(store, machine, monkeypatch, seed):
    monkeypatch.setattr(items, "ENOUGH_ITEMS", 1)  # So that a push takes several calls.
    chance = random.Random(seed)
    model = Model(store, map(machine, ["desk", "laptop", "server"]), chance, monkeypatch)
    for step in chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=STEPS):
        step(model, chance.choice(model.laptops))
        model.check()
    model.converge()
    assert len(model.safe) > 20
