"""Random mistreatment of files, against a model: what any sync has seen whole is stored, once."""

import json
import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from tailer.ingest.ingester import open_ingester
from tailer.store import archive
from tests.records import SESSION, assistant, jsonl, tokens
from tests.world import World

NAMES = st.sampled_from([f"{folder}/{SESSION}.jsonl" for folder in ("-here", "-there")])
SHARE = st.floats(0, 1)


class Files(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World(Path(tempfile.mkdtemp()))
        self.disk, self.archived, self.stored = {}, {}, set()
        self.unwritten = {}  # The rest of a partly written line.
        self.count = 0
        self.start()

    def start(self):
        self.process = open_ingester(self.world.settings(), "run")
        self.ingester = self.process.__enter__()
        self.ingester.prepare()
        self.ingester.writer.commit()

    def teardown(self):
        self.catch_up()
        self.process.__exit__(None, None, None)
        before = self.world.answers()
        self.world.rebuild()
        assert self.world.answers() == before
        self.world.cli("verify")
        shutil.rmtree(self.world.folder)

    def line(self):
        self.count += 1
        return jsonl(assistant(str(self.count), "x" * (self.count % 3 * 1500), usage=tokens(1, self.count)))

    def put(self, name, data):
        self.disk[name] = data
        self.unwritten.pop(name, None)
        self.world.write(name, data)

    @rule(name=NAMES)
    def append(self, name):
        self.put(name, self.disk.get(name, b"") + self.unwritten.get(name, b"") + self.line())

    @rule(name=NAMES, share=SHARE)
    def write_partly(self, name, share):
        line = self.unwritten.get(name) or self.line()
        cut = int(share * len(line))
        self.put(name, self.disk.get(name, b"") + line[:cut])
        self.unwritten[name] = line[cut:]

    @rule(name=NAMES, share=SHARE)
    def remove_a_line(self, name, share):
        lines = self.disk.get(name, b"").splitlines(keepends=True)
        index = int(share * len(lines))
        self.put(name, b"".join(lines[:index] + lines[index + 1 :]))

    @rule(name=NAMES, share=SHARE)
    def truncate(self, name, share):
        data = self.disk.get(name, b"")
        self.put(name, data[: int(share * len(data))])

    @rule(name=NAMES)
    def replace(self, name):
        self.delete(name)
        self.append(name)

    @rule(name=NAMES, target_name=NAMES)
    def move(self, name, target_name):
        if (data := self.disk.get(name)) is not None:
            self.delete(name)
            self.put(target_name, data)

    @rule(name=NAMES)
    def delete(self, name):
        self.disk.pop(name, None)
        self.unwritten.pop(name, None)
        (self.world.root / name).unlink(missing_ok=True)

    @rule()
    def restart(self):
        self.ingester.discovery.sweep()  # Its transaction dies with the process.
        self.process.__exit__(None, None, None)
        self.start()
        self.catch_up()

    @rule()
    def catch_up(self):
        self.ingester.discovery.sweep()
        self.ingester.discovery.notice(str(self.world.root / name) for name in self.disk)
        while self.ingester.backlog:
            self.ingester.step()
        self.ingester.writer.commit()
        self.archived |= self.disk
        for data in self.disk.values():
            self.stored |= set(whole_records(data))

        assert self.world.uuids() == sorted(self.stored)
        assert self.world.value("SELECT total(output_tokens) FROM token_usage") == sum(map(int, self.stored))
        db = self.ingester.writer.db
        files = db.execute("SELECT name, version_id, missing_since FROM catalog").fetchall()
        assert {name.decode(): b"".join(archive.content(db, version)) for name, version, _ in files} == self.archived
        assert {name.decode() for name, _, missing in files if not missing} == set(self.disk)


def whole_records(data):
    """Every record here begins the same way, so the model needs no cleverness to find them."""
    opening = '{"parentUuid"'
    for rest in data.decode().split(opening)[1:]:
        try:
            yield json.JSONDecoder().raw_decode(opening + rest)[0]["uuid"]
        except ValueError:
            continue


TestFiles = Files.TestCase
TestFiles.settings = settings(max_examples=60, stateful_step_count=30)
