"""What a workload asks of the busiest stamp's broker and of its region's store, each second."""

from dataclasses import dataclass
from typing import NamedTuple

from stampline.cli.capacity import figures
from stampline.cli.capacity.figures import MB, OVERHEADS, query_ru, read_ru, write_ru
from stampline.core.checkpoints import SPACING
from stampline.core.healing.checks import CHECKS_PER_MESSAGE


@dataclass(frozen=True)
class Workload:
    # Bytes of data in a command, and so in its one event and in its entity's state.
    size: int
    # Commands a second, over all stamps.
    rate: float
    stamps: int = 1
    may_fail: int = 0
    subscribers: int = 1
    writes_per_entity: int = 10
    conflict_percent: float = 1
    utilization_percent: float = 70

    # Measured figures, which take the place of published ones.
    ru_per_command: float | None = None
    load_mbps: float | None = None
    load_units: int = 1
    pu_mbps: float | None = None

    @property
    def own_rate(self) -> float:
        return self.rate / (self.stamps - self.may_fail)

    @property
    def mirror_rate(self) -> float:
        """The last stamp standing still gets the mirrors that its lost peer had scheduled."""
        return self.rate / max(self.stamps - self.may_fail, 2) if self.stamps > 1 else 0

    @property
    def check_rate(self) -> float:
        """Every stamp checks every stamp's writes."""
        return self.rate if self.stamps > 1 else 0

    @property
    def feed_batches(self) -> float:
        polls = min(self.rate, figures.FEED_POLLS_PER_SECOND)
        return max(polls, 2 * self.rate / figures.CHANGES_PER_BATCH)


class Flow(NamedTuple):
    name: str
    messages: float
    size: float
    receivers: int = 1
    filters: int = 0

    @property
    def mb_in(self) -> float:
        return self.messages * self.size / MB

    @property
    def mb_out(self) -> float:
        return self.mb_in * self.receivers

    @property
    def credits(self) -> float:
        return self.messages * (1 + self.receivers + self.filters)


class Charge(NamedTuple):
    name: str
    rate: float
    ru_each: float

    @property
    def ru(self) -> float:
        return self.rate * self.ru_each


def flows(work: Workload) -> list[Flow]:
    command, event = work.size + OVERHEADS.command, work.size + OVERHEADS.event
    # Each batch of the feed ends with a message that is not full.
    batches = min(work.feed_batches + work.rate / CHECKS_PER_MESSAGE, work.check_rate)
    every = [
        Flow("commands", work.own_rate, command),
        Flow("mirrors", work.mirror_rate, command),
        # The probes' subscription has a filter too.
        Flow("events", work.rate, event, work.subscribers, filters=work.subscribers + 1),
        Flow("checks", batches, OVERHEADS.check * work.check_rate / (batches or 1)),
    ]
    return [flow for flow in every if flow.messages]


def charges(work: Workload) -> list[Charge]:
    """Every region applies every write and reads every change, whichever stamp accepted it."""
    record, entity = work.size + OVERHEADS.record, work.size + OVERHEADS.entity
    creates = work.rate / work.writes_per_entity
    updates = 1 - 1 / work.writes_per_entity
    replace = figures.REPLACE_FACTOR * write_ru(entity)
    if work.ru_per_command:
        applying = [Charge("applying, as measured", work.rate, work.ru_per_command)]
    else:
        applying = [
            Charge("records", work.rate, write_ru(record)),
            Charge("entities created", creates, write_ru(entity)),
            Charge("entities replaced", work.rate * updates, replace),
            Charge("reads before updates", work.own_rate * updates, read_ru(entity)),
        ]
    changes = read_ru(record) + read_ru(entity)
    # A receipt lists the entity's document only if that needs a check.
    marks = (work.rate + work.check_rate) / work.feed_batches
    receipt = OVERHEADS.receipt + marks * OVERHEADS.mark
    receipt_ru = write_ru(receipt) + figures.READS_OF_A_RECEIPT * read_ru(receipt)
    # On average a check meets a journal at half its final length, or the part since a checkpoint.
    journal = min((work.writes_per_entity + 1) / 2, SPACING)
    check = query_ru(entity) + query_ru(journal * record)
    every = [
        *applying,
        Charge("the trigger's feed", work.rate, changes),
        Charge("the sweeper's feed", work.rate, changes),
        Charge("receipts", work.feed_batches * work.stamps, receipt_ru),
        Charge("mirrors' reads", work.mirror_rate, query_ru(record + entity)),
        Charge("checks", work.check_rate, check),
        Charge("heals", work.check_rate * work.conflict_percent / 100, replace + check),
    ]
    return [charge for charge in every if charge.rate]
