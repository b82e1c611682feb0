"""Failures of any length, in each way that agents run commands."""

from collections.abc import Sequence
from pathlib import Path

import logs
from builders import solve_once, terminus_document, write_json
from scripted_model import ScriptedModel

from replay import api


def trivial(count: int) -> list[str]:
    return [f"echo line {number} >> notes" for number in range(count)]


def recorded(task: Path, commands: Sequence[str]) -> Path:
    """Our own recording of a scripted model. Its manifest makes the replay compare files too."""
    with ScriptedModel() as server:
        agent = server.in_order(*commands, limits=api.Limits(max_turns=len(commands) + 1))
        return Path(solve_once(task, agent, api.Settings()).trajectory)


def typed(_: Path, commands: Sequence[str]) -> Path:
    batches = [([f"{command}\n"], f"% {command}\n%") for command in commands]
    return Path(write_json(terminus_document(*batches), f"typed-{len(commands)}.json"))


def in_new_shells(_: Path, commands: Sequence[str]) -> Path:
    return Path(logs.write_lines(logs.claude(*map(logs.sh, commands)), f"shells-{len(commands)}.jsonl"))


KINDS = {"our recording": recorded, "Terminus keys": typed, "Claude Code": in_new_shells}
