"""One application stores each command, and a follower applies it once.

The event counts as published once it is in the follower's notification log, with no further step.
"""

import time

from eventsourcing import system
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate

from tests.benchmarks.checks import require
from tests.benchmarks.comparisons.contenders.threads import accept_all

_SECTION = 500


class Command(Aggregate):
    def __init__(self, item_id, fields):
        pass


class Item(Aggregate):
    def __init__(self, item_id, fields):
        self.item_id, self.fields = item_id, fields


class Commands(Application):
    log_section_size = _SECTION


class Catalog(system.ProcessApplication):
    pull_section_size = _SECTION

    def policy(self, domain_event, processing_event):
        processing_event.collect_events(Item(domain_event.item_id, domain_event.fields))


def seconds_for(commands, folder, runner, producers):
    settings = {
        "PERSISTENCE_MODULE": "eventsourcing.sqlite",
        "COMMANDS_SQLITE_DBNAME": str(folder / "commands.db"),
        "CATALOG_SQLITE_DBNAME": str(folder / "catalog.db"),
    }
    with getattr(system, runner)(system.System([[Commands, Catalog]]), settings) as running:
        intake, catalog = running.get(Commands), running.get(Catalog)
        started = time.perf_counter()
        accept_all(lambda id, fields: intake.save(Command(id, fields)), commands, producers)
        while (catalog.recorder.max_notification_id() or 0) < len(commands):
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        published = catalog.recorder.select_notifications(1, 2 * len(commands))
        ids = [catalog.mapper.to_domain_event(each).item_id for each in published]
    require(sorted(ids) == sorted(commands), "not every command was applied once")
    return seconds
