"""The catalog's stamps in this process, as `stampline up` runs them but with no HTTP server."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

from catalog.items import items
from stampline import submit
from stampline.local.data_folder import DataFolder
from stampline.local.embedded import embedded_stamp
from stampline.local.network import Network
from stampline.local.regions import open_regions
from stampline.local.server import running
from stampline.local.stamp import LOCAL_TIMINGS
from stampline.triggers.wiring import hosted_in, stamp_of
from stampline.web.access import Keys
from tests.benchmarks.traffic import PRODUCERS
from tests.support.server import catalog_app


@asynccontextmanager
async def local_stamps(data, count=1):
    """Gives each stamp's environment, and its region."""
    async with AsyncExitStack() as stack:
        regions = await stack.enter_async_context(open_regions(DataFolder(data), count))
        stamps = [
            embedded_stamp(catalog_app(), regions, number, "", Keys(), LOCAL_TIMINGS)
            for number in range(count)
        ]
        for stamp in stamps:
            await stack.enter_async_context(running(stamp))
        await stack.enter_async_context(Network(regions).running())
        yield [stamp.environment for stamp in stamps], regions


def extra_sweep(environment):
    """Gives a function that reads what the timer has not yet, so that this counts too."""
    hosted_in.set(environment)
    sweeper, turn = stamp_of(items).sweeper, asyncio.Lock()
    sweep = sweeper.sweep

    # Together, both would read the same pages, and one would lose its ETag.
    async def in_turn():
        async with turn:
            await sweep()

    sweeper.sweep = in_turn
    return in_turn


async def submit_all(environments, commands):
    """Submits each (entity, id, command, parent id), spread over the stamps. Gives their ids."""
    waiting, operations = iter(commands), []

    async def produce(number):
        hosted_in.set(environments[number % len(environments)])
        for entity, id, command, parent_id in waiting:
            operations.append((await submit(entity, id, command, parent_id=parent_id)).id)

    await asyncio.gather(*map(produce, range(PRODUCERS)))
    return operations
