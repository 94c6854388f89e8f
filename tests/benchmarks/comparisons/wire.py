"""Stampline beside the textbook outbox, on the real SDKs against stand-ins that add 5 ms."""

import asyncio
import time
from collections import Counter
from functools import partial
from random import Random
from statistics import median

import orjson

from stampline.local.controls import EVENT_LOG
from tests.benchmarks import traffic
from tests.benchmarks.checks import one_event_each, require
from tests.benchmarks.comparisons import wire_sides
from tests.benchmarks.report import Result
from tests.wire.azure import Azure

_DELAY_MS = 5
_ROUNDS = 3
_CONCURRENCIES = (16, 64, 256)
# What the Functions host makes of host.json's 128 on two cores.
_OUR_CONCURRENCY = 256


def distinct_items(random, count):
    """Half creates and half updates, each of an item of its own, and what must exist first."""
    ids = [traffic.new_id(random) for _ in range(count)]
    existing, new = ids[::2], ids[1::2]
    commands = [(id, {"description": traffic.text(random, 1000)}, False) for id in existing]
    commands += _creates(random, new)
    random.shuffle(commands)
    return _creates(random, existing), commands


def one_item(random, count):
    id = traffic.new_id(random)
    updates = [(id, {"description": traffic.text(random, 1000)}, False) for _ in range(count)]
    return _creates(random, [id]), updates


def _creates(random, ids):
    return [(id, traffic.item(random), True) for id in ids]


# How many commands take Stampline and the textbook about as long. A shorter run would mostly show
# whether the last event met the half second between two polls of the feed.
_CASES = {"Distinct items": (distinct_items, 6000, 3000), "One item": (one_item, 4000, 200)}


async def run(scale):
    rows = []
    for name, (case, *counts) in _CASES.items():
        our_count, their_count = (round(count * scale) for count in counts)
        trials = {
            each: await measure(
                partial(wire_sides.textbook, concurrency=each), case, their_count // 3
            )
            for each in _CONCURRENCIES
        }
        best = max(trials, key=lambda each: trials[each]["Commands/s"])
        sides = {
            f"Stampline, {_OUR_CONCURRENCY} at once": (
                partial(wire_sides.stampline, concurrency=_OUR_CONCURRENCY),
                our_count,
            ),
            f"textbook, {best} at once": (
                partial(wire_sides.textbook, concurrency=best),
                their_count,
            ),
        }
        rounds = [
            {title: await measure(side, case, count) for title, (side, count) in sides.items()}
            for _ in range(_ROUNDS)
        ]
        for title, figures in rounds[0].items():
            medians = {key: median(each[title][key] for each in rounds) for key in figures}
            rows.append({"Case": f"{name}: {title}", **medians})
    ours, theirs, ours_hot, theirs_hot = rows
    trips = "Store round trips each"
    return Result(
        rows,
        {
            "round_trips_vs_textbook": theirs[trips] / ours[trips],
            "wire_vs_textbook": ours["Commands/s"] / theirs["Commands/s"],
            "hot_item_vs_textbook": ours_hot["Commands/s"] / theirs_hot["Commands/s"],
        },
    )


async def measure(open_side, case, count):
    """On new stand-ins and a new event loop, so that nothing of one run is left in the next."""

    def alone():
        with Azure() as azure:
            return asyncio.run(_measure(azure, open_side, *case(Random(0), count)))

    return await asyncio.to_thread(alone)


async def _measure(azure, open_side, before, commands):
    bus, cosmos = azure.service_bus, azure.cosmos
    async with open_side(azure) as side:
        operations = await side.send(before)
        await _until_published(bus, len(operations))
        await side.finish()
        cosmos.inject({"on": ["batch", "read", "query", "feed", "metadata"], "delay_ms": _DELAY_MS})
        bus.inject(*({"on": on, "delay_ms": _DELAY_MS} for on in ("send", "settle", "manage")))
        cosmos.requests()
        started, cpu_before = time.perf_counter(), time.process_time()
        operations += await side.send(commands)
        await _until_published(bus, len(operations))
        await side.finish()
        seconds, cpu = time.perf_counter() - started, time.process_time() - cpu_before
        trips = len(cosmos.requests())
        changes = Counter(id for id, *_ in [*before, *commands])
        for id in [*changes][:: max(1, len(changes) // 50)]:
            require(await side.changes_to(id) == changes[id], "an item has the wrong history")
    one_event_each(operations, [*map(orjson.loads, bus.bodies(EVENT_LOG.path))])
    count = len(commands)
    return {
        "Commands/s": count / seconds,
        "Store round trips each": trips / count,
        "CPU µs each": 1e6 * cpu / count,
    }


async def _until_published(bus, count):
    while await asyncio.to_thread(bus.count, EVENT_LOG.path) < count:
        await asyncio.sleep(0.05)
