"""The key by which a trajectory's wreckage is cached."""

from pathlib import Path

import pytest

from replay.core import atif
from replay.core.trajectory import Action, Trajectory, Turn
from replay.importers import read_one, read_trajectory

LOGS = sorted(Path(__file__).parents[1].glob("golden/logs/*"))


def read_back(trajectory):
    Path("stored.json").write_text(atif.dumps(trajectory), encoding="utf-8")
    return read_trajectory(Path("stored.json"))


def run_with(**fields):
    """Importers assign these fields, and so nothing makes floats of them."""
    action = Action("command", "ls")
    for name, value in fields.items():
        setattr(action, name, value)
    return Trajectory(format="test", agent="test", turns=[Turn("agent", "", actions=[action])])


@pytest.mark.parametrize("log", LOGS, ids=lambda path: path.name)
def test_a_log_and_its_stored_copy_have_one_key(log):
    trajectory = read_one(log).trajectory
    assert atif.cache_key(trajectory) == atif.cache_key(read_back(trajectory))


@pytest.mark.parametrize("indented_steps", [0, 5])
@pytest.mark.parametrize("name", ["pause_sec", "wait_sec", "timeout_sec"])
def test_whole_seconds_change_the_id_and_not_the_key(name, indented_steps, monkeypatch):
    monkeypatch.setattr(atif, "_INDENTED_STEPS", indented_steps)
    run = run_with(**{name: 2})
    assert atif.digest(run) != atif.digest(read_back(run))
    assert atif.cache_key(run) == atif.cache_key(read_back(run))


def test_other_times_and_other_texts_give_other_keys():
    runs = [run_with(pause_sec=seconds) for seconds in (2, 2.5, 20)]
    runs += [run_with(text=text) for text in ('{"pause_sec": 2}', '{"pause_sec": 2.0}')]
    assert len(set(map(atif.cache_key, runs))) == len(runs)
