"""Finds how much of a failed run's history a model takes."""

from collections.abc import Callable
from typing import TypeVar

from replay.agents.models.rejections import ContextOverflow
from replay.agents.transcript import SMALLEST_PART_CHARS

Answer = TypeVar("Answer")


def halve_until_it_fits(ask: Callable[[int], Answer], room_chars: int) -> Answer:
    """Call `ask` with the room for the history, and with half as much after each ContextOverflow."""
    while True:
        try:
            return ask(room_chars)
        except ContextOverflow:
            if room_chars <= SMALLEST_PART_CHARS:
                raise
            room_chars //= 2
