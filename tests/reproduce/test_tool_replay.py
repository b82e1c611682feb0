"""Replaying the calls of other agents' tools, on real Docker."""

import logs
import pytest
from builders import replay_json, write_json, write_task
from logs import codex_output, sh, window

from replay import api
from sandboxes.shells.piped_bash import PipedBash


@pytest.fixture
def reproduce(settings):
    def run(document, check, **task):
        return api.reproduce(write_json(document), task=write_task(check, **task), fresh=True, settings=settings)

    return run


def assert_same(result):
    assert (result.fidelity, result.reward) == ("consistent", 1), result.differences


@pytest.fixture
def given_up(monkeypatch):
    """Collect the replay's answers to whether a quiet command should be given up on."""
    answers = []
    real_read = PipedBash.read_until

    def read_until(bash, name, timeout_sec, output, give_up=None):
        def ask():
            answers.append(bool(give_up and give_up()))
            return answers[-1]

        return real_read(bash, name, timeout_sec, output, ask)

    monkeypatch.setattr(PipedBash, "read_until", read_until)
    return answers


def test_claude_code_keeps_the_directory_alone(reproduce, given_up):
    steps = [
        sh("mkdir sub; cd sub; export A=1; f() { :; }"),
        sh(
            'echo "a=$A" >conf; [ -t 1 ] || echo piped; cat; f',
            "Exit code 127\n/bin/bash: line 1: f: command not found\npiped",
        ),
        sh("cd /tmp && false", "Exit code 1"),
        sh("touch here; cd /tmp", "Shell cwd was reset to /app"),
        sh("touch top; seq 100000", "1\n2\n3\n\n... [99997 lines truncated] ..."),
        sh(
            f"touch part; : {'x' * 200_000}; python3 -m http.server 8123 &>/dev/null; touch never",
            "Exit code 143\nCommand timed out after 2m 0s",
        ),
        sh("(sleep 0.3; echo late; touch child) & echo now", "now"),
    ]
    check = '[ "$(cat sub/conf)" = a= ] && ls sub/here top part child && [ ! -e never ] && ! pgrep -f http.serve[r]'
    assert_same(reproduce(logs.claude(*steps), check))
    # The idle server was given up on, and was not granted the two minutes of the log.
    assert given_up.count(True) == 1


def test_background_jobs_are_awaited_killed_and_typed_into(reproduce):
    steps = [
        ("exec_command", {"cmd": "sleep 2.5; echo built >out; exit 4"}, codex_output("", "1")),
        ("write_stdin", {"session_id": 1, "chars": ""}, codex_output("", 4)),
        ("exec_command", {"cmd": "cat out"}, codex_output("built\n")),
        ("exec_command", {"cmd": "python3", "workdir": "/tmp"}, codex_output(">>> ", "2")),
        ("write_stdin", {"session_id": 2, "chars": "open('typed', 'w').close(); exit(3)\n"}, codex_output("", 3)),
    ]
    assert_same(reproduce(logs.codex(*steps), "[ -f /tmp/typed ]"))
    steps = [
        (
            "Bash",
            {"command": "touch began; cat <(mkfifo p; cat p)", "run_in_background": True},
            "Command running in background with ID: b1",
        ),
        ("KillShell", {"shell_id": "b1"}, "killed"),
        sh("pgrep -fc 'cat [p]'", "Exit code 1\n0"),
    ]
    assert_same(reproduce(logs.claude(*steps), "[ -f began ]"))


def test_file_actions_need_no_interpreter_and_keep_the_users_rights(reproduce):
    dockerfile = (
        "FROM replay-base\nRUN rm /usr/bin/python3* /usr/bin/perl && mkdir /app && cd /app "
        "&& printf 'a\\377\\0\\n' >real "
        "&& chmod 700 real && ln -s real link && chown -R nobody /app"
    )
    name, text = "d/it's $(touch x) -\nnew", "%s \\n \\x41 é\r\n\0\t'"
    steps = [
        # The kernel's overlay parts the names of an image's hard link at the first write, so the run makes this one.
        sh("ln real hard"),
        ("Write", {"file_path": f"/app/{name}", "content": text}, "ok"),
        ("Edit", {"file_path": "link", "old_string": "a", "new_string": "b"}, "ok"),
        sh("cat d/* | od -An -tx1 | xargs; stat -c %U d d/*", f"{text.encode().hex(' ')}\nnobody\nnobody"),
        ("Write", {"file_path": "../../../etc/forbidden", "content": ""}, "ok"),
    ]
    check = "cmp hard <(printf 'b\\377\\0\\n') && [ -L link ] && [ $(stat -c %a real) = 700 ] && [ ! -e x ]"
    result = reproduce(logs.claude(*steps), check, dockerfile=dockerfile, toml='[agent]\nuser = "nobody"')
    assert [(each.action, each.kind, each.actual) for each in result.differences] == [(5, "edit", "Permission denied")]
    assert (result.fidelity, result.reward) == ("diverged", 1)


def test_a_patch_moves_files_and_is_applied_whole_or_not_at_all(reproduce):
    def patch(body):
        return "apply_patch", f"*** Begin Patch\n{body}\n*** End Patch", "Success."

    steps = [patch("*** Add File: a\n+1"), patch("*** Update File: a\n*** Move to: d/b\n@@\n-1\n+2")]
    inside = "cd d && apply_patch <<'E'\n*** Begin Patch\n*** Add File: e\n*** End Patch\nE"
    steps.append(("exec_command", {"cmd": inside}, codex_output()))
    steps.append(patch("*** Add File: c\n+1\n*** Update File: d/b\n@@\n-missing\n+3"))
    result = reproduce(logs.codex(*steps), '[ "$(find . -type f -exec cat {} +)" = 2 ] && ls d/b d/e')
    assert (result.first_divergence, result.reward) == (4, 1)


def test_openhands_keeps_everything_and_goes_on_after_a_soft_time_out(reproduce):
    def run(command, output="", code=0, **given):
        return "run", {"command": command, **given}, output, {"metadata": {"exit_code": code}}

    def edit(command, **given):
        return "edit", {"command": command, "path": "/app/f", **given}, "The file has been edited."

    steps = [
        run("export A=1; cd /tmp"),
        run("read -r answer; echo $A$answer >/app/got", code=-1),
        run("y", is_input=True),
    ]
    steps += [
        edit("create", file_text="a\n"),
        edit("insert", insert_line=1, new_str="b"),
        edit("str_replace", old_str="a", new_str="x"),
        edit("undo_edit"),
    ]
    steps.append(
        (
            "run_ipython",
            {"code": "open('/app/cell', 'w').write('c')\nprint('ok')"},
            "ok\n[Jupyter current working directory: /app]",
        )
    )
    assert_same(reproduce(logs.openhands(*steps), '[ "$(cat got f cell | xargs)" = "1y a b c" ]'))


def test_swe_agent(reproduce):
    steps = [
        ("create a.py", window("a.py", "")),
        ("insert 'print(1)'", window("/app/a.py", "", "print(1)")),
        ("edit '1' '2'", window("/app/a.py", "", "print(2)")),
        ("python3 a.py", "2"),
    ]
    assert_same(reproduce(logs.swe_agent(*steps), "[ $(wc -l <a.py) = 1 ]"))


@pytest.mark.parametrize(("shown", "notes"), [("/app/sub 1", 0), ("/app", 1)])
def test_a_log_that_does_not_say_which_shell_it_had(reproduce, shown, notes):
    steps = [
        ("bash", {"command": "mkdir sub; cd sub; A=1"}, ""),
        ("bash", {"command": "echo $PWD $A | tee /tmp/seen"}, shown),
    ]
    result = reproduce(logs.openai(*steps), f'[ "$(cat /tmp/seen)" = "{shown}" ]')
    assert_same(result)
    assert len(result.notes) == notes


@pytest.mark.parametrize(
    ("document", "verdict"),
    [
        (logs.claude(sh("true"), sh("echo 3", "4")), ("approximate", None)),
        (logs.claude(sh("true"), sh("false")), ("diverged", 2)),
        (logs.openai(("bash", {"command": "seq 2"}, "2\n1")), ("diverged", 1)),
        (["cd /tmp", "exit 1", "touch a"], ("unverified", None)),
    ],
    ids=range(4),
)
def test_the_verdict_follows_the_evidence(reproduce, document, verdict):
    result = reproduce(document, "false")
    assert (result.fidelity, result.first_divergence) == verdict


def test_a_directory_that_the_image_lacks_becomes_the_tasks(reproduce):
    home = "/Users/someone/project"
    steps = [("Write", {"file_path": f"{home}/a", "content": "x"}, "ok"), sh(f"pwd; ls {home}", f"{home}\na")]
    result = reproduce(logs.claude(*steps, cwd=home), "[ -f a ] && [ ! -e /Users ]")
    assert_same(result)
    assert home in result.notes[0]


def test_an_unknown_tool_diverges_until_it_is_mapped_and_then_a_model_recovers(server, settings, tmp_path):
    log = write_json(logs.claude(sh("mkdir sub; cd sub"), ("put", {"path": "/app/sub/a", "content": "wrong"}, "ok")))
    task = write_task("[ -f sub/a ] && [ -f sub/done ]")
    result = replay_json("reproduce", log, "--task", task, "--fresh", exit_code=1)
    assert [(each["action"], each["subject"]) for each in result["differences"]] == [(2, "put")]
    log.unlink()
    settings = api.Settings(settings.home, tools=api.ToolMap.model_validate({"put": "write"}))
    (trial,) = api.recover([], [server.in_order("echo right >a; touch done")], settings=settings).trials
    assert (trial.failure, trial.reward, trial.rollback_distance) == (result["failure"], 1, 1)
    assert "[wrote /app/sub/a]\n```\nwrong\n```" in server.requests[0]["messages"][1]["content"]


def test_colours_in_a_logged_output_are_no_difference(reproduce):
    assert_same(reproduce(logs.claude(sh(r"printf '\e[31mred\e[m\n'", "\x1b[31mred\x1b[m")), "true"))
