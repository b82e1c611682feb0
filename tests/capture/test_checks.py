"""Taking the check from a run's own tests."""

from pathlib import Path

import pytest
from builders import replay_json
from checkouts import FAILED, FIXED, SHOP, commit, guessed, imported, session
from logs import sh

from replay.errors import BadInput

PASSED = "1 passed in 0.01s"


@pytest.fixture(autouse=True)
def _shop():
    commit(SHOP)


@pytest.mark.parametrize(
    ("steps", "check"),
    [
        ([sh("sed -i s/a/b/ shop.py && pytest -q 2>&1 | tail -3", "1 failed in 0.1s")], "pytest -q"),
        ([sh("pytest -rf", FAILED)], "pytest -rf -rA"),
        ([sh("cd tests && A=1 pytest", FAILED)], "cd tests && A=1 pytest"),
        ([sh("pytest -k a", FAILED), sh("pytest -k b", FAILED), sh("pytest -k b", PASSED)], "pytest -k a"),
        ([sh("pytest", FAILED), sh("python test_try.py", FAILED), sh("rm test_t*.py")], "pytest"),
    ],
)
def test_the_check_is_the_last_failing_test_command_alone(steps, check):
    assert guessed(session(*steps))["check"] == check


@pytest.mark.parametrize(
    "step",
    [sh("ls x", "Exit code 2"), sh("pytest", PASSED), sh("pytest", "Exit code 127\nbash: pytest: command not found")],
)
def test_no_check_is_made_up(step):
    assert "--check" in replay_json("import", session(step), "--auto", exit_code=2)["error"]
    assert replay_json("failures")["failures"] == []


@pytest.mark.parametrize(
    ("command", "check"),
    [
        ("pytest -q", "pytest -q"),
        ("pytest tests/test_shop.py::test_add -x", "pytest -x tests/test_more.py tests/test_shop.py"),
        ("pytest -k 'a or b' --durations 5 tests/test_mine.py", "pytest --durations 5 tests/test_more.py"),
        ("go test -run TestA ./cart", "go test ./tax"),
        ("go test ./...", "go test ./..."),
    ],
)
def test_with_a_fix_a_passing_command_will_do_and_it_runs_the_hidden_tests(command, check):
    commit({"shop.py": FIXED, "tests/test_more.py": "", "tax/tax_test.go": ""}, time=600)
    assert guessed(session(sh(command, PASSED)), fix_commit="HEAD")["check"] == check


def test_with_a_fix_there_must_still_be_a_test_command():
    commit({"shop.py": FIXED}, time=600)
    with pytest.raises(BadInput, match="--check"):
        guessed(session(sh("ls")), fix_commit="HEAD")


@pytest.mark.parametrize(
    ("edit", "failing", "unpinned"),
    [
        ("echo x > tests/test_new.py", "tests/test_new.py::test_new", "tests/test_new.py"),
        ("echo x >> tests/test_shop.py", "tests/test_shop.py::test_new", "tests/test_shop.py"),
        ("echo x >> tests/test_shop.py", "tests/test_shop.py::test_add", None),
        ("cat tests/test_persons.py", "tests/test_persons.py::test_new", None),
    ],
)
def test_only_a_failing_test_that_the_run_added_is_not_put_back(edit, failing, unpinned):
    log = session(sh(edit), sh("pytest", f"Exit code 1\nFAILED {failing}\n1 failed in 0.1s"))
    assert guessed(log).get("unpinned") == unpinned


def editable(run):
    """Return the files that the import warns of."""
    warnings = [each for each in run.warnings if "A recovery can pass by editing" in each]
    return "".join(each.partition("not pinned: ")[2].partition(". A recovery")[0] for each in warnings)


@pytest.mark.parametrize(
    ("edit", "command", "files"),
    [
        ("echo pytest > run_tests.sh", "bash run_tests.sh", "run_tests.sh"),
        ("python make_script.py", "./bin/test", "bin/test"),
        ("echo x > /tmp/test_try.py", "python /tmp/test_try.py", "/tmp/test_try.py"),
        ("echo x > tests/test_new.py", "cd tests && pytest test_new.py::test_a", "tests/test_new.py"),
        ("echo x > env.sh", "source env.sh && pytest", "env.sh"),
        ("echo 'test:' >> Makefile", "make test", "Makefile"),
        ("sed -i s/a/b/ package.json", "npm test", "package.json"),
        ("cat Makefile", "make test", ""),
        ("echo x >> tests/test_shop.py", "pytest tests/test_shop.py", ""),
        ("echo x >> shop.py", "pytest", ""),
    ],
)
def test_a_check_that_runs_the_agent_s_own_file_is_warned_of(edit, command, files):
    assert editable(imported(session(sh(edit), sh(command, FAILED)))) == files


def test_the_warning_holds_with_a_fix_and_ends_with_a_pin():
    commit({"Makefile": "all:\n"}, time=-30)
    commit({"shop.py": FIXED, "tests/test_more.py": ""}, time=600)
    log = session(sh("echo 'test:' >> Makefile"), sh("make test", FAILED))
    assert editable(imported(log, fix_commit="HEAD")) == "Makefile"
    assert editable(imported(log, fix_commit="HEAD", pin=("Makefile",))) == ""
    log = session(sh("echo x > tests/test_mine.py"), sh("pytest tests/test_mine.py", FAILED))
    assert editable(imported(log, fix_commit="HEAD")) == ""


@pytest.mark.parametrize("command", ["bash ci/run_tests.sh", "cd ci && ./run_tests.sh", "sh {shop}/ci/run_tests.sh"])
def test_the_commit_s_script_is_pinned_however_the_check_spells_it(command):
    commit({"ci/run_tests.sh": "pytest\n"}, time=-30)
    log = session(sh("echo x >> ci/run_tests.sh"), sh(command.format(shop=Path("shop").absolute()), FAILED))
    run = imported(log)
    assert ("ci/run_tests.sh" in run.repository.pinned, editable(run)) == (True, "")
    for options in ({"pin": ("!/ci/run_tests.sh",)}, {"pin_tests": False}):
        run = imported(log, **options)
        assert ("ci/run_tests.sh" in run.repository.pinned, editable(run)) == (False, "ci/run_tests.sh")
