"""A suite, from making it to gating another machine's night on it."""

import json
import shutil
import subprocess
import sys
import xml.etree.ElementTree as ET
from dataclasses import replace
from pathlib import Path

import pytest
from builders import NOP, ORACLE, replay_json, write_log, write_task
from scripted_model import fails

from replay import api
from replay.errors import BadInput
from replay.gate.suite import Suite
from replay.importers import read_log
from replay.tasks.task import load_task


def make_suite(settings, count=1, **task):
    task = write_task(**task)
    for number in range(count):
        api.import_logs([write_log(([f"touch mess{number}\n"], None))], task=task, settings=settings)
    return api.add_to_suite("suite", settings=settings).added


def run_pytest(*arguments):
    return subprocess.run([sys.executable, "-m", "pytest", "-q", *arguments], capture_output=True, text=True)


def test_a_committed_suite_gates_on_a_machine_with_an_empty_database(server, settings):
    files = {"tests/test_inner.py": "raise SystemExit\r\n", "environment/build.log": "kept\n"}
    failures = make_suite(settings, 5, files=files)
    server.each_trial("touch done", name="good")
    server.each_trial("[ -e mess0 ] && touch done; true", name="<worse>\x1b")
    options = ["--base-url", server.url, "--model"]
    assert "--update-baseline" in replay_json("gate", "suite", *options, "good", exit_code=2)["error"]
    assert replay_json("gate", "suite", *options, "good", "--attempts", 1, "--update-baseline")["baseline_updated"]
    partial = ["--agent", "nop", "--failure", failures[0], "--update-baseline"]
    assert "without --failure" in replay_json("gate", "suite", *partial, exit_code=2)["error"]
    assert "without --failure" in ET.parse(".replay/gate/junit.xml").find(".//error").get("message")
    Path(".gitignore").write_text("*.log\n")
    git = "git -c core.autocrlf=true -c user.name=bot -c user.email=bot@example.com"
    subprocess.run(
        f"git init -q && {git} add suite && {git} commit -qm suite && {git} clone -q . other", shell=True, check=True
    )
    shutil.rmtree("task"), shutil.rmtree("suite")

    def night(*more, exit_code):
        report = replay_json(
            "gate", "suite", "--junit", "j.xml", "--summary", "s.md", *more, exit_code=exit_code, cwd="other"
        )
        return report, ET.parse("other/j.xml"), Path("other/s.md").read_text()

    report, junit, summary = night("--agent", "nop", exit_code=1)
    assert sorted(report["regressed"]) == sorted(failures) and report["p_value"] == pytest.approx(1 / 32 / 0.98)
    assert {case.get("name") for case in junit.findall(".//failure/..")} == {"recovery rate", *failures}
    assert all(failure in summary.partition("## Regressed")[2] for failure in failures)

    report, junit, summary = night(*options, "<worse>\x1b", exit_code=3)
    assert (report["verdict"], report["rate"], report["regressed"]) == ("inconclusive", 0.2, [])
    assert "<worse>" not in summary and not junit.findall(".//failure")

    server.answer(lambda _: fails(400, "down \x00"), name="good")
    before = Path("other/suite/baseline.json").read_bytes()
    report, junit, _ = night(*options, "good", "--update-baseline", exit_code=3)
    assert junit.findall(".//error") and Path("other/suite/baseline.json").read_bytes() == before


def test_another_effort_is_noted_and_never_mixed_into_a_baseline(server, settings):
    first, _ = make_suite(settings, 2)
    server.each_trial("touch done", name="good")
    gate = ["gate", "suite", "--base-url", server.url, "--model", "good", "--attempts", 1]
    replay_json(*gate, "--update-baseline")

    harder = [*gate, "--reasoning-effort", "high", "--failure", first]
    assert replay_json(*harder)["notes"] == ["The baseline has the reasoning_effort at its default, and this run high."]
    assert "another reasoning_effort" in replay_json(*harder, "--update-baseline", exit_code=2)["error"]

    # A baseline that does not say how its model was steered can still be updated in part.
    baseline = Path("suite/baseline.json")
    stored = json.loads(baseline.read_text())
    del stored["model_options"]
    baseline.write_text(json.dumps(stored))
    assert replay_json(*harder, "--update-baseline")["notes"] == []
    updated = json.loads(baseline.read_text())
    assert len(updated["failures"]) == 2 and "model_options" not in updated


def test_the_options_that_reach_a_command_are_in_its_baseline(server, settings):
    make_suite(settings)
    gate = ["gate", "suite", "--agent-command", "touch done", "--base-url", server.url, "--attempts", 1]
    replay_json(*gate, "--temperature", 0.5, "--reasoning-effort", "high", "--update-baseline")
    assert json.loads(Path("suite/baseline.json").read_text())["model_options"] == {"temperature": 0.5}


def test_limits_tampering_and_pytest(server, settings):
    (failure,) = make_suite(settings, files={"tests/test_inner.py": "raise SystemExit"})
    named = replace(settings, run=api.RunOptions(name="night"))
    api.gate("suite", ORACLE, attempts=1, update_baseline=True, settings=named)
    with pytest.raises(BadInput, match="not today's"):
        api.gate("suite", ORACLE, settings=named)
    costly = api.gate(
        "suite", server.each_trial("touch done"), limits=api.GateLimits(max_mean_tokens=2000), settings=settings
    )
    assert [(check.name, check.verdict) for check in costly.checks][1:] == [
        ("recovery rate", "passed"),
        ("tokens", "regressed"),
    ]
    cheat = server.each_trial("echo 1 > /logs/verifier/reward.txt")
    cheated = api.gate("suite", cheat, limits=api.GateLimits(min_rate=0.5), settings=settings)
    assert (cheated.verdict, cheated.failures[0].tampered) == ("regressed", 1)
    assert [each.id for each in api.list_failures(settings)] == [failure]

    shutil.rmtree("task")
    assert "no tests ran" in run_pytest().stdout
    assert "1 passed" in run_pytest("--replay=--agent oracle").stdout
    Path("replay.toml").write_text('[gate]\nagent = "nop"\n')
    failed = run_pytest("suite")
    assert failed.returncode == 1 and f"task[{failure}]" in failed.stdout and "0 of 1 attempts" in failed.stdout


def test_a_suite_that_is_empty_changed_or_unreproduced_never_passes(settings):
    (failure,) = make_suite(settings)
    floor = {"limits": api.GateLimits(min_rate=0), "attempts": 1, "settings": settings}
    assert api.add_to_suite("suite", settings=settings).added == []
    log = Path(f"suite/failures/{failure}.json")
    original = log.read_text()
    log.write_text(original.replace("mess0", "other"))
    with pytest.raises(BadInput, match="actions are not those"):
        api.gate("suite", NOP, **floor)
    document = json.loads(original)
    document["extra"]["recovery_replay"]["reward"] = 0.5
    log.write_text(json.dumps(document))
    report = api.gate("suite", ORACLE, **floor)
    assert (report.verdict, report.failures[0].problem) == ("inconclusive", "the replay diverged at action 1")
    next(Path("suite/tasks").glob("*/*/tests/test.sh")).write_text("echo 1 > /logs/verifier/reward.txt")
    with pytest.raises(BadInput, match="not those that the suite pinned"):
        api.gate("suite", NOP, **floor)
    assert replay_json("suite", "remove", "suite", failure[:6])["failures"] == [] == [*Path("suite/tasks").iterdir()]
    assert "empty" in replay_json("gate", "suite", "--agent", "nop", "--update-baseline", exit_code=2)["error"]
    assert run_pytest("suite").returncode == 2


def test_a_task_that_git_would_change_is_packed():
    folder = write_task(files={"environment/.gitignore": "*.db\n", "environment/shop.db": "\0rows"})
    (folder / "environment/empty").mkdir()
    suite = Suite(Path("suite"), create=True)
    suite.add("f-1", read_log(write_log((["ls\n"], None))), load_task(folder))
    (packed,) = Path("suite/tasks").glob("*/task/*")
    copy = suite.load_task(suite.entries[0], Path("home"), api.HostOptions()).path
    assert (copy / "environment/empty").is_dir() and (copy / "environment/shop.db").read_text() == "\0rows"
    packed.write_text(packed.read_text().replace("environment/shop.db", "../../out"))
    with pytest.raises(BadInput, match="outside its folders"):
        suite.load_task(suite.entries[0], Path("home"), api.HostOptions())


@pytest.mark.parametrize(
    ("index", "message"),
    [
        ({"version": 2}, "newer release"),
        ({"failures": [{"id": "../x", "task": "t", "task_digest": "d", "actions_digest": "a"}]}, "failures.0.id"),
    ],
)
def test_a_bad_index_is_refused(index, message):
    Path("replay-suite.json").write_text(json.dumps(index))
    with pytest.raises(BadInput, match=message):
        api.list_suite(".")
