"""A user's own agent, as a class and as a command."""

from pathlib import Path

import logs
import pytest
from builders import replay_json, write_json, write_task
from logs import sh

from replay import api

AGENTS = """
class Fixer:
    async def run(self, episode):
        print("this must not get into the JSON")
        assert "touch junk" in episode.transcript and episode.task.instruction in episode.prompt
        episode.record("tidying", input_tokens=7, output_tokens=1)
        if episode.run("ls").output.strip() == "junk":
            episode.run("rm junk; touch done")

class Endless:
    def run(self, episode):
        while True:
            try:
                episode.run("touch done; sleep 0.2")
            except Exception:
                pass

class Crashes:
    def run(self, episode):
        raise KeyError("its own bug")
"""


@pytest.fixture
def failure(settings):
    log = write_json(logs.claude(sh("mkdir sub; cd sub; touch junk")))
    return api.import_logs([log], task=write_task("[ -f sub/done ]"), settings=settings).trajectories[0].failure


def test_a_class(failure):
    Path("mine.py").write_text(AGENTS)
    agents = [f"--agent={name}" for name in ("mine:Fixer", "mine.py:Endless", "mine:Crashes")]
    fixer, endless, crashes = replay_json("recover", *agents, "--timeout-sec", 10, exit_code=3)["trials"]
    assert (fixer["reward"], fixer["rollback_distance"], fixer["cost"]["input_tokens"], fixer["cost"]["usd"]) == (
        1,
        1,
        7,
        None,
    )
    assert (endless["reward"], endless["stop_reason"], endless["cost"]["turns"], endless["cost"]["input_tokens"]) == (
        1,
        "time",
        None,
        None,
    )
    assert (crashes["status"], crashes["cause"]) == ("error", "agent") and "its own bug" in crashes["reason"]
    for name, cause in [("absent:A", "cannot be imported"), ("mine:Absent", "no class Absent")]:
        assert cause in replay_json("recover", "--agent", name, exit_code=2)["error"]


def test_a_command(failure, settings, monkeypatch):
    monkeypatch.setenv("OWN_KEY", "plain-words-here")
    works = 'grep -q junk && grep -q Finish "$REPLAY_INSTRUCTION_FILE" && [[ $REPLAY_PROMPT == *junk* ]]'
    works += " && echo ${OWN_KEY:?} && touch done"
    commands = [works, "touch done; exit 1", "echo no credit; exit 1", "not-installed"]
    trials = api.recover(
        [], [api.AgentSpec(api.Command(text, ("OWN_KEY",))) for text in commands], settings=settings
    ).trials
    assert [(trial.reward, trial.cause) for trial in trials] == [(1, None), (1, None), (None, "agent"), (None, "agent")]
    assert (trials[0].cost.usd, trials[0].cost.turns) == (None, None)
    assert "REDACTED" in trials[0].trajectory.read_text() and "plain-words" not in trials[0].trajectory.read_text()


def test_a_command_reaches_its_model_through_the_host(server, settings, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-the-host")
    server.each_trial("touch made")
    call = '{"model": "scripted", "messages": [{"role": "user", "content": "Finish."}]}'
    ask = f"curl -fsS $OPENAI_BASE_URL/chat/completions -d '{call}'"
    command = f"while {ask}; do touch made; done; env | grep -q key-of-the-hos[t] || touch done"
    options = ["--agent-command", command, "--base-url", server.url, "--max-turns", 2]
    (trial,) = replay_json("solve", write_task(), *options)["trials"]
    assert (trial["reward"], trial["stop_reason"], trial["warnings"]) == (1, "turns", [])
    assert (trial["cost"]["turns"], trial["cost"]["input_tokens"]) == (2, 2000)
    assert [headers["authorization"] for headers in server.headers] == ["Bearer key-of-the-host"] * 2
    assert replay_json("audit", trial["id"], "--no-replay")["audits"][0]["actions"]


def test_what_is_not_seen_of_a_command_is_said(settings):
    (trial,) = replay_json("solve", write_task(), "--agent-command", "touch done", "--max-turns", 2)["trials"]
    assert "--max-turns" in trial["warnings"][0] and "audit" in trial["warnings"][1]
    assert "the audit checked nothing" in replay_json("audit", "--fail-on", "high", exit_code=2)["error"]
