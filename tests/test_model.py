"""Random mistreatment of files and of the database, against a model.

What any sync or import has seen whole is stored, once, under an id that stays, until its session is erased.
Commands also run while files are still unread.
"""

import importlib
import itertools
import json
import os
import pkgutil
import shutil
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

import tailer
from tailer.derive import parser_settings, reparse
from tailer.store.archive import chunks
from tests.support.beside import CHECKPOINT, PLAN, SLUG, TASK
from tests.support.records import OTHER, SESSION, answer, assistant, jsonl, tokens, use, user
from tests.support.world import World, catch_up

pytestmark = pytest.mark.slow

MAIN, MOVED, FORK = f"-here/{SESSION}.jsonl", f"-there/{SESSION}.jsonl", f"-here/{OTHER}.jsonl"
NAMES = st.sampled_from([MAIN, MOVED, FORK])
BESIDE = st.sampled_from([CHECKPOINT, TASK, PLAN, CHECKPOINT.replace(SESSION, OTHER)])
SHARE = st.floats(0, 1)
KEYS = ["made-up-key-number-0", "made-up-key-number-1"]
THIRD = "7a170000-0000-4000-8000-00000000000c"  # A session that only the laptop has.
BESIDE_ON_LAPTOP = [TASK.replace(SESSION, THIRD), CHECKPOINT.replace(SESSION, THIRD), "../plans/laptop.md"]
STATES = [b"sow\n", b"sow\nweed\n", KEYS[0].encode()]
TRANSCRIPTS_HERE = """
    SELECT CAST(name AS TEXT), generation_id, missing_since FROM catalog
    WHERE kind = 'transcript' AND path NOT LIKE 'imported:%'
"""
BESIDE_HERE = """
    SELECT CAST(name AS TEXT), generation_id FROM catalog WHERE kind != 'transcript' AND path NOT LIKE 'imported:%'
"""
GENERATIONS_OF_SESSION = "SELECT g.id FROM generations AS g JOIN catalog AS f ON f.id = file_id WHERE session_id = ?"
PLAN_OWNER = "SELECT session_id FROM catalog WHERE kind = 'plan' AND path NOT LIKE 'imported:%'"


@pytest.fixture(autouse=True)
def same_examples_in_every_run():
    """Hypothesis also draws the constants of our loaded modules, which would depend on the tests that ran before."""
    for module in pkgutil.walk_packages(tailer.__path__, "tailer."):
        if module.name not in ("tailer.system.posix", "tailer.system.windows"):  # Each loads only on its own system.
            importlib.import_module(module.name)


class Files(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.world = World(Path(tempfile.mkdtemp()))
        self.laptop = World(self.world.folder / "laptop")
        self.on_laptop, self.seen_on_laptop, self.imported = {}, set(), {}
        self.beside, self.beside_archived = {}, {}
        self.plan_owner = None
        self.patch = pytest.MonkeyPatch()
        self.patch.setattr(reparse, "BATCH_BYTES", 1500)  # So that a file is derived again in several batches.
        self.disk, self.archived = {}, {}
        self.unwritten = {}  # The rest of a partly written line.
        self.seen = set()  # Whole records: the session of their file, their own session, and their uuid.
        self.versions, self.versions_on_laptop = set(), set()  # The name and the bytes of each file that was read.
        self.forgotten = set()
        self.pruned = {}  # Each session's files as they were then, by name and time.
        self.times, self.times_read = {}, {}  # Of the files on disk. Each write gives another.
        self.ids, self.used_ids = {}, set()
        self.count, self.clock = 0, itertools.count(1)
        self.redacted, self.tool_text_days = set(), None
        self.process = ExitStack()
        self.start()

    def start(self):
        self.ingester = self.process.enter_context(self.world.ingesting(tool_text_days=self.tool_text_days))

    @contextmanager
    def stopped(self):
        self.process.close()
        yield
        self.start()

    def teardown(self):
        try:
            self.catch_up()
            self.process.close()
            self.world.cli("verify")
        finally:
            self.process.close()
            self.patch.undo()
            shutil.rmtree(self.world.folder)

    def line(self, name):
        """Requests, among them calls of one id; their results; and prompts that rewind each other."""
        self.count += 1
        n, fields = self.count, {"sessionId": session_of(name), "t": self.count % 7, "slug": SLUG}
        if n % 4 == 0:
            return jsonl(user(f"prompt {n}", parent=f"{n // 8}", **fields))
        if n % 4 == 3:
            return jsonl(answer(f"result {n}", "c", parent=f"prompt {n - 3}", **fields))
        return jsonl(assistant(str(n), use("c", text=KEYS[n % 2] * (n % 3 * 75 + 1)), usage=tokens(1, n), **fields))

    def put(self, name, data):
        self.disk[name] = data
        self.unwritten.pop(name, None)
        self.times[name] = self.write_long_ago(self.world, name, data)

    def write_long_ago(self, world, name, data):
        """Return the file's time. It is old, since a session without lines is as old as its files."""
        time = next(self.clock)
        os.utime(world.write(name, data), (0, time))
        return time

    @rule(name=NAMES)
    def append(self, name):
        self.put(name, self.disk.get(name, b"") + self.unwritten.get(name, b"") + self.line(name))

    @rule(name=NAMES, share=SHARE)
    def write_partly(self, name, share):
        line = self.unwritten.get(name) or self.line(name)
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

    @rule(renamed=st.booleans())
    def fork(self, renamed):
        """A fork's copies carry its own session id, and those of a resumed session the old one."""
        data = self.disk.get(MAIN, b"")
        self.put(FORK, data.replace(SESSION.encode(), OTHER.encode()) if renamed else data)

    @rule(name=NAMES)
    def delete(self, name):
        self.disk.pop(name, None)
        self.unwritten.pop(name, None)
        (self.world.root / name).unlink(missing_ok=True)

    @rule(name=BESIDE, key=st.sampled_from(KEYS), times=st.integers(1, 500))
    def write_beside(self, name, key, times):
        self.count += 1
        self.beside[name] = f"{self.count} {key * times}".encode()
        self.write_long_ago(self.world, name, self.beside[name])

    @rule(name=BESIDE)
    def delete_beside(self, name):
        if self.beside.pop(name, None):
            (self.world.root / name).unlink()

    @rule(name=NAMES, is_mirrored=st.booleans(), lines=st.integers(0, 3), is_imported=st.booleans())
    def work_on_the_laptop(self, name, is_mirrored, lines, is_imported):
        data = (self.disk if is_mirrored else self.on_laptop).get(name, b"")
        self.on_laptop[name] = data + b"".join(self.line(name) for _ in range(lines))
        self.write_long_ago(self.laptop, name, self.on_laptop[name])
        self.laptop.cli("sync", "--recheck")
        self.seen_on_laptop |= records_seen(name, self.on_laptop[name])
        self.versions_on_laptop.add((name, self.on_laptop[name]))
        if is_imported:
            self.import_the_laptop()

    @rule(name=NAMES, is_laptop_first=st.booleans(), is_joined=st.booleans())
    def diverge(self, name, is_laptop_first, is_joined):
        """Each machine gets another prompt at the same place. Afterwards one file may get both."""
        start, self.count = self.disk.get(name, b""), self.count + 1
        fields = {"parent": f"place {self.count}", "sessionId": session_of(name), "slug": SLUG}
        ours, theirs = (jsonl(user(f"{side} {self.count}", **fields)) for side in ("ours", "theirs"))
        self.on_laptop[name] = start + theirs
        self.work_on_the_laptop(name, is_mirrored=False, lines=0, is_imported=is_laptop_first)
        self.put(name, start + ours)
        self.read_the_files()
        self.import_the_laptop()
        if is_joined:
            self.put(name, start + ours + theirs)
        self.catch_up()

    @rule(name=st.sampled_from(BESIDE_ON_LAPTOP), states=st.lists(st.sampled_from(STATES), min_size=1, max_size=3))
    def write_beside_on_the_laptop(self, name, states):
        self.laptop.write(f"-here/{THIRD}.jsonl", jsonl({"type": "mode", "sessionId": THIRD, "slug": "laptop"}))
        for state in states:
            self.count += 1
            self.write_long_ago(self.laptop, name, state)
            self.laptop.cli("sync", "--recheck")
        self.import_the_laptop()
        target = self.world.folder / f"back-{self.count}"
        self.world.cli("restore", THIRD, "--claude-dir", target)
        path, last = target / "projects" / name, self.masked(states[-1])
        if "file-history" not in name:
            assert path.read_bytes() == last
        elif last == states[-1]:
            assert path.read_bytes().startswith(last)
        else:
            assert not path.exists()

    def import_the_laptop(self):
        with self.stopped():
            self.world.cli("import", self.laptop.db)
            assert self.world.cli("import", self.laptop.db).stdout.startswith("Imported 0 B")
        self.seen |= {record for record in self.seen_on_laptop if record[0] not in self.forgotten}
        self.versions |= {each for each in self.versions_on_laptop if session_of(each[0]) not in self.forgotten}
        self.imported |= {name: data for name, data in self.on_laptop.items() if session_of(name) not in self.forgotten}
        for name in self.on_laptop:
            self.pruned.pop(session_of(name), None)
        self.read_the_files()

    @rule()
    def restart(self):
        with self.stopped():
            pass
        self.read_the_files()

    @rule(batches=st.integers(0, 3))
    def upgrade_the_parser(self, batches):
        """And leave the upgrade unfinished, for whatever comes next to meet."""
        with self.stopped():
            self.patch.setattr(parser_settings, "PARSER_VERSION", parser_settings.PARSER_VERSION + 1)
        self.read_the_files()
        for _ in range(batches):
            self.ingester.step()
            self.check()
        self.read_the_files()  # A step may have queued a plan.

    @precondition(lambda self: len(self.redacted) < len(KEYS))
    @rule(key=st.sampled_from(KEYS))
    def redact(self, key):
        with self.stopped():
            self.world.cli("redact", "--yes", input=key)
        self.redacted.add(key)
        self.read_the_files()

    @rule(days=st.sampled_from([None, 1]))
    def set_tool_text_days(self, days):
        with self.stopped():
            self.tool_text_days = days
        self.read_the_files()

    @rule()
    def rebuild(self):
        self.catch_up()
        with self.stopped():
            before = self.world.answers()
            self.world.rebuild(tool_text_days=self.tool_text_days)
            assert self.world.answers() == before
        self.read_the_files()

    @precondition(lambda self: self.archived and not self.forgotten)
    @rule(data=st.data(), is_caught_up=st.booleans())
    def forget(self, data, is_caught_up):
        session = session_of(data.draw(st.sampled_from(sorted(self.archived))))
        if is_caught_up:
            self.catch_up()
        ours = self.records_of(session)
        with self.stopped():
            paths = self.world.rows("SELECT session_id, uuid, path FROM nodes")
            attempt = self.world.cli("forget", session, "--yes", status=None)
            only_copies = self.only_copies_in_files_of(session)
            if "would lose lines" in attempt.stderr:
                assert only_copies
            elif attempt.exit_code:
                assert "holds copies" in attempt.stderr
                assert {session_of(name) for name in self.disk | self.archived | self.imported} != {session}
                self.world.cli("forget", session, "--keep-copies", "--yes")
            else:  # No other file has its records, whether that is read or not.
                others = {uuid for owner, _, uuid in self.seen | self.unread_records() if owner != session}
                assert ours.isdisjoint(others)
            if "would lose lines" not in attempt.stderr:
                assert not only_copies
                self.forgotten.add(session)
                self.note_erased({session}, paths)
        self.read_the_files()

    @precondition(lambda self: self.archived)
    @rule(is_caught_up=st.booleans())
    def prune(self, is_caught_up):
        """Every line here is old. So all goes, unless something is unread."""
        if is_caught_up:
            self.catch_up()
        unread = {session_of(name) for name in self.to_read() if self.times[name] != self.times_read.get(name)}
        with self.stopped():
            paths = self.world.rows("SELECT session_id, uuid, path FROM nodes")
            before = set(self.world.column("SELECT session_id FROM files"))
            with_rows = set(self.world.column("SELECT session_id FROM sessions"))  # Maybe from another's file.
            status = self.world.cli("forget", "--older-than", 30, "--yes", status=None).exit_code
            erased = before - set(self.world.column("SELECT session_id FROM files"))
            assert erased.isdisjoint(unread)
            assert status == (not unread.isdisjoint(before | with_rows))
            assert unread or self.world.rows("SELECT * FROM nodes WHERE uuid IS NOT NULL") == []
            for session in erased:
                self.pruned[session] = set(self.times_read.items())
            self.note_erased(erased, paths)
        self.read_the_files()

    @precondition(lambda self: self.forgotten or self.pruned)
    @rule()
    def undo(self):
        with self.stopped():
            self.world.cli("forget", "--undo", "--yes")
        self.forgotten, self.pruned = set(), {}
        catch_up(self.ingester)
        self.read_the_files()

    def records_of(self, session):
        return {uuid for _, own_session, uuid in self.seen if own_session == session}

    def only_copies_in_files_of(self, session):
        """The records of other sessions that no other file has. Those of a pruned session do not count."""
        elsewhere = {(own_session, uuid) for owner, own_session, uuid in self.seen if owner != session}
        here = {(own_session, uuid) for owner, own_session, uuid in self.seen if owner == session}
        return {record for record in here - elsewhere if record[0] not in {session, *self.pruned}}

    def unread_records(self):
        """Those that were appended, or are in a new file."""
        appended = {
            name: data for name, data in self.to_read().items() if data.startswith(self.archived.get(name, b""))
        }
        return {record for name, data in appended.items() for record in records_seen(name, data)}

    def note_erased(self, sessions, paths_of_nodes):
        # A node whose first copy is in a file that goes is found again elsewhere, as a new node.
        for session, uuid, path in paths_of_nodes:
            if session_of(path) in sessions or session in self.forgotten:
                self.ids.pop((session, uuid), None)
        self.seen = {record for record in self.seen if record[0] not in sessions}
        self.versions = {(name, data) for name, data in self.versions if session_of(name) not in sessions}
        self.archived = {name: data for name, data in self.archived.items() if session_of(name) not in sessions}
        self.imported = {name: data for name, data in self.imported.items() if session_of(name) not in sessions}
        self.times_read = {name: time for name, time in self.times_read.items() if session_of(name) not in sessions}
        had_plan, self.plan_owner = self.plan_owner, next(iter(self.world.column(PLAN_OWNER)), None)
        is_plan_needed = any(session not in self.forgotten for _, session, _ in self.seen)
        assert self.plan_owner not in sessions and (self.plan_owner or not (had_plan and is_plan_needed))
        gone = {None, *sessions}
        self.beside_archived = {
            name: data for name, data in self.beside_archived.items() if self.owner_of(name) not in gone
        }

    def to_read(self):
        """The files on disk, without those that stay out. A change to any file lets a pruned session in again."""
        resumed = {
            session_of(name)
            for name in self.disk
            if (name, self.times[name]) not in self.pruned.get(session_of(name), ())
        }
        kept_out = self.forgotten | (self.pruned.keys() - resumed)
        return {name: data for name, data in self.disk.items() if session_of(name) not in kept_out}

    @rule()
    def catch_up(self):
        self.read_the_files()
        catch_up(self.ingester)
        self.check()
        self.check_beside()
        self.check_rewinds()
        self.check_restored_versions()
        inputs = self.world.column("SELECT input FROM tool_calls")
        assert {text is None for text in inputs} <= {self.tool_text_days is not None}
        assert not any(key in text for text in filter(None, inputs) for key in self.redacted)

    def read_the_files(self):
        self.ingester.rescan()
        self.ingester.discovery.notice(str(self.world.root / name) for name in self.disk)
        while self.ingester._backlog:
            self.ingester.step()
        for name, data in self.to_read().items():
            self.pruned.pop(session_of(name), None)
            self.archived[name], self.times_read[name] = data, self.times[name]
            self.seen |= records_seen(name, data)
            self.versions.add((name, data))
        self.check()
        self.note_what_is_read_beside()

    def note_what_is_read_beside(self):
        """A file is read once its session is known. When a plan is read also depends on how far an upgrade is."""
        sessions = {session_of(name) for name in self.archived | self.imported} - self.forgotten
        self.plan_owner = self.plan_owner or next(iter(self.world.column(PLAN_OWNER)), None)
        for name, data in self.beside.items():
            if self.owner_of(name) in sessions:
                self.beside_archived[name] = data

    def owner_of(self, name):
        return self.plan_owner if name == PLAN else name.split("/")[2]

    def check_beside(self):
        self.note_what_is_read_beside()
        has_slug = any(self.forgotten.isdisjoint({owner, session}) for owner, session, _ in self.seen)
        assert self.plan_owner or not (has_slug and PLAN in self.beside)
        kept = {name: data for name, data in self.beside_archived.items() if self.owner_of(name) not in self.forgotten}
        db = self.ingester._db
        files = db.execute(BESIDE_HERE)
        stored = {name: b"".join(chunks.content(db, generation_id)) for name, generation_id in files.fetchall()}
        assert stored == {name: self.masked(data) for name, data in kept.items()}

    def check_rewinds(self):
        """A prompt is hidden exactly if some version of a file has a sibling after it."""
        rewound = set()
        for _, data in self.versions:
            prompts = [each for each in whole_records(data) if isinstance(each["message"]["content"], str)]
            rewound |= {
                (old["sessionId"], old["uuid"])
                for old, new in itertools.combinations(prompts, 2)
                if (old["sessionId"], old["parentUuid"]) == (new["sessionId"], new["parentUuid"])
                if old["sessionId"] not in self.forgotten
            }
        hidden = "FROM nodes WHERE kind = 'prompt' AND id NOT IN (SELECT id FROM conversation)"
        assert set(self.world.rows(f"SELECT session_id, uuid {hidden}")) == rewound

    def check_restored_versions(self):
        """No version has more than the restored one, and `restore` says so exactly if one has something else."""
        for session in {session_of(name) for name, _ in self.versions}:
            target = self.world.folder / f"versions-{next(self.clock)}"
            said = self.world.cli("restore", session, "--to", target).stderr
            (path,) = target.rglob("*.jsonl")
            restored = uuids_in(path.read_bytes())
            versions = [uuids_in(data) for name, data in self.versions if session_of(name) == session]
            assert not any(restored < version for version in versions)
            assert ("with other lines" in said) == any(version - restored for version in versions)

    def check(self):
        nodes = {(session, uuid) for owner, session, uuid in self.seen if self.forgotten.isdisjoint({owner, session})}
        stored = self.world.rows("SELECT session_id, uuid, id FROM nodes WHERE uuid IS NOT NULL")
        assert sorted((session, uuid) for session, uuid, _ in stored) == sorted(nodes)
        for session, uuid, node_id in stored:
            assert (session, uuid) in self.ids or node_id not in self.used_ids
            assert self.ids.setdefault((session, uuid), node_id) == node_id
        self.used_ids |= set(self.ids.values())

        requests = sorted({int(uuid) for _, uuid in nodes if uuid.isdigit()})
        assert self.world.column("SELECT output_tokens FROM token_usage ORDER BY 1") == requests
        assert sorted(map(int, self.world.column("SELECT uuid FROM tool_calls"))) == requests

        db = self.ingester._db
        files = db.execute(TRANSCRIPTS_HERE).fetchall()
        expected = {name: self.masked(data) for name, data in self.archived.items()}
        assert {name: b"".join(chunks.content(db, version)) for name, version, _ in files} == expected
        assert {name for name, _, missing in files if not missing} == self.disk.keys() & self.archived.keys()

        for name, data in self.imported.items():
            copies = db.execute(GENERATIONS_OF_SESSION, [session_of(name)]).fetchall()
            assert any(b"".join(chunks.content(db, each)).startswith(self.masked(data)) for (each,) in copies)
        assert self.forgotten.isdisjoint(self.world.column("SELECT session_id FROM catalog"))

    def masked(self, data):
        for key in self.redacted:
            data = data.replace(key.encode(), b"*" * len(key))
        return data


def session_of(name):
    return Path(name).stem


def records_seen(name, data):
    return {(session_of(name), each["sessionId"], each["uuid"]) for each in whole_records(data)}


def uuids_in(data):
    return {each["uuid"] for each in whole_records(data)}


def whole_records(data):
    """Every record here begins the same way, so the model needs no cleverness to find them."""
    opening = '{"parentUuid"'
    for rest in data.decode().split(opening)[1:]:
        try:
            yield json.JSONDecoder().raw_decode(opening + rest)[0]
        except ValueError:
            continue


TestFiles = Files.TestCase
TestFiles.settings = settings(max_examples=60, stateful_step_count=40)
