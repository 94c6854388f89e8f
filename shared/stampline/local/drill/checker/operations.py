"""Every accepted operation ends, once, and stays as its client was told."""

from collections.abc import AsyncIterator, Iterator

from stampline.core.ports import Document
from stampline.core.status import Ticket, status_of
from stampline.local.drill import plan
from stampline.local.drill.checker.evidence import LOST_REGION, Evidence, faultless, is_applied
from stampline.local.drill.clients import answer_of
from stampline.local.drill.ledger import Content, Sent, Violation

_UNMIRRORED = "unmirrored-on-lost-stamp"
_KEY_RACE = "key-reused-in-two-regions"
_KEY_FREED = "key-reused-after-region-loss"
_KEY_REUSED = "IdempotencyKeyReused"


async def check_operations(evidence: Evidence) -> AsyncIterator[Violation]:
    backend = faultless(evidence.stamps[-1])
    for sent in evidence.ledger.operations.values():
        record = evidence.records.get(sent.id)
        problems = [*_check_records(evidence, sent, record)]
        for fingerprint, content in sent.by_fingerprint.items():
            final = _final_answer(record, fingerprint)
            status = await status_of(backend, Ticket(sent.ref.partition, sent.id, fingerprint))
            if answer_of(status) != final:
                problems.append(("a status tells the truth", f"{answer_of(status)}, not {final}"))
            problems += _check_answers(evidence, sent, fingerprint, content, final)
        for rule, detail in problems:
            yield Violation(rule, f"{sent.id}: {detail}", sent.ref, sent.id)
    for stamp in evidence.stamps:
        for queue in (plan.COMMANDS, plan.CHECKS):
            if count := (await stamp.broker.depth(queue)).dead_letters:
                yield Violation("nothing is dead-lettered", f"{stamp.name}'s {queue.name}: {count}")


def _final_answer(record: Document | None, fingerprint: str) -> str:
    if record is None:
        return "Running"
    if record["fingerprint"] != fingerprint:
        return _KEY_REUSED
    return "Succeeded" if is_applied(record) else str(record["error"]["code"])


def _check_records(
    evidence: Evidence, sent: Sent, record: Document | None
) -> Iterator[tuple[str, str]]:
    copies = evidence.copies[sent.id]
    regions = [copy["region"] for copy in copies]
    if len(regions) > (len(set(regions)) if sent.ref.entity.any_region else 1):
        yield "one effect per operation", f"it was committed in {' and '.join(regions)}"
    kept = [copy for copy in copies if copy["region"] != evidence.ledger.lost_region]
    if any(map(is_applied, kept)) and not (record and is_applied(record)):
        yield "an applied operation is never undone", "it was applied, and is no longer"
    if record and record["acceptedAt"] not in evidence.content_of(record).accepted_at:
        yield "a record is of what was accepted", "its time of acceptance was never sent"


def _check_answers(
    evidence: Evidence, sent: Sent, fingerprint: str, content: Content, final: str
) -> Iterator[tuple[str, str]]:
    if sent.by_library and content.held_by <= {evidence.ledger.lost_stamp}:
        # No surviving broker had it. If it should have ended, the subscribers' check says so.
        return
    told = {each.answer for each in content.told} - {"Accepted", "Running"}
    undone = "Succeeded" in told and final != "Succeeded"
    if final == "Running" or undone:
        copies = [each for each in evidence.copies[sent.id] if each["fingerprint"] == fingerprint]
        lost_region = evidence.ledger.lost_region
        # A copy that went with its region cannot win the race for those that are left.
        kept = [each for each in copies if each["region"] != lost_region and is_applied(each)]
        if undone and _lost_to_an_earlier(evidence.records.get(sent.id), kept or copies, sent):
            evidence.excused[_KEY_RACE] += 1
        elif evidence.went_with_its_stamp(content) and all(
            copy["region"] == lost_region for copy in copies
        ):
            evidence.excused[_UNMIRRORED] += 1
        elif final != "Running" and evidence.went_with_its_region(sent.id):
            # Its mirror was decided anew, on a later state.
            evidence.excused[LOST_REGION] += 1
        elif final == _KEY_REUSED and evidence.went_with_its_region(sent.id, fingerprint):
            # No survivor could know that the key was taken, until the mirror was due.
            evidence.excused[_KEY_FREED] += 1
        elif undone:
            yield "a success is never undone", f"its client was told Succeeded, and it ends {final}"
        else:
            yield "accepted means kept", "it was accepted, and has no record"
    elif told - {final} and not sent.ref.entity.any_region:
        answers = " and ".join(sorted(told))
        yield "a single-writer outcome is final", f"its client was told {answers}; it ends {final}"


def _lost_to_an_earlier(record: Document | None, copies: list[Document], sent: Sent) -> bool:
    """The stated limit: of one id with different content in two regions, the earlier is kept."""
    return (
        record is not None
        and is_applied(record)
        and sent.ref.entity.any_region
        and all(
            record["region"] != copy["region"] and record["acceptedAt"] <= copy["acceptedAt"]
            for copy in copies
            if is_applied(copy)
        )
    )
