"""Which agent to run, and within which limits.

The names and the order of these fields are hashed into stored ids. After a change, finished trials would run again.
"""

import hashlib
import json
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

BASELINES = ("oracle", "nop")
Context = Literal["full", "summary", "pruned", "none"]
"""What a recovery agent learns of the failed run."""
ApiName = Literal["chat", "responses", "anthropic"]
ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
STEERING_OPTIONS = ("reasoning_effort", "temperature", "max_reply_tokens")
"""These fields of a model change how it answers. A program gets them as settings, or in each of its calls."""


@dataclass(frozen=True)
class Limits:
    """The limits of one trial. An agent that reaches one of them stops and is graded as usual."""

    max_turns: int = 30
    timeout_sec: float | None = None
    """By default the task's own limit applies."""
    max_tokens: int | None = None
    """This counts input and output together, over all turns."""
    max_usd: float | None = None
    command_timeout_sec: float = 60
    show_secrets: bool = False
    """The agent sees the secrets in its commands' output, and not placeholders."""


@dataclass(frozen=True)
class Model:
    name: str
    base_url: str | None = None
    api_key_env: str = "OPENAI_API_KEY"
    """The variable that holds the key. The key itself is never stored.

    With Anthropic's API, the default stands for ANTHROPIC_API_KEY.
    """
    temperature: float | None = None
    max_reply_tokens: int = 4096
    """The default grows for a model that thinks. Any other limit is kept."""
    max_context_tokens: int | None = None
    text_only: bool = False
    usd_per_million: tuple[float, float] | None = None
    """Prices of input and output tokens, where the bundled price list lacks the model."""
    request_timeout_sec: float = 300
    api: ApiName | None = None
    """By default the API is the one that suits the model and its server."""
    reasoning_effort: ReasoningEffort | None = None

    def read_key(self) -> str:
        """Return the key from the environment, or "" if there is none."""
        return os.environ.get(self.api_key_env, "").strip()


@dataclass(frozen=True)
class Command:
    """An agent's own program, as a shell command to run in the container."""

    text: str
    env: tuple[str, ...] = ()
    """The names of the host's variables that it gets."""
    server: Model | None = None
    """With this, its model calls go through the host to that server. The command itself names the model."""

    @property
    def name(self) -> str:
        # The secret finder is slow to import.
        from replay.secrets.finding import redact

        return redact(self.text)


@dataclass(frozen=True)
class SetupFile:
    path: str
    """Its place in the container: a path in the working directory, or one that begins with `~/`."""
    content: bytes = field(repr=False)
    executable: bool = False

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True)
class Setup:
    """A program that people ship, such as `claude-code`, as a team has set it up."""

    program: str
    model: Model
    version: str | None = None
    """The version of the program's package. By default it is the one that this release pins."""
    args: tuple[str, ...] = ()
    files: tuple[SetupFile, ...] = ()
    label: str | None = None

    @property
    def name(self) -> str:
        return self.label or f"{self.program}/{self.model.name}"

    @property
    def digest(self) -> str:
        """This tells the set-up from an earlier one of the same name. Homes and baselines hold it."""
        files = [(file.path, file.digest, file.executable) for file in self.files]
        parts = [self.program, self.model.name, self.version, self.args, files]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:8]


@dataclass(frozen=True)
class AgentSpec:
    agent: Model | Setup | Command | str
    """Text names one of the kinds in `kinds.known`, such as `oracle` or `module:Class`."""
    limits: Limits = field(default_factory=Limits)
    summary_model: Model | None = None
    """This model writes the summary for the context mode `summary`. By default the agent's own model does."""
    guard: bool = False
    """An irreversible command needs a yes at the terminal, and is denied where there is none."""

    @property
    def summarizer(self) -> Model | None:
        if self.summary_model is None and isinstance(self.agent, Model):
            return self.agent
        return self.summary_model

    @property
    def name(self) -> str:
        name = self.agent if isinstance(self.agent, str) else self.agent.name
        return f"{name} +guard" if self.guard else name
