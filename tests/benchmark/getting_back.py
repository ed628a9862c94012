"""`import` beside a first sync, and `edits` beside `show`."""

from functools import partial

from tests.benchmark.measure import finish, median_seconds, query
from tests.benchmark.programs import Tailer
from tests.benchmark.release import backfill, row
from tests.benchmark.stores import copy_of

_BY_EDITS = """
    SELECT file_path, count(*), min(session_id) FROM file_edits WHERE is_error = 0 GROUP BY 1 ORDER BY 2, 1
"""


def report(scratch, real, grown):
    print("| what | time | compared with | ratio |\n|---|--:|--:|--:|")
    laptop = Tailer(scratch / "laptop", copy_of(real, scratch / "real"))
    importer = Tailer(scratch / "importer", scratch / "nothing")
    actions = [
        partial(backfill, laptop),
        partial(import_anew, importer, laptop),
        partial(run, importer, "import", laptop.db),
    ]
    syncing, importing, importing_again = median_seconds(actions, runs=15)
    row("`import` of the real data set; its first `sync`", [importing, syncing])
    row("the same `import` again; that `sync`", [importing_again, syncing])

    tailer = Tailer(scratch / "tailer", copy_of(grown, scratch / "grown"))
    finish(tailer.sync())
    files = query(tailer.db, _BY_EDITS)
    for which, (path, edits, session) in {"median": files[len(files) // 2], "most edited": files[-1]}.items():
        commands = [("edits", path), ("edits", path, "--print", edits), ("show", session)]
        listing, printing, showing = median_seconds([partial(run, tailer, *command) for command in commands], runs=21)
        row(f"`edits` of the {which} file ({edits} edits); `show` of one of its sessions", [listing, showing])
        row("the same with `--print`", [printing, showing])


def import_anew(importer, laptop):
    importer.lose_data()
    run(importer, "import", laptop.db)


def run(tailer, *arguments):
    finish(tailer.start(*map(str, arguments)))
