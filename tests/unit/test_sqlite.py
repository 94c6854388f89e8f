"""What the embedded backend does beyond the contract."""

import asyncio
import sqlite3
import threading
from contextlib import closing

import pytest

from stampline.adapters.sqlite.broker import SqliteBroker
from stampline.adapters.sqlite.database import Database
from stampline.core.clock import SECOND
from stampline.core.errors import Conflict, NewerFormat, Unavailable
from stampline.core.ports import KeyRange, Message, Write
from stampline.core.topology import COMMANDS, DATA
from stampline.local.drill.loop import SimulatedLoop
from stampline.local.faults import Faults
from stampline.local.functions import Function
from stampline.local.listeners.queue import QueueListener
from tests.support.pipeline import Time
from tests.support.sqlite_store import SqliteStore


async def test_every_commit_is_synced_to_a_write_ahead_log(tmp_path):
    with closing(Database(tmp_path / "a.db", "CREATE TABLE t (n)")) as database:
        assert database.run("PRAGMA journal_mode") == [("wal",)]
        assert database.run("PRAGMA synchronous") == [(2,)]


async def test_no_writer_is_told_of_success_when_the_shared_transaction_fails(tmp_path):
    with closing(Database(tmp_path / "a.db", "CREATE TABLE t (n)")) as database:
        database.run("PRAGMA max_page_count = 5")
        outcomes = await asyncio.gather(
            database.write(lambda: database.run("INSERT INTO t VALUES (1)")),
            database.write(lambda: database.run("INSERT INTO t VALUES (?)", "x" * 100_000)),
            return_exceptions=True,
        )
        assert [type(outcome) for outcome in outcomes] == [Unavailable, Unavailable]
        await database.write(lambda: database.run("INSERT INTO t VALUES (2)"))
        assert database.run("SELECT n FROM t") == [(2,)]


async def test_a_file_from_a_later_release_is_not_opened(tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(NewerFormat):
        SqliteBroker(tmp_path / "a.db")


async def test_restarts_release_locks_and_use_up_no_deliveries(tmp_path):
    with closing(SqliteBroker(tmp_path / "a.db")) as broker:
        await broker.send(COMMANDS.name, [Message("m", b"{}")])
    for _ in range(COMMANDS.max_deliveries + 2):
        with closing(SqliteBroker(tmp_path / "a.db")) as broker:
            (delivery,) = await broker.receive(COMMANDS, 1, 0)
            assert delivery.count == 1


async def test_expired_documents_leave_the_file():
    clock = Time()
    store = SqliteStore(":memory:", clock=clock)
    brief = {"id": "a", "partition": "p", "ttl": 1, "sort": {"k": "v"}}
    await store.commit(DATA, "p", [Write("create", brief)])
    clock.now += 60 * SECOND
    await store.commit(DATA, "p", [Write("create", {"id": "b", "partition": "p"})])
    assert store.keeper._database.run("SELECT id FROM documents") == [("b",)]
    assert store.keeper._database.run("SELECT * FROM sort_keys") == []
    store.close()


def hold_the_disk(database):
    """Until the event is set, no commit gets there."""
    free = threading.Event()
    database._syncer.submit(free.wait, 10)
    return free


async def test_a_message_is_neither_confirmed_nor_seen_until_it_is_on_disk(tmp_path):
    with closing(SqliteBroker(tmp_path / "a.db")) as broker:
        free = hold_the_disk(broker._database)
        sending = asyncio.create_task(broker.send(COMMANDS.name, [Message("m", b"{}")]))
        receiving = asyncio.create_task(broker.receive(COMMANDS, 1, 60))
        await asyncio.sleep(0.05)
        assert (sending.done(), receiving.done()) == (False, False)
        assert await broker.peek(COMMANDS, 0, 1) == []
        # The sender gives up, and the receiver is still woken.
        sending.cancel()
        free.set()
        (delivery,) = await asyncio.wait_for(receiving, 5)
        assert delivery.message.id == "m"


async def test_writers_that_share_a_transaction_see_each_others_documents(tmp_path):
    def commit(verb, key):
        document = {"id": "a", "partition": "p", "sort": {"k": key}}
        return store.commit(DATA, "p", [Write(verb, document)])

    with closing(SqliteStore(tmp_path / "a.db")) as store:
        writes = commit("create", "1"), commit("create", "2"), commit("replace", "3")
        outcomes = await asyncio.gather(*writes, return_exceptions=True)
        assert [type(each) for each in outcomes] == [type(None), Conflict, type(None)]
        found = await store.scan(DATA, KeyRange("k", "0", "9"), 10)
        assert [each["sort"] for each in found] == [{"k": "3"}]
        assert len(store.keeper._database.run("SELECT * FROM sort_keys")) == 1


async def test_a_receiver_that_gives_up_leaves_an_expired_message_to_one_other(tmp_path):
    clock = Time()
    with closing(SqliteBroker(tmp_path / "a.db", clock=clock)) as broker:
        await broker.send(COMMANDS.name, [Message("m", b"{}")])
        await broker.receive(COMMANDS, 1, 0)
        clock.now += 61 * SECOND
        free = hold_the_disk(broker._database)
        impatient = asyncio.create_task(broker.receive(COMMANDS, 1, 0))
        await asyncio.sleep(0.02)
        impatient.cancel()
        await asyncio.sleep(0.02)
        others = asyncio.gather(*(broker.receive(COMMANDS, 1, 0.3) for _ in range(3)))
        await asyncio.sleep(0.02)
        free.set()
        (delivery,) = [each for deliveries in await others for each in deliveries]
        assert delivery.count == 2
        await broker.complete(delivery)


async def test_the_database_takes_writes_after_every_task_was_cancelled(tmp_path):
    with closing(Database(tmp_path / "a.db", "CREATE TABLE t (n)")) as database:
        threading.Timer(0.1, hold_the_disk(database).set).start()
        database.write(lambda: database.run("INSERT INTO t VALUES (1)"))
        await asyncio.sleep(0.02)
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await database.write(lambda: database.run("INSERT INTO t VALUES (2)"))
        assert (2,) in database.run("SELECT n FROM t")


async def test_a_listener_that_cannot_settle_does_not_take_in_the_backlog():
    invoked = []

    async def body(message):
        invoked.append(message)

    with closing(SqliteBroker(":memory:")) as broker:
        await broker.send(COMMANDS.name, [Message(f"m{at}", b"{}") for at in range(100)])
        broker._database.run("PRAGMA query_only = ON")
        function = Function("f", {"name": "message"}, None, body, False, True)
        listener = QueueListener(function, COMMANDS, broker, Faults(), {"maxConcurrentCalls": 4})
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(listener.run(), 0.3)
    assert len(invoked) == 8


def test_a_listener_keeps_the_lock_of_a_slow_message_and_renews_no_quick_ones(monkeypatch):
    loop, invoked, renewed = SimulatedLoop(), [], set()

    async def body(message):
        invoked.append(message.message_id)
        await asyncio.sleep(200 if message.message_id == "slow" else 3)

    async def listen():
        await broker.send(COMMANDS.name, [Message(id, b"{}") for id in ["slow", *["quick"] * 99]])
        function = Function("f", {"name": "message"}, None, body, False, True)
        listener = QueueListener(function, COMMANDS, broker, Faults(), {"maxConcurrentCalls": 2})
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(listener.run(), 600)

    with closing(SqliteBroker(":memory:", clock=loop.clock)) as broker:
        renew = broker.renew
        monkeypatch.setattr(broker, "renew", lambda at: renewed.add(at.message.id) or renew(at))
        loop.run(listen())
    assert (invoked.count("slow"), renewed) == (1, {"slow"})


async def test_a_read_during_a_sync_sees_only_what_is_on_disk(tmp_path):
    with closing(Database(tmp_path / "a.db", "CREATE TABLE t (n)")) as database:
        free = hold_the_disk(database)
        writing = database.write(lambda: database.run("INSERT INTO t VALUES (1)"))
        await asyncio.sleep(0.02)
        during = database.run("SELECT n FROM t")
        free.set()
        await writing
        assert (during, database.run("SELECT n FROM t")) == ([], [(1,)])
