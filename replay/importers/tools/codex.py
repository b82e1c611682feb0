"""Codex's tools. Each command gets a new shell in its own directory."""

import posixpath
import re
import shlex
from contextlib import suppress

from replay.editing import NoMatch, parse_patch
from replay.importers.calls import GAP, Call, Incomplete, NotRun, Reader, Reading, RunState, Unreadable, exited
from replay.importers.fields import dig, first, integer, is_true, number, string
from replay.textfiles import parse_json
from replay.trajectory import Action

READ_ONLY = {
    "update_plan", "view_image", "tool_search", "web_search_call", "request_user_input", "list_mcp_resources",
    "list_mcp_resource_templates", "read_mcp_resource", "grep_files", "list_dir",
}  # fmt: skip
_NEVER_RAN = re.compile(
    r"(exec command |patch )?rejected\b|failed to parse function arguments|unsupported call|approval policy is"
    r"|apply_patch verification failed|exec_command failed|execution error|(write_stdin|unified exec) failed|aborted"
    r"|[Ii]nvalid patch"
)
_TRUNCATED = re.compile(r"(?:\[\.\.\. omitted \d+ of \d+ lines \.\.\.\]|…\d+ (?:tokens|chars) truncated…)")
_PATCH_IN_SHELL = re.compile(
    r"""\s*(?:cd +(?P<cwd>'[^']*'|"[^"]*"|\S+) *&& *)?apply_?patch +"""
    r"""(?:<<-? *['"]?(?P<end>\w+)['"]?\n(?P<body>.*)\n(?P=end)|(?P<quoted>['"].*['"]))\s*""",
    re.DOTALL,
)


def script_of(command: object) -> str:
    """A command given as a list of words, or as a shell with its script."""
    words = command
    if isinstance(command, str) and re.match(r"(\S*/)?(ba|z)?sh -l?c ", command):
        with suppress(ValueError):
            words = shlex.split(command)
    if isinstance(words, list) and words and all(isinstance(word, str) for word in words):
        if len(words) == 3 and re.fullmatch(r"(\S*/)?(ba|z)?sh -l?c", " ".join(words[:2])):
            return str(words[2])
        return command if isinstance(command, str) else shlex.join(words)
    if not isinstance(command, str):
        raise Unreadable("it has no text argument `command`")
    return command


def _parts(call: Call) -> tuple[str, str | None, int | None]:
    """The result's header, its output if it has that form, and its exit code."""
    said = call.said
    if "exit_code" in call.details:
        return "", said, integer(call.details["exit_code"])
    if said.startswith("{"):
        with suppress(ValueError):
            if isinstance(output := dig(whole := parse_json(said), "output"), str):
                return "", output, integer(dig(whole, "metadata", "exit_code"))
    parts = re.split(r"(?m)^Output:(?:\n|\Z)", said, maxsplit=1)
    code = re.search(r"(?m)^(?:Process exited with code|Exit code:) (-?\d+)", parts[0])
    return parts[0], parts[1] if len(parts) == 2 else "" if code else None, int(code[1]) if code else None


def _directory(call: Call, inner: str | None = None) -> str | None:
    parts = [each for each in (call.cwd, string(first(call.arguments, "workdir", "working_directory")), inner) if each]
    return posixpath.join(*parts) if parts else None


def _shell(call: Call, run: RunState) -> Reading:
    run.uses("fresh")
    command = script_of(first(call.arguments, "cmd", "command"))
    patch = _PATCH_IN_SHELL.fullmatch(command)
    if patch and f"\n{patch['end']}\n" not in (patch["body"] or ""):
        with suppress(ValueError):
            text = patch["body"] or "".join(shlex.split(patch["quoted"]))
            return _patch(call, text, _directory(call, "".join(shlex.split(patch["cwd"] or ""))))
    if re.search(r"(?:^|[;&\n])\s*apply_?patch +<<", command):
        raise Incomplete("it runs apply_patch among other commands")
    header, output, exit_code = _parts(call)
    has_begun = "Wall time" in header or "session" in header or call.said.startswith("aborted")
    if not has_begun and exit_code in (None, -1) and _NEVER_RAN.match(output or call.said):
        return NotRun.because(output or call.said)
    shown = call.said if output is None and call.result else output
    if shown:
        shown = _TRUNCATED.sub(GAP, re.sub(r"\ATotal output lines: \d+\n\n", "", shown))
    action = exited(command, shown, exit_code)
    action.cwd, action.tty = _directory(call), is_true(call.arguments.get("tty"))
    if session := re.search(r"Process running with session ID (\w+)", header):
        action.tty = call.arguments.get("tty") is not False
        return run.start_job(session[1], action)
    if late := re.search(r"(?m)^command timed out after (\d+) milliseconds\n?", f"{header}\n{output or ''}"[:500]):
        action.status, action.exit_code, action.timeout_sec = "timed_out", None, max(1, int(late[1])) / 1000
        action.output = (shown or "").replace(late[0], "", 1)
    elif output is None and re.search(r"(?m)^aborted", call.said):
        action.status, action.output = "timed_out", None
    return action


def _write_stdin(call: Call, run: RunState) -> Reading:
    name = str(call.arguments.get("session_id"))
    header, output, exit_code = _parts(call)
    if call.result and output is None:
        return NotRun.because(call.said)
    if name not in run.jobs:
        raise Unreadable(f"the log does not show the start of session {name}")
    keys = string(call.arguments.get("chars"))
    wait_sec = max(0, number(call.arguments.get("yield_time_ms")) or 250) / 1000
    job, action = run.jobs[name], Action(kind="keys", text=keys, job=name, wait_sec=wait_sec) if keys else None
    job.output = (job.output or "") + (output or "")
    if exit_code is not None and "Process running" not in header:
        # After Ctrl-C, the code depends on how the harness counts signals.
        run.end_job(name, None if keys == "\x03" or exit_code < 0 else exit_code)
        job.ended_before = run.count + 1 + bool(action)
    return action


def _patch(call: Call, text: str, cwd: str | None) -> Reading:
    _, output, exit_code = _parts(call)
    said = output or call.said
    if (
        call.failed
        or exit_code
        or (exit_code is None and (_NEVER_RAN.match(said) or re.match("(?i)error|failed", said)))
    ):
        return NotRun.because(output or call.said)
    try:
        if not parse_patch(text):
            return NotRun("the patch is empty")
    except NoMatch as error:
        raise Unreadable(str(error)) from None
    return Action(kind="patch", text=text, cwd=cwd, status="exited" if call.result else None)


def _apply_patch(call: Call, run: RunState) -> Reading:
    return _patch(call, call.text("input", "patch"), _directory(call))


def _file_change(call: Call, run: RunState) -> Reading:
    raise Unreadable("`codex exec --json` leaves the patch out. Import the rollout from ~/.codex/sessions")


TOOLS: dict[str, Reader] = dict.fromkeys(["exec_command", "shell_command", "local_shell", "container.exec"], _shell)
TOOLS |= {"write_stdin": _write_stdin, "apply_patch": _apply_patch, "file_change": _file_change}
