"""Set-ups in replay.toml: what they hold, what is refused, and when two are the same."""

import os
from pathlib import Path

import pytest
from builders import replay_json, write_task

from replay import api
from replay.agents.kinds.known import agent_for
from replay.agents.programs.installing import IndexUnreachable, install, shelf_name
from replay.agents.programs.known import programs
from replay.agents.programs.program import Launch, Package
from replay.cli.agent_options import Agents
from replay.runs.budget import Budget
from replay.runs.rankings import _notes
from replay.runs.running import Run
from replay.store import Store
from replay.tasks.task import load_task
from replay.trials.result import TrialResult
from replay.trials.spec import TrialSpec, storable
from sandboxes import BASE_IMAGE, SandboxSpec

OURS = '[agents.ours]\nprogram = "claude-code"\nmodel = "scripted"\n'
NO_SERVER = "http://127.0.0.1:9"


def ours(more=""):
    Path("replay.toml").write_text(f"{OURS}{more}\n")
    (spec,) = Agents(agent=["ours"]).specs()
    return spec


def test_a_set_up_takes_folders_and_a_model_s_options():
    Path("skills/tidy/__pycache__").mkdir(parents=True)
    Path("skills/tidy/__pycache__/left.pyc").touch()
    Path("skills/tidy/run.sh").touch(0o755)
    Path("rules.md").write_bytes(b"\xef\xbb\xbfBe brief.\r\n")
    spec = ours(
        'args = ["--bare"]\nmax_turns = 80\nfiles = { "./CLAUDE.md" = "rules.md", "~/.claude/skills" = "skills" }'
    )
    assert (spec.name, spec.limits.max_turns, spec.agent.args) == ("ours", 80, ("--bare",))
    assert spec.agent.files == (
        api.SetupFile("CLAUDE.md", b"\xef\xbb\xbfBe brief.\r\n"),
        api.SetupFile("~/.claude/skills/tidy/run.sh", b"", executable=True),
    )


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (OURS + 'files = { "CLAUDE.md" = "absent.md" }', "absent.md: cannot be read"),
        (OURS + 'files = { CLAUDE.md = "replay.toml" }', "needs quotes"),
        (OURS + 'files = { "../out" = "replay.toml" }', "no place for a file"),
        (OURS + 'files = { "a" = "replay.toml", "a/b" = "replay.toml" }', "where a folder must be"),
        (OURS + 'files = { "big" = "big" }', "10 MB at most"),
        (OURS + 'files = { "pipe" = "pipe" }', "neither a file nor a folder"),
        (OURS + 'version = "latest"', "no exact version"),
        (OURS + 'arguments = ["--bare"]', "arguments"),
        (OURS.replace("claude-code", "clod"), "Choose from claude-code, codex, mini-swe-agent"),
        (OURS.replace("scripted", ""), "no model is named"),
        (OURS.replace("ours", "theirs"), "no agent 'ours'"),
    ],
)
def test_a_wrong_set_up_is_refused_before_docker_is_needed(table, cause):
    Path("replay.toml").write_text(table)
    Path("big").touch()
    os.truncate("big", 11_000_000)
    os.mkfifo("pipe")
    assert cause in replay_json("solve", write_task(), "--agent=ours", "--base-url", NO_SERVER, exit_code=2)["error"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "ANTHROPIC_API_KEY is not set"),
        (["--base-url", NO_SERVER, "--max-usd=1"], "--max-usd cannot be kept"),
        (["--base-url", NO_SERVER, "--guard"], "--guard cannot see"),
    ],
)
def test_what_cannot_be_kept_is_refused(options, cause):
    assert cause in replay_json("solve", write_task(), "--agent=claude-code/scripted", *options, exit_code=2)["error"]


def test_a_class_in_a_folder_that_is_named_like_a_program_is_still_a_class():
    specs = Agents(agent=["codex/mine.py:Fixer", "codex/gpt-oss:20b"]).specs()
    assert [agent_for(spec).model_name for spec in specs] == [None, "gpt-oss:20b"]


def test_the_pinned_version_has_both_its_numbers():
    spellings = ["", 'version = "0.2.205"', 'version = "2.1.358"', 'version = "0.2.204"']
    versions = [storable(ours(each))["agent"]["version"] for each in spellings]
    assert versions == ["0.2.205", "0.2.205", "0.2.205", "0.2.204"]


@pytest.mark.parametrize(
    ("name", "stand_in"),
    [("qwen3-coder", "qwen3-coder"), ("claude-sonnet-4-5", None), ("sonnet", None), ("opus[1m]", None)],
)
def test_claude_code_s_aliases_are_replaced_only_by_another_maker_s_model(name, stand_in):
    launch = Launch("/packages", "", "/app", "Do it.", api.Model(name, NO_SERVER), NO_SERVER, (), None)
    assert programs()["claude-code"].invocation(launch).env.get("ANTHROPIC_DEFAULT_SONNET_MODEL") == stand_in


class Home:
    """A home whose trials all succeed, without an agent or a container."""

    def __init__(self, folder):
        self.settings = api.Settings(home=folder)
        self.store = Store(folder)
        self.task = load_task(write_task())

    def run(self, *agents, run_id=None):
        run = Run(self.store, run_id or self.store.add_run("solve"), self.settings, Budget(None))
        return run.execute(None, [TrialSpec(self.task, agent) for agent in agents])

    def names(self, *tables, run_id=None):
        return [trial.agent for trial in self.run(*map(ours, tables), run_id=run_id).trials]

    def pooled(self):
        names = {trial.agent for trial in self.store.trials()}
        return [note.split()[0] for note in _notes(self.store.runs(), names) if "pooled" in note]


@pytest.fixture
def home(tmp_path, monkeypatch):
    def run_jobs(_settings, _executor, _title, jobs, keep, _may_start):
        for index in range(len(jobs)):
            keep(index, TrialResult(status="scored", reward=1))

    monkeypatch.setattr("replay.runs.running.run_jobs", run_jobs)
    return Home(tmp_path / "home")


HIGH, LOW = 'reasoning_effort = "high"', 'reasoning_effort = "low"'


@pytest.mark.parametrize(
    ("first", "second"), [(LOW, HIGH), (HIGH, ""), ("", "temperature = 0"), ("", "max_reply_tokens = 500")]
)
def test_a_set_up_whose_model_is_steered_otherwise_ranks_apart(home, first, second):
    assert home.names(first) == ["ours"]
    (changed,) = home.names(second)
    assert changed.startswith("ours@")
    assert home.names(second, first) == [changed, "ours"]
    assert home.names(first, second) == ["ours", changed]
    assert home.pooled() == []


def test_set_ups_that_differ_rank_apart_within_one_run(home):
    tables = [LOW, HIGH, f'{LOW}\nargs = ["-x"]', f'{HIGH}\nargs = ["-x"]']
    names = home.names(*tables)
    assert (names[0], len(set(names))) == ("ours", 4)
    assert home.names(*reversed(tables)) == names[::-1]


def test_other_limits_are_pooled_with_a_warning_under_the_name_that_they_rank_by(home):
    _, changed, with_limit = home.names(LOW, HIGH, f"{HIGH}\nmax_turns = 5")
    assert with_limit == changed
    assert home.pooled() == [changed]


def test_set_ups_keep_the_names_and_the_trials_that_an_earlier_release_gave_them(home, monkeypatch):
    run_id = home.store.add_run("solve")
    with monkeypatch.context() as earlier:
        earlier.setattr("replay.runs.running.choose_name", lambda setup, _: ("ours", setup.agent.digest))
        home.names(LOW, HIGH, run_id=run_id)
    assert home.names("", run_id=run_id)[0].startswith("ours@")
    assert home.run(ours(LOW), ours(HIGH), run_id=run_id).resumed == 2
    assert home.names(HIGH, LOW) == ["ours", "ours"]
    assert home.pooled() == ["ours"]


def test_a_changed_file_makes_a_new_set_up(home):
    run_id = home.store.add_run("solve")

    def run_with(rules):
        Path("rules.md").write_text(rules)
        report = home.run(ours('files = { "CLAUDE.md" = "rules.md" }'), run_id=run_id)
        return report.trials[0].agent, report.resumed

    assert run_with("Be brief.") == ("ours", 0)
    changed, resumed = run_with("Be thorough.")
    assert changed.startswith("ours@") and not resumed
    assert [run_with("Be brief."), run_with("Be thorough.")] == [("ours", 1), (changed, 1)]
    assert "Be brief" not in str(home.store.run(run_id).options)


@pytest.mark.slow
def test_a_package_is_fetched_once_and_a_failed_fetch_leaves_nothing(engine, monkeypatch):
    package = Package("six", "1.16.0")
    shelved = engine.with_shelf(shelf_name(package))
    try:
        with shelved.start(SandboxSpec(BASE_IMAGE)) as sandbox:
            with monkeypatch.context() as offline:
                offline.setenv("PIP_NO_INDEX", "1")
                with pytest.raises(IndexUnreachable, match=r"pip could not fetch six 1\.16\.0"):
                    install(sandbox, package)
            install(sandbox, package)
        monkeypatch.setenv("PIP_NO_INDEX", "1")
        with shelved.start(SandboxSpec(BASE_IMAGE)) as sandbox:
            assert "1.16.0" in sandbox.read(f"{install(sandbox, package).packages}/six.py", max_bytes=100_000)
    finally:
        engine.await_removals()
        engine.api.remove_volume(f"replay-shelf-{shelf_name(package)}")
