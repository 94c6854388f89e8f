"""Runs one contender, with the same SQLite and garbage-collector settings as every other."""

import json
import sqlite3
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from stampline.adapters.sqlite.database import SETTINGS
from stampline.local.process import collect_less_often
from tests.benchmarks import traffic

name, count, configuration, *options = sys.argv[1:]
tally = Counter()
plain_connect = sqlite3.connect


def connect(database, *arguments, **keywords):
    connection = plain_connect(database, *arguments, **keywords)
    if "mode=ro" not in str(database):
        connection.executescript(SETTINGS)
    if "--count-syncs" in options:
        count_syncs_of(connection)
    return connection


def count_syncs_of(connection):
    """Tracing is slow, so such a run's rate is not used."""
    synced_changes = 0

    def trace(statement):
        nonlocal synced_changes
        if statement.startswith("COMMIT") and connection.total_changes > synced_changes:
            synced_changes = connection.total_changes
            tally["syncs"] += 1

    connection.set_trace_callback(trace)


sqlite3.connect = sqlite3.dbapi2.connect = connect
contender = import_module(f"{__package__}.with_{name}")
random = Random(0)
commands = {traffic.new_id(random): traffic.item(random) for _ in range(int(count))}
collect_less_often()
with TemporaryDirectory() as folder:
    seconds = contender.seconds_for(commands, Path(folder), **json.loads(configuration))
print(json.dumps({"rate": len(commands) / seconds, "syncs": tally["syncs"] / len(commands)}))
