"""One key with two contents: the checker lets a success go only where no library could keep it."""

from collections import Counter
from types import SimpleNamespace

import pytest

from stampline.core import records
from stampline.core.operation import EARLIEST, TIME_SPAN
from stampline.local.drill import clients, network, run
from stampline.local.drill.checker.operations import _check_answers
from stampline.local.drill.ledger import Content, Told
from stampline.local.drill.plan import Fault, Plan

LOSSES = frozenset({Fault.STAMP_LOSS, Fault.REGION_LOSS})


@pytest.fixture(autouse=True)
def every_key_is_reused(monkeypatch):
    monkeypatch.setattr(clients, "_REUSED", 1)


def test_a_key_whose_only_record_went_with_its_region_is_excused_and_counted(monkeypatch):
    monkeypatch.setattr(run, "_STAMP_LOSS", 1)
    monkeypatch.setattr(run, "_REGION_LOSS", 1)
    # Slow replication leaves the lost region with many records of its own.
    monkeypatch.setattr(network, "_LAG", (3, 5))
    for seed in range(20):
        outcome = run.run(seed, Plan(300, LOSSES))
        assert outcome.violations == [], f"seed {seed}"
        if outcome.excused["key-reused-after-region-loss"]:
            return
    pytest.fail("no run met the case")


def test_with_no_region_lost_a_success_that_gives_way_to_later_content_is_a_violation(monkeypatch):
    monkeypatch.setattr(records, "_rank", lambda tier, at: tier * TIME_SPAN + at - EARLIEST)
    outcome = run.run(0, Plan(300, frozenset(Fault) - LOSSES))
    assert "a success is never undone" in [each.rule for each in outcome.violations]
    assert not outcome.excused["key-reused-after-region-loss"]


@pytest.mark.parametrize(
    ("lost_region", "at_hub", "is_excused"),
    [("east", 3, True), (None, 3, False), ("east", 1, False)],
)
def test_the_race_for_a_key_is_between_the_surviving_copies(lost_region, at_hub, is_excused):
    def copy(region, content, time):
        return {"region": region, "fingerprint": content, "acceptedAt": time, "outcome": "applied"}

    winner = copy("west", "other", 2)
    evidence = SimpleNamespace(
        copies={"op": [copy("east", "first", 1), winner, copy("hub", "first", at_hub)]},
        records={"op": winner},
        ledger=SimpleNamespace(lost_region=lost_region),
        excused=Counter(),
        went_with_its_stamp=lambda *_: False,
        went_with_its_region=lambda *_: False,
    )
    ref = SimpleNamespace(entity=SimpleNamespace(any_region=True))
    sent = SimpleNamespace(id="op", by_library=False, ref=ref)
    told = Content(told=[Told(0, "hub", "Succeeded")])
    violations = [*_check_answers(evidence, sent, "first", told, "IdempotencyKeyReused")]
    assert (len(violations), evidence.excused.total()) == (not is_excused, is_excused)
