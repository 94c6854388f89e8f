"""The time from launching `stampline up` to its first answer."""

import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.benchmarks.checks import require
from tests.benchmarks.load import connected
from tests.benchmarks.report import MIB, Result
from tests.support.server import ITEMS, Server


async def run(scale):
    new, used = [], []
    for _ in range(max(1, round(7 * scale))):
        with TemporaryDirectory() as folder:
            new.append(await start(Path(folder, "data")))
            used.append(await start(Path(folder, "data")))
        require(new[-1].items, "a new data folder got no sample catalog")
        require(used[-1].items == new[-1].items, "a restart changed the sample catalog")
    return Result([_row("A new data folder", new), _row("A used one", used)])


class Start(NamedTuple):
    seconds: float
    memory: int
    items: list


async def start(data):
    launched = time.perf_counter()
    with Server(data) as server:
        async with connected(server) as client:
            items = await client.get(ITEMS)
            return Start(time.perf_counter() - launched, client.process.memory_info().rss, items)


def _row(case, starts):
    return {
        "`stampline up`": case,
        "Median ms": 1e3 * median(each.seconds for each in starts),
        "MiB": median(each.memory for each in starts) / MIB,
    }
