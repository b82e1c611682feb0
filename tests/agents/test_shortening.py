"""Halving a failed run's history until a model takes it."""

import pytest

from replay.agents.models.rejections import ContextOverflow
from replay.agents.shortening import halve_until_it_fits


def model_with_room_for(most_chars, asked):
    def ask(chars):
        asked.append(chars)
        if chars > most_chars:
            raise ContextOverflow("It is too long.")
        return "taken"

    return ask


def test_the_history_is_halved_until_the_model_takes_it():
    asked = []
    assert halve_until_it_fits(model_with_room_for(600, asked), 2000) == "taken"
    assert asked == [2000, 1000, 500]


def test_an_overflow_that_the_history_does_not_cause_is_raised():
    asked = []
    with pytest.raises(ContextOverflow):
        halve_until_it_fits(model_with_room_for(0, asked), 800)
    assert asked == [800, 400, 200]
