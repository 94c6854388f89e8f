"""Publishing to one stamp after another, and saying where things stand if that stops."""

import time
from functools import partial

from stampline.cli.deploying.plan import Plan
from stampline.cli.deploying.resource_group import ResourceGroup
from stampline.cli.deploying.stamp import RemoteStamp, Sighting, State, cause_of
from stampline.cli.errors import CannotContinue
from stampline.cli.terminal import say

_UNTOUCHED = "not published"
_STARTED = "perhaps published"
_UPLOADED = "published, not verified"
_DONE = "published and verified"


class Rollout:
    def __init__(
        self, plan: Plan, group: ResourceGroup, names: list[str], stamps: list[RemoteStamp]
    ) -> None:
        """In a dry run, `names` can include stamps that the template has yet to create."""
        self._plan, self._group = plan, group
        self._stamps = stamps = [stamp for stamp in stamps if stamp.name in names]
        self._chosen = plan.chosen(names)
        self._new = [name for name in self._chosen if name not in {each.name for each in stamps}]
        self._alone = len(names) == 1
        self._progress = dict.fromkeys(stamps, _UNTOUCHED)
        self._drained_here: set[RemoteStamp] = set()
        self._left_drained: list[RemoteStamp] = []

    def run(self) -> None:
        for name in self._new:
            say(f"Would publish to the new stamp {name}, and verify it.")
        # Those out of rotation go first: they risk no traffic, and then cover for the rest.
        waiting = sorted(
            (stamp for stamp in self._stamps if stamp.name in self._chosen),
            key=lambda stamp: stamp.look().state is State.SERVING,
        )
        try:
            while waiting:
                say()
                self._publish(waiting[0])
                del waiting[0]
        except CannotContinue as error:
            raise CannotContinue(self._report(cause_of(error), waiting)) from None
        except KeyboardInterrupt:
            raise CannotContinue(self._report("Interrupted.", waiting)) from None
        say()
        for stamp in self._left_drained:
            say(f"{stamp.name} was drained before, and stays so. To end that: {_undrain(stamp)}")

    def _publish(self, stamp: RemoteStamp) -> None:
        step = self._plan.step
        seen = self._await_answer(stamp)
        if excuse := self._why_not_drain(seen):
            say(f"{stamp.name} {excuse}.")
        else:
            self._drain(stamp)
        step(f"publish to {stamp.app}", partial(self._upload, stamp))
        step(f"verify {stamp.url}", partial(self._verify, stamp))
        if not excuse:
            step(f"undrain {stamp.name}", partial(stamp.set_drained, False))
            self._drained_here.discard(stamp)
        # The switch outlasts a release that did not start, so it can show only now.
        elif stamp.look().state is State.DRAINED:
            self._left_drained.append(stamp)
        self._progress[stamp] = _DONE

    def _await_answer(self, stamp: RemoteStamp) -> Sighting:
        """The template may just have restarted the app, or changed its key."""
        goes_ahead_if_down = self._plan.force or self._alone
        for attempt, _ in enumerate(self._plan.attempts()):
            seen = self._identify(stamp)
            if not seen.why or (seen.state is State.DOWN and goes_ahead_if_down):
                return seen
            if attempt == 0 and not self._plan.dry_run:
                say(f"Waiting up to {self._plan.timeout} seconds for {stamp.name}. {seen.why}")
        if seen.state is State.WRONG_KEY:
            raise CannotContinue(seen.why)
        raise CannotContinue(
            f"{stamp.name} is down, so it cannot be drained. {seen.why}"
            " --force publishes to it as it is."
        )

    def _identify(self, stamp: RemoteStamp) -> Sighting:
        seen = stamp.look()
        if seen.state is not State.DOWN:
            return seen
        try:
            if self._group.has_functions(stamp.app):
                return Sighting(State.DOWN, f"{seen.why} Azure lists its functions.")
        except CannotContinue as error:
            return Sighting(State.DOWN, f"{seen.why} {error}")
        return Sighting(State.EMPTY)

    def _why_not_drain(self, seen: Sighting) -> str | None:
        if seen.state is State.EMPTY:
            return "has no functions to drain: it is new, or its last release did not start"
        if seen.state is State.DRAINED:
            return "is already drained"
        if self._alone:
            return "is the only stamp, so it is not drained"
        if seen.state is State.DOWN:
            return "is down, so it is not drained"
        return None

    def _drain(self, stamp: RemoteStamp) -> None:
        plan = self._plan
        settle = partial(time.sleep, plan.settle)
        if _DONE in self._progress.values():
            plan.step(f"give Front Door {plan.settle} seconds to notice the last stamp", settle)
        others = (each for each in self._stamps if each != stamp)
        if not (plan.force or self._new or any(map(self._serves, others))):
            raise CannotContinue(
                f"No other stamp is in rotation to take {stamp.name}'s traffic."
                " Bring one back, or add --force."
            )
        plan.step(f"drain {stamp.name}", partial(self._switch_off, stamp))
        plan.step(f"give Front Door {plan.settle} seconds to notice", settle)
        plan.step("wait for its queue to empty", partial(self._work_off, stamp))

    def _serves(self, stamp: RemoteStamp) -> bool:
        if self._plan.dry_run and self._progress[stamp] == _DONE:
            return stamp not in self._left_drained
        return stamp.look().state is State.SERVING

    def _switch_off(self, stamp: RemoteStamp) -> None:
        # Noted first, since a request that fails may still have had its effect.
        self._drained_here.add(stamp)
        stamp.set_drained(True)

    def _work_off(self, stamp: RemoteStamp) -> None:
        # Not a failure: this release may be the one that mends the consumer.
        if not any(stamp.queue_is_empty() for _ in self._plan.attempts()):
            say(f"It is not empty after {self._plan.timeout} seconds. Its commands are kept.")

    def _upload(self, stamp: RemoteStamp) -> None:
        self._progress[stamp] = _STARTED
        self._group.publish(stamp.app)
        self._progress[stamp] = _UPLOADED

    def _verify(self, stamp: RemoteStamp) -> None:
        for _ in self._plan.attempts():
            try:
                if stamp.verify():
                    self._progress[stamp] = _DONE
                    return
            except CannotContinue as error:
                say(cause_of(error))
        raise CannotContinue(f"It did not verify within {self._plan.timeout} seconds.")

    def _report(self, cause: str, waiting: list[RemoteStamp]) -> str:
        failed, *rest = waiting
        if self._plan.dry_run:
            return f"It would stop at {failed.name}. {cause}"
        lines = [f"Stopped at {failed.name}. {cause}", ""]
        states = {stamp: stamp.look().state for stamp in self._stamps}
        for stamp, state in states.items():
            unseen = stamp in self._drained_here and state in (State.DOWN, State.WRONG_KEY)
            lines.append(
                f"  {stamp.name}: {self._progress[stamp]}; {state}{', and left drained' * unseen}"
            )
        # Azure can go on listing the functions of a release that no longer starts.
        broken = states[failed] is State.DOWN and self._progress[failed] != _UNTOUCHED
        commands = [self._plan.command_for([failed.name]) + " --force" * broken]
        if failed in self._drained_here:
            commands.append(_undrain(failed))
        elif states[failed] is State.DRAINED:
            commands.append(f"{_undrain(failed)}   # unless it is meant to stay drained")
        if rest:
            commands.append(self._plan.command_for([stamp.name for stamp in rest]))
        lines += ["", "Fix the cause, or check out the last good release. Then:"]
        return "\n".join(lines + [f"  {command}" for command in commands])


def _undrain(stamp: RemoteStamp) -> str:
    return f"stampline drain --off --url {stamp.url}"
