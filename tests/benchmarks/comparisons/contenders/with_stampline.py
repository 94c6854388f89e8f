"""`submit`, then the catalog's own functions behind the local host's triggers, timers included."""

import asyncio
import time

from catalog.items import SaveItem, items
from stampline.core.topology import COMMANDS
from stampline.local import process
from stampline.local.controls import EVENT_LOG
from tests.benchmarks.checks import one_event_each, require
from tests.benchmarks.in_process import extra_sweep, local_stamps, submit_all
from tests.benchmarks.topic import Topic
from tests.benchmarks.traffic import PRODUCERS


def seconds_for(commands, folder, producers):
    require(producers == PRODUCERS, f"it always has {PRODUCERS} producers")
    return process.run(_seconds_for(commands, folder))


async def _seconds_for(commands, folder):
    async with local_stamps(folder) as (environments, (region,)):
        sweep = extra_sweep(environments[0])
        started = time.perf_counter()
        saves = ((items, id, SaveItem(**fields), None) for id, fields in commands.items())
        operations = await submit_all(environments, saves)
        while await region.broker.peek(COMMANDS, 0, 1):
            await asyncio.sleep(0.02)
        while (await region.broker.depth(EVENT_LOG)).active < len(commands):
            await asyncio.sleep(0.02)
        await sweep()
        seconds = time.perf_counter() - started
        one_event_each(operations, events := Topic(folder).events())
    require({event["subject"] for event in events} == commands.keys(), "an item is missing")
    return seconds
