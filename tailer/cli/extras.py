"""Say how to install an extra. The package is not on PyPI, so the command names the place that it came from."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tailer.errors import TailerError
from tailer.system.shell import users_shell

PACKAGE = "transcript-tailer"
EXTRAS = ("mcp", "secrets", "team", "web")


@contextmanager
def needing_extra(name: str, instead: str | None = None) -> Iterator[None]:
    """Turn a failed import into a message: how to install the extra, or else why it does not load."""
    try:
        yield
    except ImportError as error:
        if _is_installed(name):
            raise TailerError(f"the {name} extra is installed, but cannot be loaded: {error}") from None
        unless = f"{instead}, or else " if instead else ""
        raise TailerError(
            f"{unless}this needs the {name} extra: {users_shell().command(_install_command(name))}"
        ) from None


def _is_installed(extra: str) -> bool:
    from importlib import metadata  # It is slow to import, and only an error needs it.

    try:
        for requirement in metadata.requires(PACKAGE) or ():
            if re.search(f"extra == ['\"]{extra}['\"]", requirement):
                metadata.version(re.split(r"[^\w.-]", requirement)[0])
    except metadata.PackageNotFoundError:
        return False
    return True


def _install_command(extra: str) -> list[str]:
    """Return the command of the installer that was used. It names the other extras too, which uv would remove."""
    extras = ",".join(name for name in EXTRAS if name == extra or _is_installed(name))
    if Path(sys.prefix, "uv-receipt.toml").exists():
        return ["uv", "tool", "install", *_source(extras)]
    if Path(sys.prefix, "pipx_metadata.json").exists():
        return ["pipx", "install", "--force", *_source(extras)]
    if _installers_note("INSTALLER") == "uv":  # Its environments have no pip.
        return ["uv", "pip", "install", "--python", sys.executable, *_source(extras)]
    return [sys.executable, "-m", "pip", "install", *_source(extras)]


def _source(extras: str) -> list[str]:
    """Return the arguments that name this package with these extras. The installer has noted its origin (PEP 610)."""
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    origin = json.loads(_installers_note("direct_url.json") or "{}")
    if not origin:
        return [f".[{extras}]"]  # This works in a clone.
    if "dir_info" in origin:
        folder = f"{url2pathname(urlsplit(origin['url']).path)}[{extras}]"
        return ["--editable", folder] if origin["dir_info"].get("editable") else [folder]
    url = origin["url"]
    if checkout := origin.get("vcs_info"):
        revision = checkout.get("requested_revision")
        url = f"{checkout['vcs']}+{url}" + (f"@{revision}" if revision else "")
    return [f"{PACKAGE}[{extras}] @ {url}"]


def _installers_note(filename: str) -> str:
    from importlib import metadata

    notes = (distribution.read_text(filename) for distribution in metadata.distributions(name=PACKAGE))
    return (next(notes, None) or "").strip()
