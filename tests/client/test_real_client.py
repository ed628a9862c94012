import json
import shutil
import signal

import pytest

from tests.client.ledger import SPENT, agrees_with_the_ledger
from tests.support.world import TAILER, contents, until


@pytest.fixture
def scripts(project):
    delegate = {"description": "Count", "prompt": "PLAY:count", "run_in_background": False}
    return {
        "work": [
            ("Write", {"file_path": str(project / "beans.txt"), "content": "dry\n"}),
            ("Bash", {"command": "seq 60000"}),  # Too long for the transcript, which only points to it.
            ("Agent", delegate | {"subagent_type": "general-purpose"}),
            ("WebSearch", {"query": "beans"}),  # Its own call leaves no line.
        ],
        "count": [("Bash", {"command": "seq 3"})],
        "commit": [
            ("Bash", {"command": "git commit --allow-empty -m 'Sow the radishes'"}),
            ("Write", {"file_path": str(project / "rows.txt"), "content": "radishes\n"}),
            ("Write", {"file_path": str(project / "weeds.txt"), "content": "not allowed\n"}),
        ],
        "recall": [
            ("mcp__tailer__search", {"text": "radish*", "kinds": ["prompt"]}),
            ("mcp__tailer__read_session", {"session": "PLAY:commit the radishes"}),
            ("mcp__tailer__usage", {"by": ["model"]}),
            ("mcp__tailer__schema", {}),
            ("mcp__tailer__sql", {"statement": "SELECT subject FROM commits"}),
            ("mcp__tailer__edits", {"path": "rows.txt", "number": 1}),
        ],
    }


def clients_own_cost(claude, session_id):
    (transcript,) = claude.root.glob(f"*/{session_id}.jsonl")
    records = map(json.loads, transcript.read_bytes().splitlines())
    return [record["totalCostUSD"] for record in records if record["type"] == "cost-state"][-1]


async def test_the_database_agrees_with_the_bill_while_the_daemon_follows(world, spawn, api, claude):
    daemon = spawn()

    parent = claude.ask("PLAY:work", "--allowedTools", "Write,Bash,Agent,WebSearch")
    await agrees_with_the_ledger(world, api.ledger)
    assert world.rows("SELECT name, is_error, agent_id IS NOT NULL FROM tool_calls ORDER BY started_at") == [
        ("Write", 0, False),
        ("Bash", 0, False),
        ("Agent", 0, False),
        ("Bash", 0, True),
        ("WebSearch", 0, False),
    ]
    assert world.rows("SELECT agent_type, requests FROM subagents") == [("general-purpose", 2)]
    assert world.value("SELECT count(*) FROM unlogged_usage") == 1
    assert world.value(f"SELECT sum(cost_usd) FROM ({SPENT})") == pytest.approx(clients_own_cost(claude, parent))

    fork = claude.ask("And the peas?", "--resume", parent, "--fork-session")
    await agrees_with_the_ledger(world, api.ledger)
    assert world.value("SELECT forked_from FROM sessions WHERE session_id = ?", fork) == parent

    requests_before = len(api.ledger)
    claude.ask("/compact", "--resume", parent)
    await agrees_with_the_ledger(world, api.ledger)
    compactions = world.rows("SELECT request_id, session_id FROM token_usage WHERE purpose = 'compact' ORDER BY 1")
    assert compactions == [(entry.request_id, parent) for entry in api.ledger[requests_before:]] != []
    assert world.column("SELECT trigger FROM compact_boundaries") == ["manual"]

    written = contents(claude.root)
    shutil.rmtree(claude.root)
    await until(lambda: not world.column("SELECT path FROM files WHERE missing_since IS NULL"))
    world.cli("restore", fork, "--to", claude.root)
    assert [name for name in contents(claude.root) if f"{parent}/tool-results/" in name]
    world.cli("restore", parent, "--to", claude.root)
    assert contents(claude.root) == written

    assert claude.ask("And the corn?", "--resume", fork) == fork
    assert "And the peas?" in json.dumps(api.ledger[-1].asked["messages"])
    await agrees_with_the_ledger(world, api.ledger)

    status = world.json("status")
    assert [status[key] for key in ("unpriced_models", "unknown_record_types", "unknown_files")] == [[], [], []]
    assert world.rows("SELECT * FROM problems") == []
    world.cli("verify")
    daemon.send_signal(signal.SIGTERM)
    assert daemon.wait() == 0
    assert "was rewritten" not in world.log.read_text()


def test_claude_looks_up_an_earlier_session_through_the_mcp_server(world, api, claude):
    claude.make_repository()
    commands = {"Stop": "echo chime", "PostToolUse": "true"}  # The silent one leaves no report.
    hooks = {"hooks": {event: [{"hooks": [{"type": "command", "command": run}]}] for event, run in commands.items()}}
    earlier = claude.ask(
        "PLAY:commit the radishes", "--allowedTools", "Bash,Edit(rows.txt)", "--settings", json.dumps(hooks)
    )
    world.sync()
    assert world.rows("SELECT name, outcome FROM tool_calls ORDER BY started_at") == [
        ("Bash", "ok"),
        ("Write", "ok"),
        ("Write", "denied"),
    ]
    sha = claude.git("rev-parse", "--short", "HEAD")
    assert world.rows("SELECT sha, branch, subject, session_id FROM commits") == [
        (sha, "trunk", "Sow the radishes", earlier)
    ]
    assert world.rows("SELECT event, command, duration_ms > 0 FROM hook_runs") == [("Stop", "echo chime", 1)]

    program, *arguments = [*TAILER, *world.arguments("mcp", "--all-projects")]
    servers = {"mcpServers": {"tailer": {"command": program, "args": arguments}}}
    later = claude.ask("PLAY:recall", "--mcp-config", json.dumps(servers), "--allowedTools", "mcp__tailer")
    world.sync()
    calls = world.rows("SELECT outcome, result FROM tool_calls WHERE session_id = ? ORDER BY started_at", later)
    assert [outcome for outcome, _ in calls] == ["ok"] * 6
    search, page, usage, schema, sql, edits = (result for _, result in calls)
    assert [hit["session_id"] for hit in json.loads(search)["hits"]] == [earlier]
    assert json.loads(page)["nodes"][0]["text"] == "PLAY:commit the radishes"
    assert json.loads(usage)["total"]["requests"] == 4
    assert "hook_runs: " in schema
    assert json.loads(sql)["rows"] == [{"subject": "Sow the radishes"}]
    assert json.loads(edits)["text"] == "radishes\n"
    assert "Sow the radishes" in json.dumps(api.ledger[-1].asked["messages"][-6:])
    assert world.value("SELECT count(*) FROM token_usage WHERE mcp_server = 'tailer'") > 0
    assert world.value("SELECT sum(requests) FROM turns") == len(api.ledger)
