"""Stampline and the textbook outbox, each running on the real SDKs, behind one interface.

`send(commands)` accepts each (item id, fields, whether it creates) and gives the operations' ids.
`finish()` does whatever work is put off, and `changes_to(id)` is how many an item has had.
"""

import asyncio
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import replace
from random import Random
from types import SimpleNamespace

from azure.servicebus.aio import ServiceBusClient

from catalog.items import SaveItem, UpdateItem, items
from stampline.adapters.cosmos.account import client_for
from stampline.adapters.credentials import Credentials
from stampline.adapters.service_bus.broker import CLIENT_OPTIONS, ServiceBusBroker
from stampline.adapters.settings import Settings
from stampline.core.entity import Ref
from stampline.core.topology import COMMANDS, DATA
from stampline.local.faults import Faults
from stampline.local.functions import Function
from stampline.local.listeners.queue import QueueListener
from tests.benchmarks import traffic
from tests.benchmarks.comparisons.textbook import SENDERS, Textbook, sender_pools
from tests.benchmarks.in_process import extra_sweep, submit_all
from tests.support.server import catalog_app
from tests.wire.azure import services
from tests.wire.hosting import hosted_on


def _client(azure):
    address = azure.service_bus.connection_string
    return ServiceBusClient.from_connection_string(address, **CLIENT_OPTIONS)


@asynccontextmanager
async def _broker(azure):
    """With as many senders as in Azure. The stand-in's address would get the emulator's two."""
    broker = ServiceBusBroker(_client(azure), admin=None, senders=SENDERS)
    try:
        yield broker
    finally:
        await broker.close()


@asynccontextmanager
async def stampline(azure, concurrency):
    async def send(commands):
        submissions = (
            (items, id, (SaveItem if creates else UpdateItem)(**fields), None)
            for id, fields, creates in commands
        )
        return await submit_all([stamp.environment], submissions)

    async def changes_to(id):
        name = Ref(items, id).document_id
        return (await backend.store.read(DATA, id, [name])).documents[name]["count"]

    async with services(azure.settings) as opened, _broker(azure) as broker:
        backend = replace(opened.backend(), broker=broker)
        app = replace(catalog_app(), extensions=deepcopy(catalog_app().extensions))
        app.extensions["serviceBus"]["maxConcurrentCalls"] = concurrency
        # With the trigger's own delay between polls of the feed, and every timer.
        async with hosted_on(backend, Faults(), timers=True, longest_poll=60, app=app) as stamp:
            sweep = extra_sweep(stamp.environment)
            yield SimpleNamespace(send=send, finish=sweep, changes_to=changes_to)


@asynccontextmanager
async def textbook(azure, concurrency):
    settings, random = Settings(azure.settings), Random(1)

    async def send(commands):
        waiting, operations = iter(commands), []

        async def produce():
            for command in waiting:
                operations.append(operation := traffic.new_id(random))
                await outbox.accept(operation, *command)

        await asyncio.gather(*(produce() for _ in range(traffic.PRODUCERS)))
        return operations

    async def until_settled():
        while await broker.peek(COMMANDS, 0, 1):
            await asyncio.sleep(0.05)

    async def changes_to(id):
        return (await outbox.read(id, id))["version"]

    async with (
        client_for(settings.cosmos, Credentials(), settings.region) as cosmos,
        _client(azure) as service_bus,
        sender_pools(service_bus) as senders,
        _broker(azure) as broker,
    ):
        container = cosmos.get_database_client(settings.database).get_container_client(DATA.name)
        outbox = Textbook(container, senders)
        function = Function("handle", {"name": "message"}, None, outbox.handle, False, True)
        options = {"maxConcurrentCalls": concurrency}
        listener = QueueListener(function, COMMANDS, broker, Faults(), options)
        listening = asyncio.create_task(listener.run())
        try:
            yield SimpleNamespace(send=send, finish=until_settled, changes_to=changes_to)
        finally:
            listening.cancel()
            await asyncio.wait([listening])
