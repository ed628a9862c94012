"""Each sort of search beside an exact one for a common word, and how often a query from memory finds its session."""

import csv
import json
from functools import partial
from pathlib import Path

from tests.benchmark.getting_back import run
from tests.benchmark.measure import finish, median_seconds
from tests.benchmark.programs import Tailer
from tests.benchmark.release import row
from tests.benchmark.stores import copy_of

COMMON_WORD = "the"
PASTED_PAGE = (Path(__file__).parents[1] / "support" / "records.py").read_text()[:4000]
QUERIES = {
    "a typo": "databse",
    "three keywords": "renaming buttons sidebar",
    "a question": "why did the deploy script stop working after we upgraded node",
    "a question of nine common words": "which test file had the error in the code that added new data to my project",
    "three typos": "refacter authentcation midleware",
    "nothing near": "banana pancakes maple syrup",
    '`".env"`': '".env"',
    "`file?`": "file?",
    "`->`": "->",
    "a pasted page of 4,000 characters": PASTED_PAGE,
}


def report(scratch, real, grown, labelled):
    if labelled:
        report_recall(Tailer(scratch / "recall", copy_of(real, scratch / "real")), labelled)
    tailer = Tailer(scratch / "tailer", copy_of(grown, scratch / "grown"))
    finish(tailer.sync())
    print(f"| search | time | `search {COMMON_WORD}` | ratio |\n|---|--:|--:|--:|")
    for name, text in QUERIES.items():
        searches = [partial(run, tailer, "search", "--", each) for each in (text, COMMON_WORD)]
        row(name, median_seconds(searches, runs=11))


def report_recall(tailer, labelled):
    """`labelled` is a TSV file with the columns `query` and `session_ids`, which has spaces between the right ids."""
    finish(tailer.sync())
    with open(labelled, encoding="utf-8-sig") as file:
        queries = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    found = 0
    for query in queries:
        with (answer := tailer.home / "hits.json").open("w") as stdout:
            finish(tailer.start("search", "--loose", "--json", "--", query["query"], stdout=stdout))
        first_five = {hit["session_id"] for hit in json.loads(answer.read_text())[:5]}
        found += bool(first_five & set(query["session_ids"].split()))
    print(f"{found} of {len(queries)} queries have a right session among the first five hits.\n")
