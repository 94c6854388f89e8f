"""Failover to a peer's broker, and the mirror."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import pytest

from catalog.items import UpdateItem
from stampline.core.clock import SECOND
from stampline.core.errors import Refused, Unavailable
from stampline.core.probe import ProbeRun
from stampline.core.status import Ticket
from stampline.core.topology import COMMANDS
from stampline.local.faults import Fault
from tests.support.pipeline import ITEM, TIMINGS

QUICK = replace(TIMINGS, failover_after=0.05, mirror_deadline=0.05, breaker_open_for=0.3)
EDIT = UpdateItem(price=99)


@pytest.fixture
def east(regions):
    regions.east.restart(peer=regions.west.backend.broker, timings=QUICK)
    return regions.east


def hang(monkeypatch, stamp):
    attempts = []
    monkeypatch.setattr(
        stamp.broker, "send", lambda *_: attempts.append(1) or asyncio.Event().wait()
    )
    return attempts


async def test_a_mirrored_copy_waits_and_then_costs_one_read(regions, east):
    await east.send(ITEM, EDIT)
    (copy,) = await regions.west.broker.peek(COMMANDS, 0, 9)
    assert copy.enqueued_at - east.now == TIMINGS.mirror_delay * SECOND
    await regions.replicate()
    regions.west.store.reset()
    await regions.west.run()
    assert regions.west.store.calls == {"read": 1}


async def test_a_command_applies_at_the_peer_when_its_stamp_is_lost(regions, east):
    ticket = await east.accept(ITEM, EDIT)
    await regions.west.run()
    assert (await regions.west.status(ticket)).state == "Succeeded"


@pytest.mark.parametrize("how", ["refuses", "hangs"])
async def test_a_peer_out_of_reach_is_counted_and_used_again_at_once(
    regions, east, monkeypatch, how
):
    with monkeypatch.context() as patch:
        regions.west.faults.replace([Fault.BROKER_DOWN] if how == "refuses" else [])
        hang(patch, regions.west)
        for _ in range(5):
            await east.accept(ITEM, EDIT)
    regions.west.faults.replace([])
    await east.accept(ITEM, EDIT)
    assert await east.total("missed_mirrors") == 5
    assert (await east.broker.depth(COMMANDS), await regions.west.broker.depth(COMMANDS)) == (
        (6, 0, 0),
        (0, 1, 0),
    )


async def test_a_failing_broker_is_passed_over_and_tried_again_later(regions, east, monkeypatch):
    with monkeypatch.context() as patch:
        attempts = hang(patch, east)
        for _ in range(10):
            await east.accept(ITEM, EDIT)
    assert (len(attempts), await east.total("failovers")) == (3, 10)
    assert (await regions.west.broker.depth(COMMANDS)).active == 10

    await asyncio.sleep(QUICK.breaker_open_for)
    for _ in range(2):
        await east.accept(ITEM, EDIT)
    assert (await east.broker.depth(COMMANDS)).active == 2


async def test_commands_have_two_copies_while_one_of_them_tries_the_broker_again(regions, east):
    east.faults.replace([Fault.BROKER_DOWN])
    for _ in range(3):
        await east.accept(ITEM, EDIT)
    east.faults.replace([])
    await asyncio.sleep(QUICK.breaker_open_for)
    trying = asyncio.create_task(east.accept(ITEM, EDIT))
    # Arriving with it, the others would be part of its trial.
    await asyncio.sleep(0)
    await asyncio.gather(trying, *(east.accept(ITEM, EDIT) for _ in range(3)))
    assert await east.total("failovers") == 3 + 3
    assert await east.broker.depth(COMMANDS) == (1, 3, 0)


async def test_commands_that_arrive_together_share_a_send_and_a_failover(
    regions, east, monkeypatch
):
    attempts = hang(monkeypatch, east)
    await asyncio.gather(*(east.accept(ITEM, EDIT) for _ in range(20)))
    assert (len(attempts), await east.total("failovers")) == (1, 20)
    assert await regions.west.broker.depth(COMMANDS) == (20, 20, 0)


async def test_a_command_that_is_too_large_takes_none_of_its_company_with_it(regions, east):
    commands = EDIT, UpdateItem(description="x" * 300_000), EDIT
    outcomes = await asyncio.gather(
        *(east.accept(ITEM, each) for each in commands), return_exceptions=True
    )
    assert [type(each) for each in outcomes] == [Ticket, Refused, Ticket]
    assert (await east.broker.depth(COMMANDS), await regions.west.broker.depth(COMMANDS)) == (
        (2, 0, 0),
        (0, 2, 0),
    )


async def test_a_command_of_any_size_is_either_refused_or_queued_with_its_mirror(regions, east):
    accepted = 0
    for size in range(253 * 1024, 256 * 1024, 16):
        with suppress(Refused):
            await east.accept(ITEM, UpdateItem(description="x" * size))
            accepted += 1
    assert 0 < accepted == (await east.broker.depth(COMMANDS)).active
    assert accepted == (await regions.west.broker.depth(COMMANDS)).scheduled


async def test_a_write_is_refused_only_while_both_brokers_are_down(regions, east):
    for stamp in (east, regions.west):
        stamp.faults.replace([Fault.BROKER_DOWN])
    for _ in range(4):
        with pytest.raises(Unavailable):
            await east.accept(ITEM, EDIT)
    east.faults.replace([])
    assert (await east.send(ITEM, EDIT)).state == "Succeeded"


async def test_the_probe_does_not_fail_over(regions, east):
    east.faults.replace([Fault.BROKER_DOWN])
    report = await ProbeRun(east.backend).run()
    assert [check.component for check in report.checks if check.status == "Unhealthy"] == ["broker"]
    assert await regions.west.broker.peek(COMMANDS, 0, 9) == []
