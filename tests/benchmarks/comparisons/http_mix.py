"""The request mix of Microsoft's reference load test, beside an empty function on the same host."""

import shutil
import time
from pathlib import Path
from random import Random
from statistics import median
from tempfile import TemporaryDirectory

from tests.benchmarks import traffic
from tests.benchmarks.checks import require
from tests.benchmarks.load import new_server
from tests.benchmarks.report import Result
from tests.benchmarks.workloads import creations, verify_summaries
from tests.support.server import ITEMS, ROOT

_MIX = {"list": 2, "read": 20, "rate": 10, "comment": 2}
_ITEMS = 1000
_ROUNDS = 5
_EMPTY_APP = """
import azure.functions as func

app = func.FunctionApp()


@app.route("{*path}")
async def empty(req: func.HttpRequest) -> func.HttpResponse:
    return func.HttpResponse()
"""


async def run(scale):
    random = Random(0)
    ids = [traffic.new_id(random) for _ in range(_ITEMS)]
    with TemporaryDirectory() as folder:
        _write_empty_app(Path(folder))
        async with new_server() as catalog, new_server(cwd=folder) as empty:
            await catalog.prepare(created := creations(random, ids))
            rounds, everything = {"The catalog": [], "An empty function": []}, []
            for _ in range(_ROUNDS):
                everything += (requests := _mix(random, ids, round(500 * scale)))
                for results, client in zip(rounds.values(), (catalog, empty), strict=True):
                    results.append(await _round(client, requests))
            catalog.verified_events()
            await _verify_reads(catalog, [item for *_, item in created])
            await verify_summaries(catalog, everything)
    rows = [
        {"Handler": name, **{key: median(each[key] for each in results) for key in results[0]}}
        for name, results in rounds.items()
    ]
    return Result(rows, {"http_vs_empty": rows[0]["Requests/s"] / rows[1]["Requests/s"]})


async def _verify_reads(client, items):
    first = sorted(item["name"] for item in items)[:100]
    require([each["name"] for each in await client.get(ITEMS)] == first, "the list is wrong")
    for item in items:
        found = await client.get(f"{ITEMS}/{item['id']}")
        require(item.items() <= found.items(), "an item is not as it was sent")


def _write_empty_app(folder):
    (folder / "function_app.py").write_text(_EMPTY_APP)
    shutil.copy(ROOT / "host.json", folder)


async def _round(client, requests):
    """The clock runs until the last event, so a consumer that falls behind lowers the rate."""
    encoded = client.encode(requests)
    started = time.perf_counter()
    sent = await client.send(encoded)
    await client.until_published()
    seconds = time.perf_counter() - started
    require(sent.generator_load < 0.9, "the load generator was the limit, not the server")
    return {
        "Requests/s": sent.count / seconds,
        # Each connection always has one request under way.
        "Mean ms": 1e3 * traffic.PRODUCERS / sent.rate,
        "Last event, ms later": 1e3 * (seconds - sent.seconds),
        "Generator %": 100 * sent.generator_load,
    }


def _mix(random, ids, times):
    kinds = [kind for kind, count in _MIX.items() for _ in range(count * times)]
    random.shuffle(kinds)
    chosen = traffic.zipf(random, ids, len(kinds))
    return [_request(random, kind, f"{ITEMS}/{id}") for kind, id in zip(kinds, chosen, strict=True)]


def _request(random, kind, item):
    match kind:
        case "list":
            return "GET", ITEMS
        case "read":
            return "GET", item
        case "rate":
            return "POST", f"{item}/ratings", {"rating": random.randint(1, 5)}
    comment = {"authorName": traffic.text(random, 12), "text": traffic.text(random, 200)}
    return "POST", f"{item}/comments", comment
