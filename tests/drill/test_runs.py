from random import Random

from stampline.core.entity import Ref
from stampline.local.drill.plan import Fault, Plan
from stampline.local.drill.report import Totals
from stampline.local.drill.run import run
from stampline.local.drill.shop import entities as shop
from stampline.local.drill.shop.traffic import Shop
from stampline.local.drill.workload import Request

NO_FAULTS = frozenset()


class SteadyVotes(Shop):
    def __init__(self, random: Random):
        super().__init__(random)
        self.sent = 0

    def burst(self):
        self.sent += 1
        if self.sent == 1:
            return [Request(Ref(shop.items, "kettle"), shop.Save(name="Kettle", price=1))]
        return [Request(Ref(shop.votes, f"vote{self.sent}", "kettle"), shop.Cast(stars=3))]


def test_every_promise_holds_through_every_kind_of_fault():
    totals = Totals(0)
    for seed in range(40):
        outcome = run(seed, Plan())
        assert outcome.violations == [], f"seed {seed}"
        totals.add(outcome)
        if seed >= 7 and all(totals.faults[fault] for fault in Fault):
            break
    assert totals.operations == 1000 * (seed + 1)
    assert [fault for fault in Fault if not totals.faults[fault]] == []
    for work in ("heals", "swept", "erased", "failovers", "missed_mirrors"):
        assert totals.work[work], work


def test_with_no_faults_nothing_is_sent_again():
    outcome = run(0, Plan(faults=NO_FAULTS))
    assert (outcome.violations, outcome.faults.total(), outcome.work["swept"]) == ([], 0, 0)
    assert (outcome.work["failovers"], outcome.work["missed_mirrors"]) == (0, 0)
    assert outcome.work["repeated_events"] == 0


def test_steady_votes_from_three_regions_are_never_swept_and_cause_a_tenth_of_a_heal_at_most():
    outcome = run(0, Plan(faults=NO_FAULTS, workload=SteadyVotes))
    assert (outcome.violations, outcome.work["swept"]) == ([], 0)
    assert outcome.work["heals"] <= 0.1 * outcome.operations
