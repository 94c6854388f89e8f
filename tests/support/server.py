"""`stampline up` as a user runs it: its own process, on a free loopback port."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

from stampline.local.functions import App

ROOT = Path(__file__).parents[2]
STAMPLINE = str(Path(sys.executable).with_name("stampline"))
ITEMS = "/catalogservice/api/1.0/catalogitem"


@cache
def catalog_app():
    """An app can be indexed only once in a process."""
    return App.load(ROOT)


def clean_environment(**settings):
    """This process's environment, less any Stampline settings that the developer has."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("STAMPLINE_")}
    return kept | settings


class Server:
    def __init__(self, data, *options, port=0, cwd=ROOT, settings=None):
        self.data = Path(data)
        self.data.parent.mkdir(parents=True, exist_ok=True)
        self._log = self.data.with_name(f"{self.data.name}.log")
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [STAMPLINE, "up", "--port", str(port), "--data", str(data), *options],
                cwd=cwd,
                env=clean_environment(**(settings or {})),
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        self.url = self._await_ready()
        self.port = int(self.url.rpartition(":")[2])
        keys = json.loads((self.data / "keys.json").read_text())
        self.write_key = {"X-API-KEY": keys["write"]}
        self.operator_key = {"X-API-KEY": keys["operator"]}

    @property
    def output(self):
        return self._log.read_text()

    def _await_ready(self):
        deadline = time.monotonic() + 60
        while not (ready := re.search(r"ready on (\S+)\n", self.output)):
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"stampline up did not start:\n{self.output}")
            time.sleep(0.02)
        return ready[1]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Presses Ctrl-C, and gives the exit code."""
        self.process.send_signal(signal.SIGINT)
        try:
            return self.process.wait(20)
        finally:
            self.kill()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
