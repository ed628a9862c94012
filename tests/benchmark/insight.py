"""`log` and `blame` beside `show`, and `profile` and the hours beside `usage`."""

import os
from datetime import date, timedelta
from functools import partial

from tests.benchmark.getting_back import run
from tests.benchmark.measure import finish, median_seconds, query
from tests.benchmark.programs import Tailer
from tests.benchmark.release import row
from tests.benchmark.stores import copy_of

BUSIEST = "SELECT substr(timestamp, 1, ?), count(*) FROM token_usage GROUP BY 1 ORDER BY 2, 1"
BY_EDITS = """
    SELECT file_path, count(*), min(session_id) FROM file_edits WHERE is_error = 0 AND name != 'Bash'
    GROUP BY 1 ORDER BY 2, 1
"""
# Each edit's new text, so that the file on disk has lines to trace.
_WRITTEN = """
    SELECT DISTINCT coalesce(json_extract(input, '$.content'), json_extract(input, '$.new_string'), '')
    FROM tool_calls WHERE subject = ? AND name IN ('Write', 'Edit')
"""


def report(scratch, grown):
    print("| what | time | compared with | ratio |\n|---|--:|--:|--:|")
    tailer = Tailer(scratch / "tailer", copy_of(grown, scratch / "grown"))
    finish(tailer.sync())
    measure(tailer, scratch)


def measure(tailer, scratch):
    def compare(name, *commands):
        row(name, median_seconds([partial(run, tailer, *command) for command in commands]))

    month, requests = query(tailer.db, BUSIEST, [7])[-1]
    for name, dates in {
        f"the busiest month ({requests:,} requests)": ("--since", month, "--until", month),
        "all": (),
    }.items():
        compare(f"`profile` of {name}; `usage`", ("profile", *dates), ("usage", *dates))
        print(f"| its peak of memory | {finish(tailer.start('profile', *dates), watch_memory=True)[1]:.0f} MiB | | |")
        compare("`usage --hours` of the same; `usage`", ("usage", "--hours", *dates), ("usage", *dates))

    files, days = query(tailer.db, BY_EDITS), query(tailer.db, BUSIEST, [10])
    show = "show", files[len(files) // 2][2]
    for which, (day, requests) in {"median": days[len(days) // 2], "busiest": days[-1]}.items():
        dates = "--since", date.fromisoformat(day) - timedelta(1), "--until", day
        compare(f"`log` of the {which} day ({requests:,} requests) and the one before; `show`", ("log", *dates), show)
    for which, (path, edits, session) in {"median": files[len(files) // 2], "most edited": files[-1]}.items():
        compare(
            f"`blame` of the {which} file ({edits} edits); `show`",
            ("blame", put_on_disk(tailer, path, session, scratch)),
            ("show", session),
        )


def put_on_disk(tailer, path, session, scratch):
    """Put the file into a folder that counts as a checkout of its project."""
    ((project, cwd),) = query(tailer.db, "SELECT project, cwd FROM sessions WHERE session_id = ?", [session])
    (file := scratch / session / os.path.relpath(path, cwd)).parent.mkdir(parents=True, exist_ok=True)
    file.write_text("\n".join(text for (text,) in query(tailer.db, _WRITTEN, [path])))
    tailer.configure(f"[projects]\n'{project}' = ['{scratch / session}']")
    finish(tailer.sync())
    return file
