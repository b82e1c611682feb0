"""Groups of options that several commands share."""

import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import typer

from replay.agents.spec import BASELINES, AgentSpec, Command, Limits, Model
from replay.cli.config import read_model_options, read_tools
from replay.cli.parameters import Probe
from replay.errors import BadInput

if TYPE_CHECKING:
    from replay.api import Settings


def _agent_option(help: str, **settings: Any) -> Any:
    return typer.Option(help=help, rich_help_panel="Agents", **settings)


def _limit_option(help: str, minimum: float) -> Any:
    return typer.Option(help=help, rich_help_panel="Limits of each trial", min=minimum)


@dataclass(frozen=True)
class Common:
    home: Annotated[Path, typer.Option(envvar="REPLAY_HOME", help="Where results are stored.")] = Path(".replay")
    json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False
    debug: Annotated[bool, typer.Option("--debug", help="Show a traceback with an error.")] = False

    def settings(self) -> "Settings":
        from replay.api import Settings

        return Settings(home=self.home.expanduser())


@dataclass(frozen=True)
class Loading(Common):
    """For commands that read logs."""

    def settings(self) -> "Settings":
        return replace(super().settings(), tools=read_tools())


def _host_option(help: str, metavar: str, **settings: Any) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="This machine", **settings)


@dataclass(frozen=True)
class Containers(Loading):
    network: Annotated[bool, typer.Option(help="Give containers a network. Replayed commands reach real hosts.")] = (
        False
    )
    verifier_network: Annotated[bool, typer.Option(help="Give containers a network for grading alone.")] = False
    workers: Annotated[int, typer.Option("--workers", "-j", min=1, help="Trials or replays at once.")] = 4
    cache_gb: Annotated[float, _host_option("The most that cached wreckage may take.", "GB", min=0)] = 10
    image_map: Annotated[
        list[str] | None, _host_option("Use this image where a task names that one.", "NAME=LOCAL")
    ] = None
    build_network: Annotated[str | None, _host_option("For image builds: none, host or a Docker network.", "NAME")] = (
        None
    )
    ca_bundle: Annotated[Path | None, _host_option("Certificates for images to trust.", "FILE")] = None
    allow_env: Annotated[list[str] | None, _host_option("A host variable that tasks may read.", "NAME")] = None

    def settings(self) -> "Settings":
        from replay.api import HostOptions, Network
        from replay.cli.console import progress

        network = Network(self.network, self.verifier_network)
        pairs = [(old.strip(), new.strip()) for old, _, new in (each.partition("=") for each in self.image_map or ())]
        if wrong := [old for old, new in pairs if not re.fullmatch(r"\S+ [\w./:@-]+", f"{old} {new}")]:
            raise BadInput(f"--image-map {wrong[0]}: write it as NAME=LOCAL, as in ubuntu:22.04=my-ubuntu.")
        if self.ca_bundle and not self.ca_bundle.expanduser().is_file():
            raise BadInput(f"--ca-bundle {self.ca_bundle}: no such file. Name a file of PEM certificates.")
        bundle = self.ca_bundle and self.ca_bundle.expanduser()
        host = HostOptions(tuple(pairs), self.build_network, bundle, tuple(self.allow_env or ()))
        return replace(
            super().settings(),
            network=network,
            workers=self.workers,
            on_progress=progress.update,
            host=host,
            cache_bytes=int(min(self.cache_gb, 1e9) * 1e9),
        )


def _run_option(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="The run", **settings)


@dataclass(frozen=True)
class Runs(Containers):
    """For commands that store trials."""

    run: Annotated[str | None, _run_option("Name the run, or add to the one of this name.", metavar="NAME")] = None
    resume: Annotated[bool, _run_option("Go on with the same command's run, if that was cut short.")] = True
    retry_errors: Annotated[bool, _run_option("Repeat only the errors of that run.", "--retry-errors")] = False
    budget_usd: Annotated[float | None, _run_option("Start no trial once the run has cost this.", min=0)] = None
    executor: Annotated[str, _run_option("Where trials run: local, or ray.")] = "local"
    ray_address: Annotated[str | None, _run_option("The Ray cluster, as HOST:PORT or auto.", metavar="ADDRESS")] = None

    def settings(self) -> "Settings":
        from replay.api import RunOptions

        run = RunOptions(self.run, self.resume, self.retry_errors, self.budget_usd)
        return replace(super().settings(), run=run, executor=self.executor, ray_address=self.ray_address)


@dataclass(frozen=True)
class Models:
    """How models are called. A table `[models.NAME]` in replay.toml takes precedence for that model."""

    show_secrets: Annotated[bool, _agent_option("Let the agent see secrets in its commands' output.")] = False
    base_url: Annotated[str | None, _agent_option("An OpenAI-compatible server.", envvar="OPENAI_BASE_URL")] = None
    api_key_env: Annotated[str, _agent_option("The variable that holds the key.")] = Model.api_key_env
    temperature: Annotated[float | None, _agent_option("By default the server's.", min=0)] = None
    text_only: Annotated[bool, _agent_option("Take commands from the reply's text, without tool calls.")] = False
    price: Annotated[str | None, _agent_option("Dollars for a million tokens.", metavar="INPUT,OUTPUT")] = None
    max_turns: Annotated[int, _limit_option("Replies of the model.", 1)] = Limits.max_turns
    timeout_sec: Annotated[float | None, _limit_option("The agent's time. By default the task's.", 0.1)] = None
    max_tokens: Annotated[int | None, _limit_option("Input and output tokens over all turns.", 1)] = None
    max_usd: Annotated[float | None, _limit_option("Dollars.", 0)] = None
    command_timeout_sec: Annotated[float, _limit_option("When one command is killed.", 0.1)] = (
        Limits.command_timeout_sec
    )
    max_reply_tokens: Annotated[int, _limit_option("The length of one reply.", 1)] = Model.max_reply_tokens
    max_context_tokens: Annotated[int | None, _limit_option("Shorten the history to about this.", 1)] = None
    request_timeout_sec: Annotated[float, _limit_option("When one request is tried again.", 0.1)] = (
        Model.request_timeout_sec
    )

    @property
    def _limits(self) -> Limits:
        return Limits(
            self.max_turns, self.timeout_sec, self.max_tokens, self.max_usd, self.command_timeout_sec, self.show_secrets
        )

    def _own(self, name: str) -> Self:
        return replace(self, **read_model_options(name))

    def model_named(self, name: str) -> Model:
        own = self._own(name)
        return Model(
            name,
            base_url=own.base_url,
            api_key_env=own.api_key_env,
            temperature=own.temperature,
            max_reply_tokens=own.max_reply_tokens,
            max_context_tokens=own.max_context_tokens,
            text_only=own.text_only,
            usd_per_million=own._prices(),
            request_timeout_sec=own.request_timeout_sec,
        )

    def spec(self, model: str) -> AgentSpec:
        return AgentSpec(self.model_named(model), self._own(model)._limits)

    def probe(self, name: str) -> AgentSpec:
        return AgentSpec(name) if name == "oracle" else self.spec(name)

    def _prices(self) -> tuple[float, float] | None:
        if self.price is None:
            return None
        try:
            for_input, for_output = map(float, self.price.split(","))
            if 0 <= for_input + for_output < float("inf") and min(for_input, for_output) >= 0:
                return for_input, for_output
        except ValueError:
            pass
        raise BadInput(f"--price {self.price}: give dollars for a million input and output tokens, as in 0.15,0.6.")


@dataclass(frozen=True)
class Agents(Models):
    model: Annotated[list[str] | None, _agent_option("A model's name on the server. Repeat for several.")] = None
    agent: Annotated[
        list[str] | None, _agent_option("oracle, nop, or module:Class of your own. Repeat for several.")
    ] = None
    agent_command: Annotated[
        list[str] | None, _agent_option("An agent's program, to run in the container.", metavar="CMD")
    ] = None
    agent_env: Annotated[list[str] | None, _agent_option("A host variable for that program.", metavar="NAME")] = None
    summary_model: Annotated[
        str | None, _agent_option("Writes the summary for --context summary. By default the agent's own.")
    ] = None

    guard: Annotated[bool, _agent_option("Ask before an irreversible command, or deny it when unattended.")] = False

    def specs(self) -> list[AgentSpec]:
        commands = [Command(text, tuple(self.agent_env or ())) for text in self.agent_command or ()]
        others: list[Command | str] = [*(self.agent or ()), *commands]
        specs = [*map(self.spec, self.model or ()), *(AgentSpec(each, self._limits) for each in others)]
        summarizer = self.model_named(self.summary_model) if self.summary_model else None
        if self.guard and sys.stdin and sys.stdin.isatty():
            from replay.cli.console import progress

            # A bar that redraws itself would wipe out the guard's question.
            progress.is_plain = True
        return [
            replace(spec, summary_model=summarizer, guard=self.guard and spec.agent not in BASELINES)
            for spec in dict.fromkeys(specs)
        ]


@dataclass(frozen=True)
class Modes:
    context: Annotated[
        list[str] | None,
        typer.Option(
            metavar="MODE", help="What agents learn of the failed run: full (default), summary, pruned or none."
        ),
    ] = None
    rollback: Annotated[
        list[str] | None, typer.Option(metavar="HOW", help="Go back N actions first, or: auto, all, agent.")
    ] = None
    probe: Probe = "oracle"

    def arguments(self, models: Models) -> dict[str, Any]:
        return {"context": self.context or "full", "rollback": self.rollback or 0, "probe": models.probe(self.probe)}
