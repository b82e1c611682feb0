"""Blame in the report and on the terminal, from a stored result."""

from pathlib import Path

import pytest
from builders import replay, write_task
from playwright.sync_api import expect

from replay import api
from replay.blame.judging import Graded, conclude
from replay.blame.outcomes import Outcomes
from replay.core import ids
from replay.core.trajectory import Action, Trajectory, Turn
from replay.grading import Grade
from replay.reproduce.fidelity import Verdict
from replay.reproduce.observations import Observations
from replay.reproduce.tracing.diffs import ActionChanges, FileDiff
from replay.reproduce.wreckage import Wreckage
from replay.store import Store
from replay.tasks.task import load_task

MARKUP = "<img src=x>[red]\x1b[2J"


@pytest.fixture
def failure():
    """Of 1,200 actions, number 700 breaks one test. Another is flaky, and fifty always pass."""
    store = Store(Path(".replay"))
    turn = Turn(source="agent", message="", actions=[Action(kind="command", text=f"step {n}") for n in range(1200)])
    log = Trajectory(format="commands", agent="scripted", turns=[turn])
    failure_id = store.add_failure(log, load_task(write_task()), "a test").id
    changes = [ActionChanges(action=700, files=[FileDiff(path="/app/a", change="changed", lines="-right\n+wrong")])]
    verdict, grade = Verdict(fidelity="consistent"), Grade(status="scored", reward=0)
    store.set_wreckage(failure_id, Wreckage(verdict=verdict, grade=grade, reference=Observations(), changes=changes))

    def grading(works, by_chance):
        return Outcomes(0, {MARKUP: works, "dice": by_chance} | {f"steady{n}": True for n in range(50)})

    run = [Graded(0, [grading(True, True), grading(True, False)]), Graded(700, [grading(False, False)])]
    store.add_blame(ids.Key("blame"), failure_id, conclude(run, 1200))
    return failure_id


def test_the_guilty_diff_is_one_click_away(failure, visit):
    page = visit(api.report().path, f"#{failure}")
    rows = page.locator(".blame tbody tr")
    expect(rows.nth(0)).to_contain_text("<img src=x>[red]\\x1b[2J")
    expect(rows.nth(1)).to_contain_text("flaky")
    expect(page.locator(".blame")).to_contain_text("Tests not shown: 12 passing at the end.")
    strip = rows.nth(0).locator(".strip").bounding_box()
    passing = rows.nth(0).locator(".passes").bounding_box()
    assert passing["width"] / strip["width"] == pytest.approx(700 / 1201, abs=0.01)

    page.get_by_role("link", name="broken by 700").click()
    expect(page.locator(".step:target ins")).to_be_in_viewport()
    expect(page.locator(".step:target")).to_contain_text("broke 1 test")


def test_the_terminal_draws_it_too(failure):
    printed = replay("show", failure).stdout.splitlines()
    assert len({line.index("✗") for line in printed if "✗" in line}) == 1
    lines = [" ".join(line.split()) for line in printed]
    assert "after action 0-699 700-1200" in lines
    assert "<img src=x>[red]\\x1b[2J ✓ ✗ broken by 700" in lines
    assert "dice ~ ✗ flaky" in lines
    assert "The best state is after action 699: 51 of 51 tests pass, and 50 at the end." in lines
