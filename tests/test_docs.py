"""The manual's examples run, and it names all that there is."""

import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import click
import pytest

import tailer
from tailer.cli.main import main
from tailer.store import side_files
from tests.support import garden, threads, typed, workday
from tests.support.records import CWD, MAIN, SESSION, answer, assistant, at, jsonl, tokens, use, user
from tests.support.workday import WORKDAY
from tests.support.world import PUBLIC

PROJECT = Path(__file__).parent.parent
README, COOKBOOK = "README.md", "docs/cookbook.md"
SHED = "/home/ada/shed"


def page(name):
    return (PROJECT / name).read_text(encoding="utf-8")


def blocks(text, language):
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


RECIPES = {section.partition("\n")[0]: blocks(section, "sql")[0] for section in page(COOKBOOK).split("\n## ")[1:]}
ANSWERS = {
    "Cost by branch": [(SHED, "shelf-1", 15.21, 0), (SHED, "shelf-0", 4.85, 0), (CWD, "trunk", 0.33, 0)],
    "Cost by subagent": [("Explore", 1, 0.01, 0)],
    "Tools by failure rate and p95 duration": [("Bash", 1, 100, 3000), ("Agent", 1, 0, 32_000), ("Edit", 1, 0, 1000)],
    "Who edited a file": [(at(900), "Sundays", None, "Edit")],
    "Context size over a session": [(at(2), 20_009), (at(8), 20_903), (at(900), 24_003), (at(960), 2003)],
    "What each compaction saved": [(at(950), "manual", 24_400, 2000, 22_400)],
    "The conversation across compactions": [
        ("prompt", "Why does the watering schedule skip Sundays?"),
        ("compact_summary", "An off by one in the schedule is fixed."),
        ("reply", "Sundays are watered now."),
    ],
    "API errors by hour": [("09", "overloaded_error", 1)],
    "Find a phrase": [(SESSION, "prompt", "Why does the [watering schedule] skip Sundays?")],
    "The cost of idle gaps": [("2026-03-20", 1, round(20_900 * (6.25 - 0.5) / 1e6, 2), 0)],
    "Hours and cost by client": [("Garden", 0.27, 0.33), ("Shed", 2.57, 20.06)],
    "Add up several machines": [(None, 318, 20.39, 0)],
}
ANSWERS_OF_A_WORKDAY = {
    "Cost by skill": [("prune", 1, 1.0, 0)],
    "The most expensive prompts": [(1.0, 1, "/prune roses", WORKDAY), (0.0, 3, "Round the yield 収穫", WORKDAY)],
    "The slowest hooks": [("Stop", "chime", 1, 900, 900), ("UserPromptSubmit", "date", 1, 30, 30)],
    "Which session made a commit": [(at(6), "Round the yield", "Round the yield 収穫", WORKDAY)],
    "Lines changed by week": [("2026-03-16", 2, 1)],
}
ANSWERS_OF_TYPED_SESSIONS = {
    "Which permission rules to add": [("Bash(git commit:*)", 1, 0, 0)],
    "The cost of each pull request": [("ada/garden", 7, 0.0, 3)],
}
ALL_ANSWERS = ANSWERS | ANSWERS_OF_A_WORKDAY | ANSWERS_OF_TYPED_SESSIONS


@pytest.mark.parametrize("title", RECIPES | ALL_ANSWERS)
def test_recipes(world, title):
    grow = garden.plant if title in ANSWERS else workday.grow if title in ANSWERS_OF_A_WORKDAY else typed.grow
    grow(world)
    assert len(RECIPES[title].splitlines()) <= 5
    assert world.rows(RECIPES[title]) == ALL_ANSWERS[title]


def test_a_refusal_is_no_failure_in_the_readme_or_the_cookbook(world):
    workday.grow(world)
    assert sorted(world.rows(blocks(page(README), "sql")[0].splitlines()[1])) == [("Bash", 2, 0), ("Edit", 1, 0)]
    assert world.rows(RECIPES["Tools by failure rate and p95 duration"]) == [("Bash", 1, 0, 1000), ("Edit", 1, 0, 1000)]


def test_the_readmes_queries_and_report(world):
    garden.plant(world)
    costs, tools, prompts = map(world.rows, blocks(page(README), "sql")[0].splitlines())
    assert (costs[0], tools[0], prompts[0][0]) == ((CWD, 0.33, 0), ("Bash", 1, 1), SESSION)
    assert blocks(page(README), "console")[0] == "$ tailer usage\n" + world.cli("usage").stdout


def test_the_manuals_profile(world, monkeypatch):
    monkeypatch.setenv("COLUMNS", "90")
    world.load(*threads.long_afternoon())
    assert blocks(page("docs/costs.md"), "console")[0] == "$ tailer profile\n" + world.cli("profile").stdout


def test_the_python_example_runs_and_each_export_is_named():
    (example,) = blocks(page("docs/python.md"), "python")
    exec(example)
    assert [name for name in tailer.__all__ if f"`{name}" not in page("docs/python.md")] == []


def python_example(number):
    return blocks(page("docs/sql-and-python.md"), "python")[number]


def test_the_example_with_pandas(world, monkeypatch, capsys):
    pytest.importorskip("pandas", reason="needs pandas")
    world.load(assistant("a", usage=tokens(1_000_000, 0)))
    monkeypatch.setenv("TAILER_DB", str(world.db))
    exec(python_example(0), {})
    assert re.search(r"2026-03-20 +claude-\S+ +5\.0\n", capsys.readouterr().out)


def test_the_example_that_follows(world, monkeypatch, capsys):
    world.load(assistant("a", use("c", "Bash")), answer("r", "c", "no such bed", failed=True))
    events = islice(tailer.follow(0, path=world.db), 2)
    monkeypatch.setattr(tailer, "follow", lambda: events)
    exec(python_example(1), {})
    assert capsys.readouterr().out == f"2 {CWD} no such bed\n"


def test_the_example_that_tails_by_offset(world):
    exec(python_example(2), names := {})
    data, offset, uuids = jsonl(user("u"), b"", b"oops", assistant("a")), 0, []
    for end in range(len(data) + 1):
        entries, offset = names["read_new"](world.write(MAIN, data[:end]), offset)
        uuids += [entry.uuid for entry in entries]
    assert (uuids, offset) == (["u", "a"], len(data))


@pytest.mark.slow
def test_the_benchmark_starts_and_has_each_flag_that_the_manual_gives_it():
    command = [sys.executable, "-m", "tests.benchmark", "--help"]
    usage = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True, check=True).stdout
    examples = " ".join(re.findall(r"(?m)^python -m tests.benchmark .*", page("docs/contributing/performance.md")))
    assert {"--agentsview"} <= set(re.findall(r"--[a-z-]+", examples)) <= set(re.findall(r"--[a-z-]+", usage))


def commands(group=main, prefix="tailer"):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{prefix} {name}")
        else:
            yield f"{prefix} {name}", command


@pytest.mark.parametrize(("name", "command"), list(commands()))
def test_each_command_is_listed_with_its_flags(name, command):
    reference = page("docs/commands.md")
    synopsis = re.search(rf"\| .*?`({name}\b[^`]*)`", reference)[1]
    for word in "FILTERS", "DATES":
        synopsis = synopsis.replace(word, re.search(rf"{word} is `(.*?)`", reference)[1])
    flags = {flag for option in command.params for flag in option.opts if flag.startswith("--")}
    assert set(re.findall(r"--[a-z-]+", synopsis)) - {"--json"} == flags - {"--db", "--config", "--json", "--csv"}


def test_each_view_is_listed_with_its_columns(world):
    world.sync()
    listed = dict(re.findall(r"(?m)^\| `(\w+)` \|.*\| `([\w, ]+)` \|$", page("docs/schema.md")))
    listed["conversation"] = "position, " + listed["nodes"]
    query = "SELECT group_concat(name, ', ') FROM pragma_table_info(?)"
    assert listed == {name: world.value(query, name) for name in [*PUBLIC, "nodes_fts"]}


def anchors(path):
    headings = re.findall(r"(?m)^#+ (.*)", path.read_text(encoding="utf-8"))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("path", [PROJECT / README, *PROJECT.glob("docs/**/*.md")], ids=lambda path: path.name)
def test_what_a_page_points_to_exists(path):
    text = path.read_text(encoding="utf-8")
    targets = [path.parent / link for link in re.findall(r"\]\((?!https:)([^)#]+)", text)]
    targets += [PROJECT / name for name in re.findall(r"`(tests/[\w/.]+)`", text)]
    assert [target for target in targets if not target.exists()] == []
    sections = re.findall(r"\]\((?!https:)([^)#]*)#([^)]+)", text)
    assert [(name, anchor) for name, anchor in sections if anchor not in anchors(path.parent / (name or path))] == []


def test_each_file_beside_the_database_is_listed():
    page = (PROJECT / "docs/configuration.md").read_text(encoding="utf-8")
    table = page.partition("| suffix | purpose |")[2].partition("\n\n")[0]
    listed = {suffix for row in table.splitlines() for suffix in re.findall("`(.*?)`", row[1:].partition("|")[0])}
    assert listed == {suffix for name, suffix in vars(side_files).items() if name.isupper()}
