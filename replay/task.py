"""Tasks in Harbor's folder format."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt, ValidationError, model_validator

from replay import bundled
from replay.errors import BadInput
from replay.textfiles import invalid, read_text, read_toml

NetworkMode = Literal["public", "no-network", "allowlist"]
_CANARY = re.compile(r"\A(\s*(<!--.*canary.*-->|#.*canary.*)\n)+", re.IGNORECASE)
_MEGABYTES = {"G": 1024, "M": 1, "K": 1 / 1024}


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)


class Healthcheck(_Table):
    command: str
    interval_sec: float = 5
    timeout_sec: PositiveFloat = 30
    retries: int = 3
    start_period_sec: float = 0
    start_interval_sec: float = 5


class EnvironmentConfig(_Table):
    docker_image: str | None = None
    build_timeout_sec: PositiveFloat = 600
    cpus: PositiveFloat | None = None
    gpus: int | None = None
    memory_mb: PositiveInt | None = None
    network_mode: NetworkMode = "public"
    workdir: str | None = None
    os: str = "linux"
    env: dict[str, str] = {}
    healthcheck: Healthcheck | None = None

    @model_validator(mode="before")
    @classmethod
    def _old_spellings(cls, table: Any) -> Any:
        if not isinstance(table, dict):
            return table
        table = dict(table)
        if table.get("allow_internet") is False:
            table.setdefault("network_mode", "no-network")
        if "memory" in table:
            size = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([GMK])I?B?\s*", str(table["memory"]).upper())
            if not size:
                raise ValueError('memory must be a size such as "2G"')
            megabytes = int(float(size[1]) * _MEGABYTES[size[2]])
            if table.setdefault("memory_mb", megabytes) != megabytes:
                raise ValueError("memory and memory_mb disagree")
        return table


class AgentConfig(_Table):
    timeout_sec: PositiveFloat | None = None
    user: str | None = None
    network_mode: NetworkMode | None = None


class VerifierConfig(_Table):
    timeout_sec: PositiveFloat = 600
    user: str | None = None
    network_mode: NetworkMode | None = None
    env: dict[str, str] = {}
    environment_mode: str | None = None
    environment: dict[str, Any] | None = None


class SolutionConfig(_Table):
    env: dict[str, str] = {}


class About(_Table):
    name: str | None = None
    description: str = ""


class TaskConfig(_Table):
    """task.toml. Unknown keys are ignored."""

    task: About = About()
    metadata: dict[str, Any] = {}
    environment: EnvironmentConfig = EnvironmentConfig()
    agent: AgentConfig = AgentConfig()
    verifier: VerifierConfig = VerifierConfig()
    solution: SolutionConfig = SolutionConfig()
    steps: list[Any] = Field(default_factory=list)


class Task(_Table):
    name: str
    path: Path
    digest: str
    """Of the folder's content. Two tasks may share a name, but not this."""
    instruction: str
    config: TaskConfig

    @property
    def summary(self) -> str:
        return self.config.task.description or self.instruction.partition("\n")[0][:100]

    @property
    def has_solution(self) -> bool:
        return (self.path / "solution/solve.sh").is_file()


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    parts = [folder / "task.toml", folder / "instruction.md"]
    parts += [path for name in ("environment", "tests", "solution") for path in sorted((folder / name).rglob("*"))]
    for path in parts:
        if path.is_file() and "__pycache__" not in path.parts:
            with path.open("rb") as file:
                digest.update(os.fsencode(path.relative_to(folder)) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def _unsupported(folder: Path, config: TaskConfig) -> str | None:
    environment, verifier = config.environment, config.verifier
    needs = {
        "Docker Compose": any((folder / "environment").glob("docker-compose.y*ml")),
        "several steps": bool(config.steps),
        "a GPU": bool(environment.gpus),
        "Windows containers": environment.os != "linux",
        "a network allow-list": "allowlist"
        in (environment.network_mode, config.agent.network_mode, verifier.network_mode),
        "a separate verifier": verifier.environment_mode == "separate" or verifier.environment is not None,
    }
    return next((need for need, present in needs.items() if present), None)


def load_task(folder: Path) -> Task:
    if not (folder / "task.toml").is_file():
        raise BadInput(f"{folder}: not a task, as it has no task.toml. `replay tasks new` makes one.")
    try:
        config = TaskConfig.model_validate(read_toml(folder / "task.toml"))
    except ValidationError as error:
        raise invalid(folder / "task.toml", error) from error
    if need := _unsupported(folder, config):
        raise BadInput(f"{folder}: the task needs {need}, which is not supported. Leave it out.")
    required = ["instruction.md", "tests/test.sh"] + ["environment/Dockerfile"] * (not config.environment.docker_image)
    for name in required:
        if not (folder / name).is_file():
            raise BadInput(f"{folder / name}: the file is missing, and a task needs it. Add it.")
    instruction = _CANARY.sub("", read_text(folder / "instruction.md")).strip()
    if not instruction:
        raise BadInput(f"{folder / 'instruction.md'}: the file is empty. Write what the agent must do.")
    folder = folder.resolve()
    try:
        digest = _digest(folder)
    except OSError as error:
        raise BadInput(f"{error.filename}: cannot be read ({error.strerror}). Check its permissions.") from error
    name = (config.task.name or folder.name).rpartition("/")[2]
    return Task(name=name, path=folder, digest=digest, instruction=instruction, config=config)


def find_tasks(references: Iterable[str | Path]) -> list[Task]:
    """Each reference is a task's folder, a folder of tasks, a bundled task's name, or `bundled` for all of those."""
    folders: dict[Path, Path] = {}
    for reference in references:
        path = Path(reference)
        if not path.exists():
            path = bundled.TASKS if str(reference) == "bundled" else bundled.TASKS / path
        if not path.exists():
            raise BadInput(f"{reference}: no such folder or bundled task. `replay tasks list` shows the bundled ones.")
        path = path.parent if path.name == "task.toml" else path
        inside = [] if (path / "task.toml").is_file() else sorted(file.parent for file in path.glob("*/task.toml"))
        folders |= {folder.resolve(): folder for folder in inside or [path]}
    return [load_task(folder) for folder in folders.values()]


def find_task(reference: str | Path) -> Task:
    tasks = find_tasks([reference])
    if len(tasks) > 1:
        raise BadInput(f"{reference}: this folder holds {len(tasks)} tasks. Name one of them.")
    return tasks[0]
