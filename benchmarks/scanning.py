"""`replay scan` on a thousand scripted logs of 1 MB each."""

import json
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from builders import REPLAY
from logs import claude, codex, codex_output, lines, sh

from benchmarks.measuring import Figure, Metered, metered
from sandboxes.docker.engine import DockerEngine

_LOGS = 1000
_FEW_LOGS = 50
_LOG_BYTES = 1_000_000
_ALLOWED_SEC = 60
_WORDS = ("self", "value", "result", "return", "config", "path", "total", "error", "None", "if", "=", "(", ")", "→")


def _code(chance: random.Random, count: int) -> list[str]:
    return [f"    {' '.join(chance.choices(_WORDS, k=8))}" for _ in range(count)]


def _claude_round(chance: random.Random, path: str) -> list[Any]:
    rows = _code(chance, 100)
    content = "\n".join(rows)
    file = {"filePath": path, "content": content, "startLine": 1, "numLines": 100, "totalLines": 100}
    numbered = "\n".join(f"{number}\t{row}" for number, row in enumerate(rows, 1))
    edit = {"file_path": path, "old_string": rows[9], "new_string": rows[10]}
    return [
        sh(f"grep -rn total src/ | head -{chance.randint(20, 99)}", "\n".join(_code(chance, 20))),
        ("Read", {"file_path": path}, numbered, {"toolUseResult": {"type": "text", "file": file}}),
        ("Edit", edit, "The file has been updated.", {"toolUseResult": {"originalFile": content}}),
        sh(f"python -m pytest -q {path} 2>&1 | tail -20", "\n".join([*_code(chance, 20), "3 passed in 0.1s"])),
    ]


def _codex_round(chance: random.Random, path: str) -> list[Any]:
    rows = _code(chance, 300)
    patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{rows[9]}\n+{rows[10]}\n*** End Patch"
    return [
        ("exec_command", {"cmd": f"rg -n total {path}"}, codex_output("\n".join(_code(chance, 40)))),
        ("exec_command", {"cmd": f"sed -n 1,300p {path}"}, codex_output("\n".join(rows))),
        ("apply_patch", patch, f"Success. Updated the following files:\nM {path}"),
        ("exec_command", {"cmd": f"pytest -q {path}"}, codex_output("\n".join([*rows[:20], "3 passed in 0.1s"]))),
    ]


def _log(*, by_codex: bool, fails: bool) -> str:
    """Return a session of about 200 calls, in which the agent searches, reads, edits and tests."""
    chance = random.Random(0)
    make_round, to_records = (_codex_round, codex) if by_codex else (_claude_round, claude)
    steps: list[Any] = []
    while len(lines(to_records(*steps)).encode()) < _LOG_BYTES:
        steps += make_round(chance, f"/app/src/NUMBER/test_{len(steps)}.py")
    if fails and by_codex:
        steps.append(("exec_command", {"cmd": "pytest"}, codex_output("1 failed in 0.1s", 1)))
    elif fails:
        steps.append(sh("pytest", "Exit code 1\n1 failed in 0.1s"))
    return lines(to_records(*steps))


def _write_logs() -> None:
    """Half are Claude Code's and half Codex's. A third of each end with a failing test."""
    kinds = [_log(by_codex=by_codex, fails=fails) for by_codex in (False, True) for fails in (True, False, False)]
    for number in range(_LOGS):
        folder = Path("logs", "few" if number < _FEW_LOGS else "more")
        folder.mkdir(parents=True, exist_ok=True)
        # No two logs have the same commands, so that nothing that is remembered of one speeds up the next.
        (folder / f"{number}.jsonl").write_text(kinds[number % len(kinds)].replace("NUMBER", str(number)))


def _scan(folder: str, home: str) -> Metered:
    return metered([*REPLAY, "scan", folder, "--home", home, "--json"])


def scan_logs(_: DockerEngine) -> Iterator[Figure]:
    _write_logs()
    few = _scan("logs/few", "few-home")
    first = _scan("logs", "home")
    runs = json.loads(first.printed)["runs"]
    with_signs = sum(bool(run["signs"]) for run in runs)
    assert (len(runs), with_signs) == (_LOGS, len(range(0, _LOGS, 3)))
    with Path("logs/few/0.jsonl").open("a") as log:
        log.write("{}\n")
    second = _scan("logs", "home")
    again = json.loads(second.printed)
    assert (again["read"], again["runs"]) == (1, runs)

    yield Figure(f"Scan {_LOGS:,} logs of 1 MB, beside a minute", first.seconds, _ALLOWED_SEC, at_most=1)
    yield Figure("Its processor time, beside a minute on two cores", first.cpu_sec, 2 * _ALLOWED_SEC, at_most=1)
    yield Figure(f"Its peak memory, beside that for {_FEW_LOGS} logs", first.peak_mb, few.peak_mb, "MB", at_most=1.2)
    yield Figure(
        "Scan again after one log has grown, beside the first scan", second.seconds, first.seconds, at_most=0.2
    )
