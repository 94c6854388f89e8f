"""Each command is a queued workflow. Its stored result counts as both its state and its event."""

import time

from dbos import DBOS, SetWorkflowID

from tests.benchmarks.checks import require
from tests.benchmarks.comparisons.contenders.threads import accept_all

_applied = []


@DBOS.workflow()
def save_item(id, fields):
    _applied.append(id)
    return {"id": id, **fields}


def seconds_for(commands, folder, workers, producers):
    url = f"sqlite:///{folder / 'dbos.db'}"
    DBOS(
        config={
            "name": "catalog",
            "system_database_url": url,
            "enable_otlp": False,
            "log_level": "ERROR",
        }
    )
    DBOS.launch()
    try:
        queue = DBOS.register_queue("items", worker_concurrency=workers, polling_interval_sec=0.005)

        def accept(id, fields):
            with SetWorkflowID(id):
                return queue.enqueue(save_item, id, fields)

        # It takes a moment to start polling a new queue.
        accept("warm-up", {}).get_result(polling_interval_sec=0.02)
        started = time.perf_counter()
        accept_all(accept, commands, producers)
        while len(_applied) <= len(commands) or DBOS.list_queued_workflows(limit=1):
            time.sleep(0.02)
        seconds = time.perf_counter() - started
        ended = [each.workflow_id for each in DBOS.list_workflows(status="SUCCESS")]
    finally:
        DBOS.destroy()
    expected = sorted([*commands, "warm-up"])
    require(sorted(ended) == sorted(_applied) == expected, "not every command was applied once")
    return seconds
