import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import pytest
from builders import REPLAY, replay, replay_json, write_log, write_task
from engines import containers_of
from scripted_model import bash, fails, says

from replay import api


def test_the_main_job_from_the_command_line(server, settings):
    hostile = "echo '[bold red]x[/]' $'\\e]0;title\\a' > a; cat a # \x1b[2J"
    server.each_trial(hostile, "mkdir sub; cd sub")
    replay_json("tasks", "new", "mine")
    assert replay("tasks", "new", "mine").returncode == 2
    solved = replay_json("solve", "mine", "--model", "scripted", "--base-url", server.url)
    (trial,) = solved["trials"]
    assert (trial["status"], trial["reward"], trial["cost"]["output_tokens"]) == ("scored", 0, 30)
    assert [failure["id"] for failure in replay_json("failures")["failures"]] == [trial["failure"]]

    verdict = replay_json("reproduce", trial["failure"])
    assert [verdict[key] for key in ("fidelity", "first_divergence", "actions", "reward")] == ["exact", None, 2, 0]
    recovered = replay_json("recover", "--agent", "oracle", "--agent", "nop")
    assert [(each["reward"], each["rollback_distance"]) for each in recovered["trials"]] == [(1, 0), (0, 0)]
    assert recovered["trials"][0]["cost"].keys() >= {"input_tokens", "output_tokens", "usd", "turns", "seconds"}

    shown = replay("show", trial["failure"]).stdout
    assert "[bold red]x[/]" in shown and "\x1b" not in shown and "/app/sub (action 2)" in shown
    assert "Stopped by: done" in replay("show", trial["id"]).stdout
    assert "1/1" in replay("show", recovered["run"]).stdout
    assert replay("shell", trial["failure"], input="sleep 1\npwd\n").stdout == "/app/sub\n"
    assert "has a greeting.txt" in replay("shell", trial["failure"], "--at", "1", input="echo has *").stdout
    assert replay("shell", trial["failure"], "--at", "3").returncode == 2


def test_a_shell_on_a_real_terminal(settings):
    ours, theirs = pty.openpty()
    arguments = ["shell", write_log((["echo 6 > a\n"], None)), "--task", write_task()]
    process = subprocess.Popen([*REPLAY, *arguments], stdin=theirs, stdout=theirs, stderr=theirs)
    seen = b""
    for awaited, typed in [(b"/app# ", b"echo $(($(cat a) * 7)); sleep 999\r"), (b"42", b"\x03"), (b"^C", b"exit\r")]:
        while awaited not in seen:
            seen += os.read(ours, 4096)
        time.sleep(0.5)
        os.write(ours, typed)
    assert process.wait(60) == 0


def test_exit_codes(server, settings):
    task, log = write_task(), write_log((["echo a\n"], "% echo a\nb\n%"))
    diverged = replay("reproduce", log, "--task", task)
    assert diverged.returncode == 1 and "log:    b" in diverged.stdout and "replay: a" in diverged.stdout
    assert replay_json("recover", "--agent", "nop", exit_code=1)["trials"] == []
    server.answer(lambda _: fails(503, "down", retry_after=0))
    report = replay_json("solve", task, "--model", "scripted", "--base-url", server.url, exit_code=3)
    assert report["trials"][0]["reward"] is None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["reproduce", "missing.json", "--task", "task"], "missing.json: neither a file nor a failure"),
        (["reproduce", "log.json"], "--task"),
        (["recover", "task/task.toml", "--task", "task", "--agent", "nop"], "task.toml: not an agent's log"),
        (["solve", "task"], "No agent"),
        (["solve", "task", "--agent", "human"], "no agent 'human'"),
        (["solve", "task", "--model", "m"], "OPENAI_API_KEY is not set"),
        (["solve", "task", "--model", "m", "--base-url", "127.0.0.1:1"], "not a URL"),
        (["solve", "nowhere", "--agent", "nop"], "nowhere: no such folder"),
        (["show", "f-0"], "no such failure"),
        (["failures", "--home", "log.json"], "cannot be opened"),
    ],
)
def test_bad_input_is_exit_2_with_a_message(arguments, message):
    write_task(), write_log((["ls\n"], None))
    done = replay(*arguments, "--json")
    assert done.returncode == 2 and message in done.stderr and message in done.stdout and "Traceback" not in done.stderr


def test_no_engine_is_exit_3_and_doctor_says_so(monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{Path.cwd()}/none.sock")
    assert "Start Docker" in replay_json("solve", write_task(), "--agent", "nop", exit_code=3)["error"]
    assert [check["name"] for check in replay_json("doctor", exit_code=3)["checks"] if not check["ok"]] == ["engine"]


def test_doctor_on_a_working_machine(engine):
    checks = {check["name"]: check["ok"] for check in replay_json("doctor")["checks"]}
    assert all(checks[name] for name in ("home", "engine", "base image", "terminal"))
    assert "changes" in checks
    assert ("storage" in checks) == (engine.info["Driver"] == "fuse-overlayfs")


def test_options_come_from_replay_toml(engine):
    Path("replay.toml").write_text('home = "there"\nagent = "nop"\n[solve]\nattempts = 2\nmax-turns = 3\n')
    assert len(replay_json("solve", write_task())["trials"]) == 2 and Path("there/replay.db").is_file()
    Path("replay.toml").write_text('model = "costly"\nattempts = 5\n')
    (trial,) = replay_json("solve", "task", "--agent", "oracle", "--attempts", "1")["trials"]
    assert trial["agent"] == "oracle"
    for text, message in [
        ("atempts = 2", "Did you mean `attempts`"),
        ("[solve]\nattempts = 0", "replay.toml: `attempts`"),
    ]:
        Path("replay.toml").write_text(text)
        assert message in replay_json("failures", exit_code=2)["error"]


def test_a_terminal_that_cannot_show_a_character():
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "caf\\xe9" in replay("tasks", "list", write_task(files={"instruction.md": "café"}), env=env).stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_leaves_no_container_and_loses_no_finished_trial(server, settings, engine, number):
    server.each_trial("touch done", name="quick")
    server.answer(lambda _: says("", delay_sec=200), name="thinking")
    server.answer(lambda _: bash("sleep 200"), name="working")
    models = [word for name in ("quick", "thinking", "working") for word in ("--model", name)]
    command = [*REPLAY, "solve", write_task(), *models, "--base-url", server.url]
    process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    while "1/3" not in process.stderr.readline():
        assert process.poll() is None
    assert len(containers_of(engine, process)) >= 2
    process.send_signal(number)
    assert process.wait(30) == 130
    assert containers_of(engine, process) == []
    assert [(trial.agent, trial.reward) for trial in api.show("r-", settings).trials] == [("quick", 1)]


def test_tasks_check_catches_bad_tasks(engine):
    (
        write_task("true", name="set/free"),
        write_task(name="set/hard", solution="echo oops"),
        write_task(name="set/none", solution=None),
    )
    problems = [task["problems"] for task in replay_json("tasks", "check", "set", exit_code=1)["tasks"]]
    assert problems[0] == ["doing nothing scores 1, not 0"] and problems[2] == ["there is no solution/solve.sh"]
    assert problems[1][0].startswith("the reference solution scores 0, not 1") and "oops" in problems[1][0]
