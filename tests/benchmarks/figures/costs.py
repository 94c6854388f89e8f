"""What a command asks of the store and the broker, with one stamp and with three."""

import asyncio
import time
from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import orjson

from catalog.items import SaveItem, UpdateItem, items
from catalog.ratings import AddRating, ratings
from stampline.cli.capacity.figures import REPLACE_FACTOR, query_ru, read_ru, write_ru
from stampline.core.topology import CHECKS, COMMANDS
from tests.benchmarks import traffic
from tests.benchmarks.checks import one_event_each
from tests.benchmarks.in_process import extra_sweep, local_stamps, submit_all
from tests.benchmarks.report import Result
from tests.benchmarks.topic import Topic


async def run(scale):
    return Result([row for stamps in (1, 3) for row in await measure(stamps, round(3000 * scale))])


async def measure(stamps, count):
    random = Random(0)
    ids = [traffic.new_id(random) for _ in range(count)]
    cases = {
        "Create of 1 KB": [(items, id, SaveItem(**traffic.item(random)), None) for id in ids],
        "Update of its price": [(items, id, UpdateItem(price=1), None) for id in ids],
        "Rating": [(ratings, traffic.new_id(random), AddRating(rating=3), id) for id in ids],
    }
    rows, accepted = [], []
    with TemporaryDirectory() as folder:
        async with local_stamps(Path(folder), stamps) as (environments, regions):
            topics, used = [Topic(Path(folder), number) for number in range(stamps)], Counter()
            sweeps = {each.backend: extra_sweep(each) for each in environments}
            for region in regions:
                _count_into(used, region, stamps)
            for name, commands in cases.items():
                used.clear()
                cpu_before = time.process_time()
                accepted += await submit_all(environments, commands)
                for topic in topics:
                    await topic.until_it_has(accepted)
                await _until_at_rest(sweeps)
                used["CPU µs"] = 1e6 * (time.process_time() - cpu_before)
                case = {"Each": name, "Stamps": stamps}
                rows.append(case | {heading: used[heading] / count for heading in _HEADINGS})
            for topic in topics:
                one_event_each(accepted, topic.events())
    return rows


_HEADINGS = ["Documents", "Bytes", "Store calls", "Messages", "RU", "CPU µs"]


async def _until_at_rest(sweeps):
    """Until every mirror and check is done, and the sweepers have read it all."""
    for backend, sweep in [*sweeps.items()] * 2:
        for queue in (COMMANDS, CHECKS):
            while await backend.broker.peek(queue, 0, 1):
                await asyncio.sleep(0.1)
        await sweep()


def _count_into(used, region, regions):
    """The charges are those of `stampline capacity`, by which a write is paid in every region."""

    def size(documents):
        return sum(len(orjson.dumps(each)) for each in documents)

    def commit(_, container, partition, writes):
        for verb, document, _ in writes:
            bytes_written = size([document])
            charge = write_ru(bytes_written) * (REPLACE_FACTOR if verb == "replace" else 1)
            used.update({"Documents": 1, "Bytes": bytes_written, "RU": charge * regions})

    def read(found, container, partition, ids, session=None):
        used["RU"] += (read_ru if len(ids) == 1 else query_ru)(size(found.documents.values()))

    def scan(documents, *_):
        used["RU"] += query_ru(size(documents))

    def changes(page, *_):
        used["RU"] += sum(read_ru(size([each])) for each in page.documents) or read_ru(0)

    def send(_, destination, messages):
        used["Messages"] += len(messages)

    def watch(service, count):
        call = getattr(service, count.__name__)

        async def counted(*arguments):
            used["Store calls"] += service is region.store
            count(result := await call(*arguments), *arguments)
            return result

        setattr(service, count.__name__, counted)

    for count in (commit, read, scan, changes):
        watch(region.store, count)
    watch(region.broker, send)
