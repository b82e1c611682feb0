"""Nothing is lost or doubled when things break."""

import os
import random
import re
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest
from builders import NOP, ORACLE, REPLAY, replay, replay_json, solve_once, write_log, write_task
from engines import SMALL_IMAGE, containers_of, own_engine
from scripted_model import bash, fails, says

from replay import api
from sandboxes.docker.owners import OWNER_LABEL


def stored(query="SELECT task FROM trials", home=".replay"):
    with closing(sqlite3.connect(f"{home}/replay.db", timeout=60)) as database:
        return [row[0] for row in database.execute(query)]


def start(*arguments):
    return subprocess.Popen([*REPLAY, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finishing(request):
    return says("DONE") if len(request["messages"]) > 2 else bash("touch done")


@pytest.mark.timeout(550)
@pytest.mark.slow
def test_kills_at_20_random_moments(server, settings, engine):
    names = sorted(f"t{number}" for number in range(24))
    for name in names:
        write_task(name=f"set/{name}", files={"instruction.md": f"Finish {name}."})
    asked, chance, killed, finished = threading.Event(), random.Random(5), [], []

    def all_but_the_last(request):
        """However fast the machine is, the run does not end before its last kill."""
        asked.set()
        if f"Finish {names[-1]}." in request["messages"][1]["content"]:
            return says("", delay_sec=500)
        return finishing(request)

    server.answer(all_but_the_last)
    server.answer(lambda _: says("", delay_sec=500), name="slow")
    bystander = start("solve", "set/t0", "--model", "slow", "--base-url", server.url)
    command = ["solve", "set", "--model", "scripted", "--base-url", server.url, "-j", 1]
    try:
        for _ in range(20):
            asked.clear()
            killed.append(process := start(*command))
            # Either during start-up and recovery, or at some point of a trial's work, grading or storing.
            if chance.random() < 0.3:
                time.sleep(chance.uniform(0.8, 2))
            else:
                assert asked.wait(120)
                time.sleep(chance.uniform(0, 0.9))
            process.kill()
            assert process.wait() == -9
            if asked.is_set():
                finished.append((len(server.requests), stored()))
        server.answer(finishing)
        report = replay_json(*command, "-j", 3)
        assert len(containers_of(engine, bystander)) >= 1 and containers_of(engine, *killed) == []
    finally:
        bystander.terminate()
        bystander.wait()
    assert sorted(stored()) == names
    assert [trial["reward"] for trial in report["trials"]] == [1] * 24 and len(stored("SELECT id FROM runs")) == 2
    for count, tasks in finished:
        paid = {re.search(r"t\d+", each["messages"][1]["content"])[0] for each in server.requests[count:]}
        assert paid.isdisjoint(tasks)


def test_a_killed_recovery_leaves_no_image_and_goes_on(server, settings, engine):
    log, task = write_log((["touch a\n"], None)), write_task("[ -f done ] || ! sleep 6")
    command = ["recover", log, "--task", task, "--agent", "oracle"]
    process = start(*command)

    def snapshots():
        return engine.api.images(filters={"label": f"{OWNER_LABEL}={os.uname().nodename}:{process.pid}"})

    while not snapshots():
        assert process.poll() is None
        time.sleep(0.05)
    process.kill()
    process.wait()
    assert replay_json(*command)["trials"][0]["reward"] == 1
    assert snapshots() == [] == containers_of(engine, process)


def test_two_processes_share_a_home_and_replay_once(settings):
    log, task = write_log((["sleep 1; touch a\n"], "% sleep 1; touch a\n%")), write_task()
    both = [start("recover", log, "--task", task, "--agent", "oracle", "--json") for _ in range(2)]
    printed = [process.communicate()[0] for process in both]
    assert sorted('"cached": true' in each for each in printed) == [False, True]
    assert stored("SELECT reward FROM trials") == [1, 1] and len(set(stored("SELECT run_id FROM trials"))) == 2


def test_a_container_removed_mid_trial_is_one_error(server, settings, engine):
    def remove(request):
        own = {"label": f"{OWNER_LABEL}={os.uname().nodename}:{os.getpid()}"}
        if len(server.requests) == 2:
            for container in engine.api.containers(filters=own):
                engine.remove_container(container["Id"])
        return finishing(request)

    trials = api.solve(
        [write_task()], [server.answer(remove)], attempts=2, settings=replace(settings, workers=1)
    ).trials
    assert [(trial.status, trial.cause, trial.reward) for trial in trials] == [
        ("error", "docker", None),
        ("scored", None, 1),
    ]


def test_the_engine_goes_away_and_comes_back(server, engine, monkeypatch):
    def crash(request):
        if len(server.requests) == 4:
            second.daemon.kill()
            second.daemon.wait()
        return finishing(request)

    server.answer(crash)
    command = ["solve", write_task(), "--model", "scripted", "--base-url", server.url, "--attempts", 3, "-j", 1]
    command += ["--image-map", f"replay-base={SMALL_IMAGE}"]
    with own_engine() as second:
        second.add_small_image()
        monkeypatch.setenv("DOCKER_HOST", second.host)
        assert "engine has gone" in replay_json(*command, exit_code=3)["error"]
        assert stored("SELECT reward FROM trials") == [1]
        second.start()
        report = replay_json(*command)
        assert (report["resumed"], stored("SELECT reward FROM trials"), second.api.containers(all=True)) == (
            1,
            [1] * 3,
            [],
        )


@pytest.fixture
def small_disk():
    Path("disk").mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", "disk"], capture_output=True).returncode:
        pytest.skip("A small disk needs the right to mount.")
    yield Path("disk")
    subprocess.run(["umount", "disk"], check=True)


def test_a_full_disk_loses_no_finished_trial(server, engine, small_disk):
    def fill(request):
        if len(server.requests) == 4:
            subprocess.run(f"cat /dev/zero > {small_disk}/filler", shell=True, capture_output=True)
        return finishing(request)

    server.answer(fill)
    command = ["solve", write_task(), "--model", "scripted", "--base-url", server.url, "--attempts", 3, "-j", 1]
    command += ["--home", small_disk / "home"]
    error = replay_json(*command, exit_code=3)["error"]
    assert "No space left" in error and "1 are kept" in error
    assert replay(*command).returncode == 3 and replay("failures", "--home", small_disk / "new").returncode == 3
    (small_disk / "filler").unlink()
    assert [trial["reward"] for trial in replay_json(*command)["trials"]] == [1] * 3 and len(server.requests) == 6


def test_a_server_that_fails_30_percent_of_calls(server, settings):
    chance, faults = (
        random.Random(3),
        [fails(500, "oops", retry_after=0), fails(429, "slow", retry_after=0), fails(200, "bad")],
    )
    agent = server.answer(lambda request: chance.choice(faults) if chance.random() < 0.3 else finishing(request))
    trials = api.solve([write_task()], [agent], attempts=6, settings=replace(settings, workers=1)).trials
    assert {(trial.reward, trial.cost.input_tokens) for trial in trials} == {(1, 2000)} and len(server.requests) > 13


@pytest.mark.slow
def test_200_mb_of_output_in_a_trial_its_replay_and_its_verifier(engine):
    def peak_mb(size):
        flood = f"yes {'y' * 99} | head -c {size}"
        Path("loud.py").write_text(f"class Loud:\n    def run(self, episode):\n        episode.run({flood!r}, 200)\n")
        write_task(f"{flood}; false")
        code = "from replay import api; (trial,) = api.solve(['task'], [api.AgentSpec('loud:Loud')]).trials"
        code += "; api.reproduce(trial.failure, fresh=True)"
        _, status, usage = os.wait4(subprocess.Popen([sys.executable, "-B", "-c", code]).pid, 0)
        assert status == 0
        return usage.ru_maxrss / 1024

    assert peak_mb("200M") - peak_mb("1K") < 50


@pytest.mark.parametrize(
    "greed",
    ["tail /dev/zero", "python3 -c 'import os, time\nwhile os.fork(): pass\ntime.sleep(999)'"],
    ids=["memory", "processes"],
)
def test_a_command_that_exhausts_its_container(server, settings, greed):
    agent = server.in_order("touch done", greed, limits=api.Limits(command_timeout_sec=30))
    trial = solve_once(write_task(toml="memory_mb = 128" * ("tail" in greed)), agent, settings)
    assert (trial.status, trial.reward) == ("scored", 1)
    assert api.show(trial.id, settings).actions[1].exit_code in (1, 137)


def test_the_cache_drops_what_was_least_recently_used(settings, engine):
    task, small = write_task("[ -s big ] && [ -f done ]"), replace(settings, cache_bytes=2_500_000)

    def reproduce(name):
        return api.reproduce(
            write_log(([f"head -c 1000000 /dev/zero > big # {name}\n"], None)), task=task, settings=small
        )

    assert [reproduce(name).cached for name in "abaca"] == [False, False, True, False, True]
    assert len([*settings.home.glob("cache/*.json")]) == 2 and not reproduce("b").cached
    report = api.recover([], [ORACLE, NOP], settings=replace(settings, cache_bytes=0))
    assert [trial.reward for trial in report.trials] == [1, 0] * 3 and not [*settings.home.glob("cache/*.json")]


def test_small_files_count_for_the_cache_with_the_blocks_that_they_fill(settings):
    log = write_log((["seq 300 | split -l 1\n"], None))
    # The files hold 1 KB in all, and fill 1.2 MB.
    api.reproduce(log, task=write_task(), settings=replace(settings, cache_bytes=1_000_000))
    assert not [*settings.home.glob("cache/*.json")]


def test_an_image_near_the_layer_limit_gets_no_further_layer(settings, monkeypatch):
    monkeypatch.setattr("sandboxes.docker.disk._MAX_LAYERS", 1)
    report = api.recover([write_log((["touch a\n"], None))], [ORACLE], task=write_task("ls a done"), settings=settings)
    assert "limit on layers" in report.failures[0].live and report.trials[0].reward == 1


def test_a_run_that_was_given_up_or_whose_agent_changed_is_not_resumed(settings):
    def solve(*more):
        return replay_json("solve", "task", "--agent", "mine.py:Mine", "--budget-usd", 0, *more)["run"]

    write_task()
    Path("mine.py").write_text("class Mine:\n    def run(self, episode): pass\n")
    first, again, anew = solve(), solve(), solve("--no-resume")
    assert first == again != anew and stored("SELECT id FROM runs WHERE plan IS NULL") == [first]
    Path("mine.py").write_text("class Mine:\n    def run(self, episode): episode.run('ls')\n")
    assert solve() != anew
