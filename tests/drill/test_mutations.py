"""The drill can fail: with any one safeguard taken out of the library, it names a broken rule."""

import pytest

from stampline.core import transaction
from stampline.core.dispatch import Dispatcher
from stampline.core.erasure import Eraser
from stampline.core.healing.healer import Healer
from stampline.core.sweeper import Sweeper
from stampline.core.transaction import Transaction
from stampline.local.drill.plan import Plan
from stampline.local.drill.run import run


async def do_nothing(*_):
    return True


def remove_deduplication(monkeypatch):
    decide, writes = Transaction.decide, Transaction.writes

    async def decide_again(self, operation, *, may_wait):
        self._documents.pop(operation.envelope.operation, None)
        await decide(self, operation, may_wait=may_wait)

    async def overwriting_records(self, *arguments):
        return [
            write._replace(verb="upsert") if write.document.get("kind") == "record" else write
            for write in await writes(self, *arguments)
        ]

    monkeypatch.setattr(Transaction, "decide", decide_again)
    monkeypatch.setattr(Transaction, "writes", overwriting_records)


def remove_the_etag_check(monkeypatch):
    save = transaction.save
    monkeypatch.setattr(transaction, "save", lambda *both: save(*both)._replace(etag=None))


def remove(owner, method):
    return lambda monkeypatch: monkeypatch.setattr(owner, method, do_nothing)


MUTATIONS = {
    "deduplication": (remove_deduplication, "one effect per operation"),
    "healing": (remove(Healer, "consume"), "state holds every applied operation"),
    "sweeper": (remove(Sweeper, "sweep"), "a committed change is published"),
    "etag-check": (remove_the_etag_check, "a command is decided on the state it meets"),
    "mirror": (remove(Dispatcher, "_mirror"), "accepted means kept"),
    "erasure": (remove(Eraser, "erase_what_is_due"), "deleted text is erased"),
}


@pytest.mark.parametrize(("mutate", "rule"), MUTATIONS.values(), ids=MUTATIONS)
def test_the_drill_notices_a_missing_safeguard(mutate, rule, monkeypatch):
    mutate(monkeypatch)
    broken = (each.rule for seed in range(100) for each in run(seed, Plan(300)).violations)
    assert rule in broken
