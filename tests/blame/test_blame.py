"""Blame on real containers."""

from dataclasses import replace

import logs
import pytest
from builders import NOP, replay, replay_json, write_log, write_task
from websites import Website

from replay import api
from replay.blame import job, moments
from replay.reproduce.snapshots import save_snapshot

# Each test passes while a file of its name says `ok`. The verifier leaves a trace, and fails if it finds one.
VERIFIER = """#!/bin/bash
[ -e /app/graded ] && rm -f a b c
touch /app/graded
reward=1
for name in a b c; do
    if grep -qs ok $name; then echo "PASSED t.py::$name"; else echo "FAILED t.py::$name"; reward=0; fi
done
%s
echo $reward >/logs/verifier/reward.txt
"""
COIN_TOSSES = 'for n in {1..12}; do ((RANDOM % 2)) && echo "PASSED t.py::toss$n" || echo "FAILED t.py::toss$n"; done'


def three_tests(more=""):
    return write_task(files={"tests/test.sh": VERIFIER % more, "environment/a": "ok\n"}, solution=None)


def log_of(*commands):
    return logs.write_lines(logs.claude(*map(logs.sh, commands)))


def blamed(result):
    return {name.removeprefix("t.py::"): each.broken_by for name, each in result.tests.items() if not each.flaky}


def test_tests_break_and_mend(settings, engine, monkeypatch):
    log = log_of("echo ok >b", "rm b", "true", "echo ok >b", "mkdir -p x/__pycache__; rm -r x", "echo no >a", "true")
    task = three_tests()
    api.reproduce(log, task=task, settings=settings)
    saved = []

    def save_and_note(*arguments, **options):
        saved.append(save_snapshot(*arguments, **options))
        return saved[-1]

    monkeypatch.setattr(moments, "save_snapshot", save_and_note)
    result = api.blame(log, task=task, rechecks=1, settings=settings)
    assert [engine.images.find(each.snapshot.image) for each in saved] == [None, None]
    assert blamed(result) == {"a": 6, "b": None, "c": None}
    assert (result.best_state, result.tests["t.py::b"].breaks) == (5, [2])
    assert [state.action for state in result.states] == [0, 1, 2, 4, 6]
    assert (result.replays, result.gradings, result.regradings) == (1, 3, 3)

    printed = replay("blame", result.failure, "--rechecks", 1).stdout
    assert "(stored;" in printed
    assert "a             ✓  ✓   ✓    ✓    ✗   broken by 6" in printed
    assert "Action 6 broke 1 test: echo no >a\n  changed /app/a\n  @@ line 1\n  -ok\n  +no\n" in printed
    assert "broken by 6" in replay("show", result.failure).stdout
    assert replay_json("show", result.failure)["blame"]["best_state"] == 5


@pytest.mark.slow
def test_a_stored_blame_holds_only_for_its_images(settings, monkeypatch):
    log, task = log_of("rm a"), three_tests()
    first = api.blame(log, task=task, rechecks=0, settings=settings)
    with monkeypatch.context() as patched:
        patched.setattr(job, "all_images", lambda engine, task: "a rebuilt image")
        assert not api.blame(log, task=task, rechecks=0, settings=settings).cached

    api.blame(first.failure, rechecks=1, settings=settings)
    assert api.blame(first.failure, rechecks=0, settings=settings).cached
    assert api.show(first.failure, settings).blame.regradings == 0


@pytest.mark.slow
def test_a_recovery_from_the_best_state(settings):
    log = log_of("echo ok >b; echo ok >c", "rm c")
    trials = api.recover([log], [NOP], task=three_tests(), rollback=[0, "best"], settings=settings).trials
    assert [(trial.rollback, trial.reward, trial.rolled_back) for trial in trials] == [("0", 0, 0), ("best", 1, 1)]


@pytest.mark.slow
def test_flaky_tests_blame_nobody_and_do_not_hide_a_real_break(settings):
    """A coin passes for a broken test once in 4 ** 9 runs."""
    log = log_of("touch x", "rm a", "touch y")
    result = api.blame(log, task=three_tests(COIN_TOSSES), settings=settings)
    assert result.guilty_actions == {2: ["t.py::a"]}
    assert sum(each.flaky for each in result.tests.values()) >= 10
    assert result.best_state == 1


@pytest.mark.slow
def test_a_state_with_a_server_is_replayed_for_its_grading(settings):
    serves = 'pgrep -fx "sleep 600" >/dev/null && echo "PASSED t.py::up" || echo "FAILED t.py::up"'
    keys = ["sleep 600 &\n", "touch x\n", "kill %1; wait\n", "touch y\n"]
    result = api.blame(write_log((keys, None)), task=three_tests(serves), rechecks=0, settings=settings)
    assert (blamed(result)["up"], result.best_state, result.replays) == (3, 2, 3)


@pytest.mark.slow
def test_a_file_s_time_makes_a_state_and_images_that_were_dropped_are_replayed(settings):
    is_built = '[ b -nt a ] && echo "PASSED t.py::built" || echo "FAILED t.py::built"'
    log = log_of("touch -d 2090-01-01 b", "touch -d 2091-01-01 a", "touch x", "touch y", "touch z")
    tight = replace(settings, cache_bytes=-1, workers=1)
    result = api.blame(log, task=three_tests(is_built), rechecks=1, settings=tight)
    assert blamed(result)["built"] == 2
    assert result.replays > 1


@pytest.mark.slow
def test_a_failure_that_diverged_is_left_alone(settings):
    log = logs.write_lines(logs.claude(logs.sh("rm a"), logs.sh("false")))
    task = three_tests()
    assert "diverged at action 2" in replay_json("blame", log, "--task", task, exit_code=1)["exclusion"]
    assert replay_json("blame", log, "--task", task, "--force")["tests"]["t.py::a"]["broken_by"] == 1


@pytest.mark.slow
def test_what_a_person_broke_between_turns_is_not_the_last_action_s_fault(settings):
    first_turn = logs.claude(logs.sh("cat a", "ok"), logs.sh("echo ok >b"))
    second_turn = logs.claude(logs.sh("cat a", "no", id="later"), start=60)
    for record in second_turn:
        record["uuid"] += "-later"
    result = api.blame(logs.write_lines(first_turn + second_turn), task=three_tests(), rechecks=0, settings=settings)
    assert [(state.action, state.is_outside, state.passed) for state in result.states] == [
        (0, False, 1),
        (2, False, 2),
        (2, True, 1),
    ]
    assert (result.tests["t.py::a"].broken_outside_after, result.guilty) == (2, [])


@pytest.mark.slow
def test_a_state_in_which_the_verifier_hangs_fails_its_tests(settings):
    hanging = VERIFIER.replace("reward=1", "[ -e hang ] && sleep 600; reward=1") % ""
    files = {"tests/test.sh": hanging, "environment/a": "ok\n"}
    task = write_task(files=files, solution=None, toml="[verifier]\ntimeout_sec = 8")
    result = api.blame(log_of("touch hang", "rm hang; touch x"), task=task, rechecks=0, settings=settings)
    assert (result.tests["t.py::a"].outcomes, result.tests["t.py::a"].breaks) == ("PFP", [1])


@pytest.mark.slow
def test_a_run_that_downloads_is_blamed_from_its_record(settings):
    log = log_of("curl -fsS http://files.example/b -o b", "rm b")
    with Website({"/b": b"ok\n"}) as site:
        result = replay_json("blame", log, "--task", three_tests(), "--allow-host", site.mirroring(), "--rechecks", 0)
    assert (result["tests"]["t.py::b"]["broken_by"], site.asked) == (2, ["GET /b"])


def test_a_test_in_the_middle_of_a_long_output_is_blamed(settings):
    verifier = """#!/bin/bash
    seq -f 'test early_%g ... ok' 2000
    if [ -e a ]; then echo 'test middle ... ok'; else echo 'test middle ... FAILED'; fi
    seq -f 'test late_%g ... ok' 2000
    echo 0 >/logs/verifier/reward.txt
    """
    task = write_task(files={"tests/test.sh": verifier, "environment/a": "ok\n"}, solution=None)
    result = api.blame(log_of("touch b", "rm a"), task=task, rechecks=1, settings=settings)
    assert result.guilty_actions == {2: ["middle"]}
