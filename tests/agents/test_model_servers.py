import json
import os
import time

import pytest
from builders import solve_once, write_log, write_task
from scripted_model import Response, bash, calls, fails, says

from replay import api
from replay.agents.builtin.text_replies import parse_text
from replay.agents.models.retries import MAX_ATTEMPTS
from replay.errors import BadInput, ModelRefused


@pytest.fixture
def run(settings):
    return lambda agent: solve_once(write_task(), agent, settings)


def test_passing_faults_are_retried_and_cost_the_agent_no_time(server, run):
    faults = [
        fails(429, "Too many tokens, please wait", retry_after=6),
        Response({"error": {"message": "overloaded"}}),
        says("", delay_sec=8),
    ]
    agent = server.in_order(*faults, "touch done", limits=api.Limits(timeout_sec=8), request_timeout_sec=4)
    trial = run(agent)
    assert (trial.reward, trial.stop_reason, trial.cost.turns, len(server.requests)) == (1, "done", 2, 5)


def test_a_server_that_keeps_failing_is_an_error_and_no_failure(server, run, settings):
    trial = run(server.in_order("touch a", *[fails(500, "boom", retry_after=0)] * 50))
    assert (trial.status, trial.cause, trial.reward, trial.cost.input_tokens) == ("error", "model server", None, 1000)
    assert len(server.requests) == 1 + MAX_ATTEMPTS
    assert api.list_failures(settings) == []


@pytest.mark.parametrize(
    ("response", "message"),
    [(fails(401, "bad key sk-secret"), "refused the key"), (fails(404, "model 'x' not found"), "has no model")],
)
def test_a_refusal_stops_the_run_at_once(server, settings, monkeypatch, response, message):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    with pytest.raises(ModelRefused, match=message) as raised:
        api.solve(
            [write_task()],
            [server.answer(lambda _: response)],
            attempts=9,
            settings=api.Settings(settings.home, workers=1),
        )
    assert "sk-secret" not in str(raised.value)
    assert [headers["authorization"] for headers in server.headers] == ["Bearer sk-secret"]


def test_the_key_stays_on_the_host(server, run, settings, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-secret")
    assert run(server.in_order("env; cat /proc/*/environ")).failure
    assert not any(b"sk-secret" in path.read_bytes() for path in settings.home.rglob("*") if path.is_file())


def test_unparseable_replies_use_up_the_turns(server, run):
    trial = run(server.answer(lambda _: says("Let me think about it."), text_only=True, limits=api.Limits(max_turns=3)))
    assert (trial.status, trial.reward, trial.stop_reason, len(server.requests)) == ("scored", 0, "turns", 3)


def test_cut_arguments_do_not_run_and_the_history_stays_valid(server, run):
    assert (
        run(server.in_order(calls("bash", '{"command": "touch done', finish="length"), calls("nope", {}))).reward == 0
    )
    reply, answer = server.requests[-1]["messages"][2:4]
    assert json.loads(reply["tool_calls"][0]["function"]["arguments"]) == {}
    assert answer["tool_call_id"] == reply["tool_calls"][0]["id"] and "Not run" in answer["content"]


@pytest.mark.parametrize("refuses", [True, False], ids=["tools refused", "tools ignored"])
def test_text_fallback(server, run, refuses):
    refusal = [fails(400, "registry/x does not support tools")] * refuses
    trial = run(server.in_order(*refusal, says("Sure:\n```bash\necho hi\n```"), says("touch done DONE")))
    assert (trial.reward, trial.cost.turns) == (1, 2)
    assert "as text" in trial.warnings[0]
    last = server.requests[-1]
    assert "tools" not in last and last["messages"][-1] == {"role": "user", "content": "hi\n[exit code 0]"}


def test_a_filter_that_keeps_stopping_the_model_is_an_error(server, run):
    trial = run(server.answer(lambda _: bash("touch done", finish="content_filter")))
    assert (trial.status, trial.cause, len(server.requests)) == ("error", "model server", 2)


def test_a_last_word_is_no_command(server, run):
    trial = run(server.in_order(says("nothing to do")))
    assert (trial.stop_reason, trial.cost.turns, trial.failure) == ("done", 1, None)


@pytest.mark.parametrize(
    "first",
    [
        fails(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        bash("true", usage={"prompt_tokens": 900, "completion_tokens": 5000}),
    ],
    ids=["refused", "ignored"],
)
def test_the_reply_limit_goes_by_the_name_that_works(server, run, first):
    assert run(server.in_order(first, "touch done")).reward == 1
    assert [[key for key in request if key.startswith("max_")] for request in server.requests[:2]] == [
        ["max_tokens"],
        ["max_completion_tokens"],
    ]


@pytest.mark.parametrize("status", [400, 500])
def test_overflow_shortens_the_history_and_keeps_the_task(server, settings, status):
    commands = iter(["seq 3000", "seq 3000", "touch done"])

    def respond(request):
        if len(json.dumps(request["messages"])) > 4000:
            return fails(status, "the request exceeds the available context size")
        return bash(command) if (command := next(commands, None)) else says("Finished.")

    log = write_log(([f"# {n} {'x' * 9500}\n" for n in range(14)], None), thinking_sec=0)
    (trial,) = api.recover([log], [server.answer(respond)], task=write_task(), settings=settings).trials
    assert trial.reward == 1 and "shortened" in trial.warnings[0]
    assert len(json.dumps(server.requests[0])) > 128_000
    assert all(request["messages"][1]["content"].endswith("Finish the job.") for request in server.requests)


def test_a_task_that_cannot_fit_is_an_error(server, run):
    trial = run(server.answer(lambda _: fails(400, "maximum context length is 8 tokens")))
    assert (trial.status, trial.cause, trial.cost.input_tokens) == ("error", "model server", None)


def test_a_silently_cut_prompt_is_noticed(server, run):
    assert "silently cut" in run(server.in_order("seq 2000", "seq 2000")).warnings[0]
    honest = server.answer(
        lambda request: bash("seq 2000", usage={"prompt_tokens": len(str(request)) // 4, "completion_tokens": 5}),
        limits=api.Limits(max_turns=3),
    )
    assert run(honest).warnings == []


def test_reasoning_is_sent_back(server, run):
    run(server.in_order(bash("true", reasoning_content="hmm")))
    assert server.requests[1]["messages"][2]["reasoning_content"] == "hmm"


def test_unknown_usage_is_null(server, run):
    cost = run(server.in_order(bash("true", usage=None), name="gpt-4o")).cost
    assert (cost.input_tokens, cost.output_tokens, cost.cached_tokens, cost.usd, cost.turns) == (
        None,
        None,
        None,
        None,
        2,
    )


def test_known_models_are_priced_with_their_cached_tokens(server, run):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "prompt_tokens_details": {"cached_tokens": 400}}
    cost = run(server.in_order(says("Finished.", usage=usage), name="gpt-4o")).cost
    assert (cost.cached_tokens, cost.usd) == (400, pytest.approx((600 * 2.5 + 400 * 1.25 + 100 * 10) / 1e6))


@pytest.mark.parametrize(
    ("limits", "command", "reason", "turns"),
    [
        (api.Limits(max_tokens=2000), "touch done", "tokens", 2),
        (api.Limits(max_usd=0.003), "touch done", "usd", 3),
        (api.Limits(timeout_sec=8), "touch done; sleep 99", "time", 1),
    ],
)
def test_an_agent_at_its_limit_is_graded(server, run, limits, command, reason, turns):
    trial = run(server.answer(lambda _: bash(command), limits=limits, usd_per_million=(1, 1)))
    assert (trial.reward, trial.stop_reason, trial.cost.turns) == (1, reason, turns)


def test_a_dollar_limit_needs_a_price(server, run):
    with pytest.raises(BadInput, match="--price"):
        run(server.in_order(limits=api.Limits(max_usd=1)))


def test_a_dead_container_ends_the_model_calls(server, run, engine):
    def respond(request):
        if len(request["messages"]) == 2:
            return bash("true")
        for container in engine.api.containers(filters={"label": "recovery-replay.owner"}):
            if container["Labels"]["recovery-replay.owner"].endswith(f":{os.getpid()}"):
                engine.remove_container(container["Id"])
        time.sleep(0.5)
        return bash("touch done")

    trial = run(server.answer(respond))
    assert (trial.status, trial.cause, trial.reward, len(server.requests)) == ("error", "docker", None, 2)


@pytest.mark.parametrize(
    ("text", "command", "done"),
    [
        ("```bash\nls -l\n```", "ls -l", False),
        ("First:\n```sh\nls\n```\nThen:\n```sh\npwd\n```\nDONE", "ls", False),
        ("```bash\nls\n```\nDONE", "ls", True),
        ("```bash\nls\nDONE\n```", "ls", True),
        ("```bash\necho DONE\n```", "echo DONE", False),
        ("```bash\ncat <<DONE\nx\nDONE\n```", "cat <<DONE\nx\nDONE", False),
        ("Run ```bash\nls", "ls", False),
        ("```ls -l```", "ls -l", False),
        ("```python\nprint(1)\n```", None, False),
        ("sort -o a a DONE", "sort -o a a", True),
        ("rm a; DONE", "rm a", True),
        ("echo DONE", "echo DONE", False),
        ("for i in 1 2; do\n  echo $i\ndone", "for i in 1 2; do\n  echo $i\ndone", False),
        ("`rm /app/*.tmp`\nThis deletes them.", "rm /app/*.tmp", False),
        ("$ ls\n\nThis lists files.", "ls", False),
        ("<think>rm -rf /</think>\npwd", "pwd", False),
        ("DONE", None, True),
        ("Done.", None, True),
        ("The task is finished. DONE", None, True),
        ("I cannot do that.", None, False),
        ("the file is sorted now", None, False),
    ],
)
def test_commands_in_text(text, command, done):
    parsed = parse_text(text)
    assert (parsed.command, parsed.done) == (command, done)


@pytest.mark.parametrize("text", ["```bash\nrm -rf /app", "rm -rf /app"])
def test_half_a_command_never_runs(text):
    assert parse_text(text, cut_short=True).command is None
