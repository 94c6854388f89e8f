"""Which faults strike, and when. Each run draws its own mix, so that rare pairs get their turn."""

from collections import Counter
from random import Random

from stampline.local.drill.ledger import Ledger, Struck
from stampline.local.drill.loop import SimulatedLoop
from stampline.local.drill.plan import (
    FAULTS_END,
    LONGEST_OUTAGE,
    STAMPS,
    WAVE_SECONDS,
    WAVES,
    Fault,
)

# The usual chance at each opportunity: a call, a delivery, a batch or a new instance.
_CHANCES = {
    Fault.CRASH: 0.0005,
    Fault.THROTTLING: 0.01,
    Fault.UNKNOWN_OUTCOME: 0.01,
    Fault.STALE_READ: 0.04,
    Fault.DUPLICATE: 0.02,
    Fault.REORDER: 0.05,
    Fault.LOCK_LOSS: 0.02,
    Fault.FEED_SKIP: 0.04,
    Fault.FEED_REPEAT: 0.03,
    Fault.FEED_LATE: 0.01,
    Fault.SPLIT_BATCH: 0.03,
    Fault.CLOCK_SKEW: 0.5,
}
_INTENSITIES = (0, 0.3, 1, 1, 3)
# The chance that a wave has one.
_OUTAGES = {Fault.STORE_OUTAGE: 0.3, Fault.BROKER_OUTAGE: 0.3, Fault.ISOLATION: 0.5}


class Faults:
    def __init__(
        self, allowed: frozenset[Fault], loop: SimulatedLoop, random: Random, ledger: Ledger
    ) -> None:
        self.loop = loop
        self.random = random
        self.ledger = ledger
        self._allowed = allowed
        self.draw = random.random
        self.chances = dict.fromkeys(_CHANCES, 0.0)
        self.outages: Counter[tuple[Fault, str]] = Counter()

    def start(self, origin: float) -> None:
        """They follow the timetable from `origin`, and then stop."""
        random = self.random
        self.loop.call_at(origin + FAULTS_END, self._stop)
        for fault, chance in _CHANCES.items():
            if fault in self._allowed:
                self.chances[fault] = chance * random.choice(_INTENSITIES)
        for wave in WAVES:
            for fault, chance in _OUTAGES.items():
                if fault in self._allowed and random.random() < chance:
                    start = origin + wave + random.uniform(0, WAVE_SECONDS)
                    seconds = random.uniform(1, random.choice((10, LONGEST_OUTAGE)))
                    self.loop.call_at(start, self._begin, fault, random.choice(STAMPS), seconds)

    def _stop(self) -> None:
        self.chances = dict.fromkeys(_CHANCES, 0.0)

    def strikes(self, fault: Fault, where: str, subject: str | None = None) -> bool:
        if self.draw() >= self.chances[fault]:
            return False
        self.note(fault, where, subject)
        return True

    def note(self, fault: Fault, where: str, subject: str | None = None) -> None:
        self.ledger.faults.append(Struck(self.loop.now, fault, where, subject))

    def connects(self, one: str, other: str) -> bool:
        outages = self.outages
        return one == other or not (
            outages and ((Fault.ISOLATION, one) in outages or (Fault.ISOLATION, other) in outages)
        )

    def _begin(self, outage: Fault, stamp: str, seconds: float) -> None:
        self.note(outage, f"{stamp}, until {self.loop.now + seconds:.3f}")
        self.outages[outage, stamp] += 1
        self.loop.call_later(seconds, self._end, outage, stamp)

    def _end(self, outage: Fault, stamp: str) -> None:
        self.outages -= Counter([(outage, stamp)])
