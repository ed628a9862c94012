"""Test how `sessions` finds a session by its title, or by what came of it."""

import pytest

from tests.support.records import CWD, assistant, titled, tool, use
from tests.support.typed import in_session, pull_request


@pytest.fixture
def work(world):
    def write(name, path, **result):
        return tool(name, "Write", arguments={"file_path": path, "content": "1"}, **result)

    committed = "[trunk \x1b[33m974dcac\x1b[m] Add the till"
    sessions = {
        "made": [
            *tool("commit", arguments={"command": "git commit -m 'Add the till'"}, output=committed),
            *write("till", f"{CWD}/src/till.py"),
            pull_request(7, None),
            titled("ai", "Починить ΟΔΟΣ Straße"),
        ],
        "looked": [
            *tool("log", arguments={"command": "git log --oneline"}, output="974dcac Add the till"),
            *write("denied", f"{CWD}/src/till.py", failed=True),
            *write("until", f"{CWD}/src/until.py"),
            pull_request(7, None, prRepository="ada/shed"),
            titled("ai", "Cafe\u0301 \u0131ş\u0131k 100%"),
        ],
        "stopped": [assistant("a", use("w", "Write", file_path="C:\\shed\\till.py")), pull_request(17, None)],
    }
    for name, lines in sessions.items():
        world.load(*in_session(name, *lines), name=f"-p/{name}.jsonl")
    return world


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("--commit 974d", "made"),
        (f"--commit 974DCAC{'0' * 33}", "made"),
        ("--commit 74dcac", ""),
        ("--pr 7", "looked made"),
        ("--pr #17", "stopped"),
        ("--pr Ada/Shed#7", "looked"),
        ("--pr https://example.org/ada/garden/pull/7/files", "made"),
        ("--pr example.org/ada/garden/pull/7", "made"),
        ("--pr shed#7", "looked"),
        ("--file till.py", "made stopped"),
        ("--file src/till.py", "made"),
        (f"--file {CWD}/src/till.py", "made"),
        ("--file shed\\till.py", "stopped"),
        ("--file ./till.py", ""),
        ("--file till.py --pr 7", "made"),
        ("--file till.py --project garden --since 2027-01", ""),
        ("STRASSE οδος почин", "made"),
        ("IŞIK CAFÉ", "looked"),
        ("%", "looked"),
        ("café straße", ""),
        ("stop", "stopped"),
    ],
)
def test_sessions_are_found(work, arguments, expected):
    assert sorted(row["session_id"] for row in work.json("sessions", *arguments.split())) == expected.split()


def test_what_cannot_match_is_explained(work):
    assert "not a commit's hash" in work.cli("sessions", "--commit", "HEAD", status=1).stderr
    assert "not a pull request" in work.cli("sessions", "--pr", "seven", status=1).stderr
    assert work.cli("sessions", "--pr", "8").stdout.endswith("try a search for its address.\n")
    assert "filters hide 1 session." in work.cli("sessions", "--commit", "974d", "--since", "2027-01").stdout
