"""From the gradings of states to blame. None of this needs a container."""

import random

import pytest

from replay.blame.chart import best_in_words, broken_in_words, caveats, chart, spans
from replay.blame.judging import Graded, conclude, looks_unsteady, states_in_doubt
from replay.blame.outcomes import Outcomes, outcomes_of
from replay.blame.runners import counted_passes, named_outcomes
from replay.core.textfiles import clip
from replay.grading import Grade


def grading(passing):
    """Of the tests a, b and c, those in `passing` pass. None is a state that could not be graded."""
    if passing is None:
        return Outcomes(problem="No luck.")
    return Outcomes(float(len(passing) == 3), {name: name in passing for name in "abc"}, unnamed=False)


def state(action, *gradings, outside=False):
    return Graded(action, [grading(passing) for passing in gradings], outside)


def test_the_last_break_is_blamed_and_a_mended_one_is_not():
    run = [state(0, "ab"), state(2, ""), state(3, "ab"), state(6, "b"), state(8, "b")]
    blamed = conclude(run, 9)
    found = {name: (each.outcomes, each.broken_by, each.breaks) for name, each in blamed.tests.items()}
    assert found == {"a": ("PFPFF", 6, [2, 6]), "b": ("PFPPP", None, [2]), "c": ("FFFFF", None, [])}
    assert blamed.best_state == 5
    assert blamed.guilty_actions == {6: ["a"]}
    assert [row.verdict for row in chart(blamed, 9).rows] == ["broken by 6", "mended by 3", "never passes"]
    assert chart(blamed, 1).left_out == "Tests not shown: 1 passing at the end, 1 not passing."
    drawn = [(each.first_action, each.last_action) for each in spans(blamed, "PFPFF")]
    assert drawn == [(0, 1), (2, 2), (3, 5), (6, 9)]
    assert best_in_words(blamed) == "The best state is after action 5: 2 of 3 tests pass, and 1 at the end."
    assert states_in_doubt(run) == {0, 1, 2, 3}
    assert looks_unsteady(run)


def test_a_flaky_test_blames_nobody_and_does_not_choose_the_best_state():
    run = [state(0, "bc"), state(1, "abc", "bc"), state(2, "bc")]
    blamed = conclude(run, 2)
    assert (blamed.tests["a"].flaky, blamed.tests["a"].broken_by, blamed.check.broken_by) == (True, None, None)
    assert blamed.best_state == 2
    assert states_in_doubt(run) == set()


def test_a_state_without_a_grade_leaves_the_blame_open():
    blamed = conclude([state(0, "a"), state(2, None), state(4, "")], 4)
    assert (blamed.tests["a"].broken_by, blamed.tests["a"].broken_between) == (None, (2, 4))
    assert blamed.best_state == 1
    assert conclude([state(0, "a"), state(1, ""), state(2, None)], 2).tests["a"].broken_by is None
    assert conclude([state(0, None)], 0).best_state is None


def test_a_person_s_change_is_no_action_s_fault_and_cannot_be_rolled_back_alone():
    blamed = conclude([state(0, "a"), state(3, "ab"), state(3, "", outside=True)], 5)
    assert [(each.broken_by, each.broken_outside_after) for each in blamed.tests.values()][:2] == [(None, 3)] * 2
    assert blamed.best_state == 2
    undone = conclude([state(0, "a"), state(3, "ab"), state(3, "a", outside=True)], 5)
    assert best_in_words(undone) == "More tests passed before a person's change, but no rollback leads there."


def test_without_named_tests_the_reward_decides():
    run = [Graded(action, [Outcomes(reward)]) for action, reward in [(0, 0), (1, 0.8), (3, 0.5), (4, 0)]]
    blamed = conclude(run, 4)
    assert (blamed.tests, blamed.best_state, blamed.guilty_actions) == ({}, 2, {4: ["the check"]})


def test_a_check_can_break_though_its_tests_pass():
    run = [Graded(action, [Outcomes(reward, {"a": True})]) for action, reward in [(0, 0), (1, 1), (3, 0)]]
    blamed = conclude(run, 3)
    assert (blamed.best_state, blamed.guilty_actions, states_in_doubt(run)) == (2, {3: ["the check"]}, {1, 2})


def test_tests_of_one_name_stay_apart_when_one_file_is_gone():
    both = Outcomes(1, {"x/test_a.py::test": True, "y/test_a.py::test": True}, unnamed=False)
    one = Outcomes(0, {"x/test_a.py::test": True}, unnamed=False)
    assert conclude([Graded(0, [both]), Graded(1, [one])], 1).guilty_actions == {1: ["y/test_a.py::test"]}


@pytest.mark.parametrize("seed", range(20))
def test_random_runs_agree_with_the_definition(seed):
    chance = random.Random(seed)
    after = [{name for name in "abc" if chance.random() < 0.5} for _ in range(12)]
    changing = [number for number in range(12) if number == 0 or after[number] != after[number - 1]]
    blamed = conclude([state(number, after[number]) for number in changing], 11)
    for name, history in blamed.tests.items():
        breaks = [number for number in range(1, 12) if name in after[number - 1] - after[number]]
        assert history.broken_by == (breaks[-1] if breaks and name not in after[11] else None)
    assert blamed.best_state == max(range(12), key=lambda number: (len(after[number]), number))


@pytest.mark.parametrize(
    ("tests", "output", "reward", "unnamed"),
    [
        ({"a": "passed"}, "1 passed in 0.1s", 1, False),
        ({"a": "failed"}, "1 failed, 3 passed in 0.1s", 0, True),
        ({}, "4 passed in 0.1s", 1, True),
        ({}, "ERROR tests/test_a.py - SyntaxError\n!!! stopping after 1 failures !!!", 0, False),
        ({"a": "passed", "b": "failed"}, "!!!!! stopping after 1 failures !!!!!", 0, None),
        ({}, "FAIL: test_a (t.T.test_a)\nRan 3 tests in 0.0s", 0, True),
        ({}, "ERROR: t (unittest.loader._FailedTest.t)\nRan 1 test in 0.0s\n\nFAILED (errors=1)", 0, False),
        ({}, clip("test a ... ok\n" * 99, 200), 0, None),
        ({}, clip("test a ... ok\n" * 99, 200), 1, True),
        ({}, "--- FAIL: TestA (0.00s)\nFAIL", 0, True),
        ({}, "ok  \tshop\t0.01s", 0, True),
        ({}, "ok  \tshop\t0.01s\nFAIL\ttax [build failed]", 0, None),
        ({}, "FAIL\ttax [build failed]", 0, False),
        ({}, "--- FAIL: TestA (0.00s)\npanic: index out of range", 0, None),
        ({}, "Segmentation fault", 0, False),
    ],
)
def test_what_becomes_of_a_test_that_the_verifier_does_not_name(tests, output, reward, unnamed):
    graded = Grade(status="scored", reward=reward, tests_by_id=tests, output=output)
    assert outcomes_of(graded).of_test("another") is unnamed


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (
            "test_a (t.T.test_a) ... ok\ntest_b (t.T)\nIt adds. ... FAIL\ntest_c (t.T.test_c) ... skipped 'no'\n",
            {"t.T.test_a": True, "t.T.test_b": False, "t.T.test_c": False},
        ),
        ("test m::a ... ok\ntest m::b ... FAILED\ntest result: FAILED. 1 passed", {"m::a": True, "m::b": False}),
        ("--- FAIL: TestA (0.00s)\n    --- PASS: TestA/x (0.00s)\n", {"TestA": False, "TestA/x": True}),
        ("ok 1 - adds\nnot ok 2 rounds\nok 3 - later # SKIP\n", {"adds": True, "rounds": False, "later": False}),
    ],
    ids=["unittest", "cargo", "go", "tap"],
)
def test_other_runners_name_their_tests(output, expected):
    assert named_outcomes(output) == expected


@pytest.mark.parametrize(
    ("output", "passes"),
    [
        ("=== 1 failed, 2 passed, 4 xpassed in 0.1s ===\n3 passed in 1.00s", 5),
        ("1 error in 0.1s", 0),
        ("Tests:       1 failed, 7 passed, 8 total", 7),
        ("Ran 9 tests in 0.0s\n\nOK (skipped=2, expected failures=1)", 6),
        ("FAIL: test_a (t.T.test_a) (n=1)\n" * 3 + "Ran 2 tests in 0.0s\n\nFAILED (failures=3)", 1),
        ("ERROR: setUpClass (t.U)\nRan 2 tests in 0.0s\n\nFAILED (errors=1)", 2),
        ("The log says that 3 passed.", None),
    ],
)
def test_runners_count_their_passes(output, passes):
    assert counted_passes(output) == passes


def quiet_run(*states):
    """Blame the output of plain unittest. Each state is a count of passes, and the tests or modules that fail."""
    run = []
    for action, (passes, *failing) in enumerate(states):
        places = ["unittest.loader._FailedTest" if name == "module" else "t.T" for name in failing]
        output = "".join(f"ERROR: {name} ({place}.{name})\n" for name, place in zip(failing, places, strict=True))
        output += f"Ran {passes + len(failing)} tests in 0.0s\n\nFAILED (errors={len(failing)})"
        run.append(Graded(action, [outcomes_of(Grade(status="scored", reward=0, output=output))]))
    return conclude(run, len(states) - 1)


def test_a_broken_import_is_blamed_though_no_passing_test_has_a_name():
    blamed = quiet_run((2, "a"), (2, "a"), (0, "module"), (0, "module"))
    assert (blamed.guilty_actions, blamed.best_state) == ({2: ["unnamed tests"]}, 1)
    assert best_in_words(blamed) == "The best state is after action 1: 2 of the tests pass, and 0 at the end."
    assert "`unittest -v`" in caveats(blamed)[0]


def test_a_new_test_that_fails_was_not_broken_and_a_deleted_one_was_not_mended():
    blamed = quiet_run((2, "old"), (2, "old", "new"), (2, "new"))
    assert {name: each.outcomes for name, each in blamed.histories.items()} == {"t.T.old": "FF?", "t.T.new": "?FF"}
    assert [row.verdict for row in chart(blamed, 9).rows] == ["unknown at the end", "never seen to pass"]


def test_a_break_is_found_among_new_tests_and_beside_a_module_that_never_loads():
    blamed = quiet_run((3, "module"), (4, "module"), (3, "module", "a"), (4, "module", "a"))
    assert blamed.guilty_actions == {2: ["t.T.a"]}
    assert [state.passed for state in blamed.states] == [3, 4, 3, 4]


def test_a_count_that_varies_blames_nobody_and_does_not_choose_the_best_state():
    more, fewer = Outcomes(0, unnamed=True, counted=5), Outcomes(0, unnamed=True, counted=4)
    assert states_in_doubt([Graded(0, [more]), Graded(1, [fewer])]) == {0, 1}
    blamed = conclude([Graded(0, [more, fewer]), Graded(1, [fewer])], 1)
    assert (blamed.guilty_actions, blamed.best_state) == ({}, 1)


def test_only_tests_are_counted_as_tests():
    assert broken_in_words(["a", "b", "unnamed tests"]) == "2 tests and unnamed tests"
    assert broken_in_words(["the check"]) == "the check"


def test_a_verifier_that_hung_is_mentioned():
    hung = outcomes_of(Grade(status="scored", reward=0, reason="It did not finish."))
    assert caveats(conclude([state(0, "a"), Graded(4, [hung]), state(5, None)], 5)) == [
        "1 of 3 states could not be graded. After action 5: No luck.",
        "1 of 3 states scored 0 whatever the verifier said. After action 4: It did not finish.",
    ]


@pytest.mark.parametrize(
    ("without_it", "guilty", "best_state"),
    [
        ("1 passed in 0.1s", {}, 2),
        ("1 passed, 1 skipped in 0.1s", {2: ["new"]}, 1),
        ("ERROR test_new.py - ImportError\n1 passed, 1 error in 0.1s", {2: ["new"]}, 1),
        ("Segmentation fault", {2: ["new"]}, 1),
    ],
)
def test_removing_a_test_that_the_run_added_breaks_nothing(without_it, guilty, best_state):
    def graded(action, output, *passing):
        tests = dict.fromkeys(passing, "passed")
        return Graded(action, [outcomes_of(Grade(status="scored", reward=0, tests_by_id=tests, output=output))])

    run = [graded(0, without_it, "old"), graded(1, "2 passed in 0.1s", "old", "new"), graded(2, without_it, "old")]
    blamed = conclude(run, 2)
    assert (blamed.guilty_actions, blamed.best_state) == (guilty, best_state)


def test_unnamed_tests_are_lost_only_below_those_of_the_start():
    assert quiet_run((2, "a"), (3, "a"), (2, "a")).guilty_actions == {}
    assert quiet_run((2, "a"), (3, "a"), (1, "a")).guilty_actions == {2: ["unnamed tests"]}
