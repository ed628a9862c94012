"""Run the web server on loopback, and print its address."""

import os
import secrets
import signal
import socket
import tempfile
import threading
import webbrowser
from contextlib import suppress
from pathlib import Path

import click
import uvicorn

from tailer.config import Settings
from tailer.errors import TailerError
from tailer.web import plugin
from tailer.web.middleware import guarded

HOST = "127.0.0.1"
USUAL_PORT = 8417
SHUTDOWN_SECONDS = 1

_IF_IT_DOES_NOT_OPEN = (
    "If no page opens, or the browser cannot read open.html, paste the address above into the browser.\n"
    "That is needed for a snap or Flatpak browser, and in WSL. Use --no-browser there."
)


def serve_until_stopped(settings: Settings, port: int | None, *, open_browser: bool) -> None:
    # The token is in the path. A cookie would also go to whoever listens on another port of this machine.
    prefix = f"/{secrets.token_urlsafe(24)}/"
    app = guarded(plugin.datasette_for(settings, prefix).app(), prefix)
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=SHUTDOWN_SECONDS)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # On SIGTERM too, the folder below must be removed.
    with (
        suppress(KeyboardInterrupt),
        _listen(port) as listener,
        tempfile.TemporaryDirectory(prefix="tailer-") as private_folder,
    ):
        address = f"http://{HOST}:{listener.getsockname()[1]}{prefix}"
        click.echo(address)
        if open_browser:
            _open_in_browser(address, Path(private_folder))
            click.echo(_IF_IT_DOES_NOT_OPEN, err=True)
        uvicorn.Server(config).run([listener])


def _listen(port: int | None) -> socket.socket:
    """Open the port. If none is given, use the usual one if it is free, and else any free one."""
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise TailerError(f"cannot listen on port {port}: {os.strerror(error.errno or 0)}") from None


def _open_in_browser(address: str, private_folder: Path) -> None:
    """Open the address through a private file, because other users can read a browser's arguments."""
    forward = private_folder / "open.html"
    forward.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">', encoding="utf-8")
    threading.Thread(target=webbrowser.open, args=[forward.as_uri()], daemon=True).start()
