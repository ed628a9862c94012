import sys

from tests.support.world import cli


def test_a_missing_extra_is_named_with_the_import_that_failed(monkeypatch):
    monkeypatch.delitem(sys.modules, "tailer.web.server", raising=False)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    (line,) = cli("serve", status=1).stderr.splitlines()
    assert line.startswith("Error: this needs the web extra (import of uvicorn halted")
    assert line.endswith("uv tool install '.[all]'")
