"""Start a real `tailer serve` and a real Chromium."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode, urlsplit

from playwright.sync_api import sync_playwright

from tests.support.world import TAILER

CHROMIUM = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)


class Answer(NamedTuple):
    status: int
    headers: dict
    body: bytes

    @property
    def text(self):
        return self.body.decode()


class Site(NamedTuple):
    address: str
    process: subprocess.Popen | None = None

    @property
    def prefix(self):
        return urlsplit(self.address).path

    def request(self, path, method="GET", **headers):
        """Send a request. `path` includes the secret prefix."""
        connection = HTTPConnection(urlsplit(self.address).netloc)
        try:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return Answer(response.status, dict(response.getheaders()), response.read())
        finally:
            connection.close()

    def get(self, path, status=200, **arguments):
        answer = self.request(self.prefix + path + (f"?{urlencode(arguments)}" if arguments else ""))
        assert answer.status == status, answer.text
        return answer


def clean_environment(home, **more):
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "TZ": "UTC", **more}


@contextmanager
def serving(db, home, flags=("--port", "0", "--no-browser"), **variables):
    command = [*TAILER, "serve", "--db", str(db), *flags]
    with subprocess.Popen(command, env=clean_environment(home, **variables), stdout=subprocess.PIPE) as process:
        try:
            yield Site(process.stdout.readline().decode().strip(), process)
        finally:
            process.terminate()


@contextmanager
def chromium(home):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, env=clean_environment(home))
