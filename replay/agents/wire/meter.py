"""Counts a program's model calls, and says when a limit allows no more. Subagents call at once, from many threads."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from replay.agents.episode import Episode, StopReason
from replay.core.trajectory import Usage
from replay.errors import ModelServerError

REFUSAL = "The trial is over: it has reached a limit, or the model's server has failed."
_GRACE_SEC = 5
"""A program that is refused has this long to end by itself."""


class Closed(Exception):
    """No further call may be made."""


class Meter:
    def __init__(self, episode: Episode) -> None:
        self._episode = episode
        self._changed = threading.Condition()
        self._open_calls = 0
        self._closed_at: float | None = None
        earlier = episode.usage
        self._spent_tokens = (earlier.input_tokens or 0) + (earlier.output_tokens or 0)
        self.turns = 0
        self._answered_at = 0.0
        self.cut_after_sec: float | None = None
        """If the time ran out between two calls, how long the program had worked on the last answer by then."""
        self.stop_reason: StopReason | None = None
        """The limit at which a call was refused."""
        self.fault: Exception | None = None

    @contextmanager
    def call(self) -> Iterator[None]:
        """Hold one of the turns that are left while a call is under way. Raise Closed if a limit is reached."""
        with self._changed:
            # Whether a turn is left is not known until the calls that hold the last ones have ended.
            self._changed.wait_for(self._has_turn_or_no_call)
            if self._closed_at is None and (reason := self._limit_reached()):
                self.stop(reason)
            self.check_open()
            self._open_calls += 1
        try:
            yield
        finally:
            with self._changed:
                self._open_calls -= 1
                self._changed.notify_all()

    def _has_turn_or_no_call(self) -> bool:
        return self._open_calls == 0 or self.turns + self._open_calls < self._episode.max_turns

    def _limit_reached(self) -> StopReason | None:
        if reason := self._episode.limit_reached(self._spent_tokens):
            return reason
        if self.turns >= self._episode.max_turns:
            return "turns"
        return None

    def count(self, model_name: str, usage: Usage, estimated_tokens: int, lost_sec: float) -> None:
        """Note an answer. The estimate stands in for missing counts under `--max-tokens`, and is never stored."""
        with self._changed:
            self.turns += 1
            self._answered_at = time.monotonic()
            self._episode.metered.append(usage)
            self._episode.excuse(lost_sec)
            if usage.input_tokens is None or usage.output_tokens is None:
                self._spent_tokens += estimated_tokens
            else:
                self._spent_tokens += usage.input_tokens + usage.output_tokens
            if self._episode.limits.max_usd is not None and usage.usd is None:
                self.fail(
                    ModelServerError(
                        f"--max-usd cannot be kept, as the cost of a call to {model_name} is unknown. "
                        "Give --price, or use --max-turns if the server reports no token counts."
                    )
                )

    def fail(self, fault: Exception) -> None:
        """End the trial with this error. The first one stands, since the others mostly follow from it."""
        with self._changed:
            self.fault = self.fault or fault
            self.close()

    def stop(self, reason: StopReason) -> None:
        with self._changed:
            self.stop_reason = self.stop_reason or reason
            self.close()

    def close(self) -> None:
        with self._changed:
            self._closed_at = self._closed_at or time.monotonic()

    def check_open(self) -> None:
        if self._closed_at is not None:
            raise Closed

    def must_stop(self) -> bool:
        """Say whether the program's time is over. A call under way is awaited: the server may be at fault."""
        if self.fault:
            return True
        if self._open_calls:
            return False
        if self._closed_at is not None:
            return self._episode.is_out_of_time or time.monotonic() > self._closed_at + _GRACE_SEC
        if not self._episode.is_out_of_time:
            return False
        self.cut_after_sec = time.monotonic() - self._answered_at
        self.stop("time")
        return True

    def settle(self) -> None:
        """Wait for the calls that outlast the program, since they are paid for all the same."""
        self.close()
        with self._changed:
            self._changed.wait_for(lambda: self._open_calls == 0)
