"""How often a query from memory finds its session."""

import csv
import json

from tests.benchmark.measure import finish
from tests.benchmark.programs import Tailer
from tests.benchmark.stores import copy_of


def report(scratch, options):
    if options.labelled:
        report_recall(Tailer(scratch / "home", copy_of(options.real, scratch / "real")), options.labelled)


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
