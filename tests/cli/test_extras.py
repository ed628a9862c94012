"""A missing extra gets the command for the way that tailer was installed."""

import json
import sys
from importlib import metadata

import pytest

from tailer import system
from tailer.cli import extras
from tests.support.world import cli

CLONE = {"url": "file:///srv/my%20clone", "dir_info": {}}
GIT = {"url": "https://example.com/tailer", "vcs_info": {"vcs": "git", "commit_id": "1a", "requested_revision": "main"}}


@pytest.fixture
def without_web(tmp_path, monkeypatch):
    """Pretend that only the extra `mcp` is installed."""
    version = metadata.version
    missing = ("datasette", "psycopg", "kingfisher-secret-scanner")
    monkeypatch.setattr(metadata, "version", lambda name: version("no-such-package" if name in missing else name))
    monkeypatch.setitem(sys.modules, "tailer.web.server", None)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "/env/python")
    monkeypatch.setattr(system, "is_windows", lambda: False)


@pytest.mark.posix("the clone's path")
@pytest.mark.parametrize(
    ("receipt", "installer", "origin", "command"),
    [
        ("uv-receipt.toml", "uv", CLONE, "uv tool install '/srv/my clone[mcp,web]'"),
        (
            "pipx_metadata.json",
            "pip",
            GIT,
            "pipx install --force 'transcript-tailer[mcp,web] @ git+https://example.com/tailer@main'",
        ),
        ("none", "uv", CLONE, "uv pip install --python /env/python '/srv/my clone[mcp,web]'"),
        (
            "none",
            "pip",
            CLONE | {"dir_info": {"editable": True}},
            "/env/python -m pip install --editable '/srv/my clone[mcp,web]'",
        ),
        ("none", "pip", {}, "/env/python -m pip install '.[mcp,web]'"),
    ],
)
def test_a_missing_extra_gets_the_installers_command(
    without_web, tmp_path, monkeypatch, receipt, installer, origin, command
):
    (tmp_path / receipt).touch()
    monkeypatch.setattr(extras, "_installers_note", {"INSTALLER": installer, "direct_url.json": json.dumps(origin)}.get)
    assert cli("serve", status=1).stderr == f"Error: this needs the web extra: {command}\n"


def test_a_broken_extra_shows_its_own_error(monkeypatch):
    monkeypatch.delitem(sys.modules, "tailer.web.server", raising=False)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert "installed, but cannot be loaded: import of uvicorn halted" in cli("serve", status=1).stderr


def test_each_extra_of_the_package_is_known():
    assert {*extras.EXTRAS, "dev"} == set(metadata.metadata(extras.PACKAGE).get_all("Provides-Extra"))
