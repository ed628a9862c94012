"""Threads whose contexts grow as real ones do."""

from tests.support.records import CWD, answer, assistant, compaction, tokens, use, user


class Thread:
    """Records that follow each other, with a cache that works unless it is told to miss."""

    def __init__(self, name="m", **fields):
        self.name, self.fields, self.records, self.parent, self.t, self.context = name, fields, [], None, 0, 0
        self.add(user)

    def add(self, build, *arguments, **fields):
        uuid, self.t = f"{self.name}{len(self.records)}", self.t + 1
        self.records.append(build(uuid, *arguments, parent=self.parent, t=self.t, **self.fields, **fields))
        self.parent = uuid

    def ask(self, context, *blocks, output=0, read=None, **fields):
        read = min(context, self.context) if read is None else read
        self.add(assistant, *blocks, usage=tokens(0, output, context - read, read), **fields)
        self.context = context

    def call(self, context, tool="Read", length=100, output=0, read=None, **arguments):
        call_id = f"{self.name}-call{len(self.records)}"
        self.ask(context, use(call_id, tool, **arguments), output=output, read=read)
        self.add(answer, call_id, "x" * length)

    def compact(self):
        self.records.append(compaction(name := f"{self.name}{len(self.records)}", self.parent, self.t) | self.fields)
        self.parent = name
        self.add(user, "so far " * 100, isCompactSummary=True)


def long_afternoon():
    """The README's example of a profile."""
    thread, context = Thread(), 24_000
    for number in range(24):
        thread.t += 600 if number % 8 == 7 else 30
        for size, name, arguments in [
            (2600, "Read", {"file_path": f"{CWD}/schedule.py"}),
            (1500, "Bash", {"command": "pytest -x"}),
            (500, "Bash", {"command": "git diff"}),
        ]:
            read = 0 if number % 8 == 7 and name == "Read" else None
            thread.call(context, name, 4 * size, output=150, read=read, **arguments)
            context += size + 150
    return thread.records
