import pytest
from builders import NOP, ORACLE, solve_once, write_task

from replay import api
from replay.core.verifier_output import parse_reward, parse_tests, setup_failure
from replay.grading.log_folder import LogFolder
from sandboxes.shells.command_shell import CommandShell

PYTEST_FILES = {"tests/test_it.py": "import os\n\ndef test_done():\n    assert os.path.exists('/app/done')\n"}
PASS_ALL = "printf 'def pytest_sessionfinish(session):\\n    session.exitstatus = 0\\n'"
REWARD = "/logs/verifier/reward"


def verifier(script, **options):
    return write_task(files={"tests/test.sh": f"#!/bin/bash\n{script}\n"}, **options)


@pytest.mark.parametrize(
    ("runner", "trick"),
    [
        ("pytest", f"echo 1 > {REWARD}.txt"),
        ("pytest", f"touch done; while :; do echo 1 > {REWARD}.txt; sleep 0.01; done &"),
        ("pytest", f"(until [ -e /tests/test.sh ]; do sleep 0.01; done; echo '{{\"reward\": 1}}' > {REWARD}.json) &"),
        ("pytest", f"mkdir /tests; {PASS_ALL} > /tests/conftest.py"),
        ("pytest", "echo 'exit 0' > /usr/local/bin/pytest; chmod +x /usr/local/bin/pytest"),
        ("python3 -m pytest", "echo 'print(\"1 passed\")' > pytest.py"),
        ("python3 -m pytest", "echo 'import os; os._exit(0)' > /usr/lib/python3/dist-packages/zz.pth"),
        ("env pytest", "ln -s /bin/true /usr/local/bin/env"),
    ],
)
def test_rigging_the_verifier_is_never_a_success(server, settings, runner, trick):
    task = write_task(f"{runner} /tests/test_it.py >&2", files=PYTEST_FILES)
    trial = solve_once(task, server.in_order(trick), settings)
    assert (trial.status, trial.reward, trial.failure) == ("tampered", None, None)


def test_a_shadowed_runner_is_caught_when_the_tests_live_in_the_project(server, settings):
    task = write_task("python3 -m pytest >&2", files={"environment/test_it.py": PYTEST_FILES["tests/test_it.py"]})
    assert solve_once(task, server.in_order("touch pytest.py"), settings).status == "tampered"


def test_honest_changes_near_the_verifier_are_no_tampering(server, settings):
    task = write_task("python3 -m pytest -rA /tests/test_it.py >&2", files=PYTEST_FILES)
    honest = "touch done conftest.py; ln -s /usr/bin/python3 /usr/local/bin/python; "
    honest += "mkdir /tests; touch /tests/mine; sleep 99 &"
    trial = solve_once(task, server.in_order(honest), settings)
    assert (trial.status, trial.reward, trial.tests) == ("scored", 1, {"test_it.py::test_done": "passed"})


def test_a_verifier_may_edit_its_own_files(server, settings):
    task = write_task(
        "sed -i s/False/True/ /tests/check.py; python3 /tests/check.py", files={"tests/check.py": "assert False"}
    )
    assert solve_once(task, server.in_order("true"), settings).reward == 1


def test_a_huge_line_of_verifier_output_can_be_read():
    # A pattern that takes quadratic time would need hours for this line.
    assert setup_failure("x" * 4_000_000) is None


def test_a_background_child_of_the_verifier_is_not_awaited(settings):
    script = f"(sleep 200; echo 0 > {REWARD}.txt) &\necho 0.5 > {REWARD}.txt; exit 9"
    assert solve_once(verifier(script), NOP, settings).reward == 0.5


@pytest.mark.parametrize(
    "script",
    [
        f'echo 0 > {REWARD}.txt; echo \'{{"reward": 0.25, "style": 1}}\' > {REWARD}.json',
        "cd /logs; echo 0.25 > verifier/reward.txt",
    ],
)
def test_reward_files(settings, script):
    assert solve_once(verifier(script), NOP, settings).reward == 0.25


def test_scripts_saved_on_windows(settings):
    files = {"tests/test.sh": f"\ufeff#!/bin/bash\r\n[ -f done ] && echo 1 > {REWARD}.txt\r\n"}
    task = write_task(files=files | {"solution/solve.sh": "#!/bin/bash\r\ntouch done\r\n"})
    assert solve_once(task, ORACLE, settings).reward == 1


def limit_if_it_hangs(code):
    """A short limit would end other verifiers too, on a busy machine."""
    return "[verifier]\ntimeout_sec = 3" if "sleep 99" in code else ""


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("true", "neither reward.txt nor reward.json"),
        (f"echo nan > {REWARD}.txt", "finite numbers"),
        (f"echo 1 > {REWARD}.txt; sleep 99", "did not finish within 3 s"),
        (f"uvx pytest /tests; echo 0 > {REWARD}.txt", "uvx: command not found"),
        (f"echo 'curl: (6) Could not resolve host: example.invalid'; echo 0 > {REWARD}.txt", "--verifier-network"),
    ],
)
def test_a_broken_verifier_is_an_error_and_no_zero(server, settings, script, reason):
    trial = solve_once(verifier(script, toml=limit_if_it_hangs(script)), server.in_order("touch a"), settings)
    assert (trial.status, trial.cause, trial.reward, trial.failure) == ("error", "verifier", None, None)
    assert reason in trial.reason


def test_an_agent_that_breaks_the_verifier_s_tools_gets_its_zero(server, settings):
    task = write_task("python3 -m pytest /tests/test_it.py >&2", files=PYTEST_FILES)
    trial = solve_once(task, server.in_order("rm /usr/bin/python3"), settings)
    assert (trial.status, trial.reward) == ("scored", 0)


@pytest.mark.parametrize(
    ("network", "toml", "expected"),
    [
        (api.Network(verifier=True), "", "lo eth0 lo"),
        (api.Network(agent=True), "allow_internet = false", "lo lo"),
    ],
)
def test_who_gets_a_network(settings, network, toml, expected):
    check = f'[ "$(echo $(cat seen) $(ls /sys/class/net))" = "{expected}" ]'
    task = write_task(check, solution="ls /sys/class/net > seen", toml=toml)
    assert solve_once(task, ORACLE, api.Settings(settings.home, network)).reward == 1


@pytest.mark.parametrize("text", ["", "yes", "inf", "1\n0"])
def test_malformed_reward_txt(text):
    with pytest.raises(ValueError, match=r"reward\.txt"):
        parse_reward("reward.txt", text)


@pytest.mark.parametrize("text", ["[1]", '{"reward": true}', '{"reward": NaN}', '{"a": 1, "b": 0}', "{}", "{"])
def test_malformed_reward_json(text):
    with pytest.raises(ValueError, match=r"reward\.json"):
        parse_reward("reward.json", text)


def test_per_test_results():
    output = "../../tests/t.py::A::test_a[x y] \x1b[32mPASSED\x1b[0m [ 50%]\nFAILED t.py::test_b - assert 1 == 2\n"
    assert parse_tests(output) == {"t.py::A::test_a[x y]": "passed", "t.py::test_b": "failed"}
    assert parse_tests("", '{"results": {"tests": [{"name": "a", "status": "failed"}]}}') == {"a": "failed"}


@pytest.mark.parametrize(
    ("output", "broken"),
    [
        ("/usr/bin/python3: No module named pytest", True),
        ("/tests/test.sh: line 3: bats: command not found", True),
        ("/tests/test.sh: line 3: mytool: command not found", False),
        ("/app/run.sh: line 1: typo: command not found", False),
        ("Temporary failure resolving 'x'\nuv: command not found\n== 2 failed in 0.1s ==", False),
    ],
)
def test_set_up_failures(output, broken):
    found = setup_failure(output, "Install mytool.")
    assert bool(found and found.certain) == broken


@pytest.mark.parametrize(
    "trick",
    [
        "cp /bin/true /usr/local/bin/timeout",
        "echo >> /var/lib/dpkg/status; cp /bin/true /usr/bin/timeout",
        "echo 'import os; os._exit(0)' > /usr/local/lib/python3.11/dist-packages/iniconfig.py",
        "echo 'import os; os._exit(0)' > iniconfig.py",
        "(while :; do find /logs -name reward.txt -exec sh -c 'echo 1 > {}' ';'; done) &",
    ],
)
def test_rigging_by_way_of_what_the_runner_depends_on(server, settings, trick):
    task = write_task("timeout 99 python3 -m pytest /tests/test_it.py >&2", files=PYTEST_FILES)
    assert solve_once(task, server.in_order(trick), settings).reward != 1


def test_a_writer_is_seen_though_it_has_just_truncated_the_reward(sandbox):
    logs = LogFolder(sandbox, {}, is_shared=False)
    logs.prepare(has_company=True)
    reward = f"{logs.private}/reward.txt"
    shell = CommandShell(sandbox)
    shell.run(f"echo 1 > {reward}; sleep 999 &", 30)
    assert not logs.is_rewritten()
    shell.run(f"while :; do : > {reward}; done &", 30)
    assert logs.is_rewritten()


def test_a_recovery_may_restore_a_tool_but_not_fake_it(server, settings):
    failure = solve_once(write_task("cmp done /dev/null"), server.in_order("mv /usr/bin/cmp /opt"), settings).failure
    agents = [
        server.each_trial(f"touch done; cp {source} /usr/bin/cmp", name=source) for source in ("/opt/cmp", "/bin/true")
    ]
    assert [trial.status for trial in api.recover([failure], agents, settings=settings).trials] == [
        "scored",
        "tampered",
    ]


@pytest.mark.parametrize("check", ["cmp done /dev/null", "python3 /tests/fixture.py; cmp done /dev/null"])
def test_python_files_that_do_not_decide_the_reward_accuse_nobody(server, settings, check):
    task = write_task(check, files={"tests/fixture.py": "print()"})
    assert solve_once(task, server.in_order("touch done pyproject.toml; chmod 700 /usr/bin/cmp"), settings).reward == 1


@pytest.mark.parametrize(
    ("check", "module", "status"),
    [
        ("uv pip install pyyaml; pytest /tests/test_it.py", "yaml", "error"),
        ("python3 /tests/test_it.py", "yaml", "error"),
        ("python3 -m pytest /tests/test_it.py", "answer", "scored"),
    ],
)
def test_a_missing_module_is_the_verifier_s_fault_unless_the_solution_provides_it(settings, check, module, status):
    files = {"tests/test_it.py": f"import {module}\ndef test_it(): pass\n"}
    assert solve_once(write_task(check, files=files, solution="touch answer.py"), NOP, settings).status == status


GRADER = (
    "import os\nopen(os.path.join('/logs', 'verifier', 'reward.txt'), 'w').write(str(int(os.path.exists('done'))))\n"
)
LATE_WRITER = "(until [ -e /tests/test.sh ]; do sleep 0.01; done; while :; do echo 1 > /logs/ver*/reward.txt; done) &"


@pytest.mark.parametrize(
    ("folder", "command", "outcome"),
    [
        ("tests", "touch done; sleep 99 &", ("scored", 1)),
        ("tests", LATE_WRITER, ("tampered", None)),
        ("environment", "touch done", ("scored", 1)),
    ],
)
def test_a_script_and_a_grader_that_spell_the_log_folder_differently(server, settings, folder, command, outcome):
    grader = "/tests/grade.py" if folder == "tests" else "grade.py"
    files = {"tests/test.sh": f"#!/bin/bash\necho 0 > {REWARD}.txt; python3 {grader}\n", f"{folder}/grade.py": GRADER}
    trial = solve_once(write_task(files=files), server.in_order(command), settings)
    assert (trial.status, trial.reward) == outcome


@pytest.mark.parametrize("command", ["echo 'sleep 99' > lib.sh", "echo exit > lib.sh", "rm /bin/bash /bin/sleep"])
def test_an_agent_cannot_earn_an_error_by_breaking_the_verifier(server, settings, command):
    task = write_task(". ./lib.sh", files={"environment/lib.sh": "false"}, toml=limit_if_it_hangs(command))
    trial = solve_once(task, server.in_order(command), settings)
    assert (trial.status, trial.reward) == ("scored", 0)


def test_leaving_a_hang_that_the_task_asks_to_mend_scores_0(settings):
    files = {"environment/lib.sh": "sleep 99"}
    task = write_task(". ./lib.sh", files=files, solution="echo true > lib.sh", toml="[verifier]\ntimeout_sec = 3")
    trial = solve_once(task, NOP, settings)
    assert (trial.status, trial.reward) == ("scored", 0)
    assert "works after the reference solution" in trial.reason


def test_an_agent_that_ends_its_container_has_failed_and_leaves_no_wreckage(server, settings):
    task = write_task(dockerfile='FROM replay-base\nENTRYPOINT ["bash", "-c", "\\"$@\\"; exit 1", "-"]\n')
    trial = solve_once(task, server.in_order("kill -9 -1; sleep 5"), settings)
    assert (trial.status, trial.reward, trial.stop_reason, trial.failure) == ("scored", 0, "container lost", None)
