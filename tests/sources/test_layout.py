import pytest

from tailer.sources import kinds
from tailer.sources.layout import role
from tailer.store import schema
from tests.support.records import OTHER
from tests.support.records import SESSION as S


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (f"p/{S}.jsonl", ("transcript", S, None)),
        (f"p/{S}.orphaned-1.jsonl", ("transcript", S, None)),
        (f"p/{S}.sync-conflict-1.jsonl", ("transcript", S, None)),
        (f"p/{S}.jsonl.superseded-1", ("unknown", S, None)),
        (f"p/{S}.notes", ("unknown", S, None)),
        ("p/sample.jsonl", ("transcript", "sample", None)),
        ("p/agent-a.jsonl", ("transcript", None, "a")),
        (f"p/{S}/subagents/agent-a.meta.json", ("sidecar", S, "a")),
        (f"p/{S}/subagents/workflows/{OTHER}/agent-a.jsonl", ("transcript", S, "a")),
        (f"p/{S}/subagents/agent-a/subagents/agent-b.jsonl", ("transcript", S, "b")),
        (f"p/{S}/subagents/agent-a/tool-results/out.txt", ("tool_output", S, None)),
        (f"p/{S}/subagents/workflows/w/journal.jsonl", ("log", S, None)),
        (f"p/{S}/subagents/model-calls/calls.jsonl.record", ("transcript", S, "model-calls")),
        (f"p/{S}/custom-title.json", ("title", S, None)),
        (f"p/{S}/tool-results/page.jsonl", ("tool_output", S, None)),
        (f"p/{S}/memory/summary.md", ("unknown", S, None)),
        (f"p/{S}/sketches/rows.jsonl", ("unknown", S, None)),
        (f"{S}/sketches/plan", ("unknown", S, None)),
        (f"{OTHER}/{S}.jsonl", ("transcript", S, None)),
        (f"p/{S}/tool-results/.out.txt.a1B2c3", None),
        (f"p/._{S}.jsonl", None),
        ("p/memory/notes.jsonl", None),
        ("p/history.jsonl", None),
        ("p/sessions-index.json", None),
        (f"{OTHER}/{S}/local_1/outputs/report.pdf", None),
    ],
)
def test_the_role_of_a_name(name, expected):
    found = role(name)
    assert (found and (found.kind.name, found.session_id, found.agent_id)) == expected


def test_the_index_of_passed_on_files_has_every_kind_of_attachment():
    attachments = kinds.sql_list(lambda kind: kind.is_attachment)
    assert f"kind IN {attachments}" in schema.declarations()["catalog_passed_on"].sql
