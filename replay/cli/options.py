"""Groups of options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from replay.agents.spec import AgentSpec, Limits, Model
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
class Containers(Common):
    network: Annotated[bool, typer.Option(help="Give containers a network. Replayed commands reach real hosts.")] = (
        False
    )
    verifier_network: Annotated[bool, typer.Option(help="Give containers a network for grading alone.")] = False
    workers: Annotated[int, typer.Option("--workers", "-j", min=1, help="Trials or replays at once.")] = 4

    def settings(self) -> "Settings":
        from replay.api import Network, Settings
        from replay.cli.console import progress

        network = Network(self.network, self.verifier_network)
        return Settings(self.home.expanduser(), network, self.workers, progress.update)


@dataclass(frozen=True)
class Agents:
    model: Annotated[list[str] | None, _agent_option("A model's name on the server. Repeat for several.")] = None
    agent: Annotated[list[str] | None, _agent_option("A baseline: oracle or nop. Repeat for both.")] = None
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

    def specs(self) -> list[AgentSpec]:
        limits = Limits(self.max_turns, self.timeout_sec, self.max_tokens, self.max_usd, self.command_timeout_sec)
        models = [
            Model(
                name,
                base_url=self.base_url,
                api_key_env=self.api_key_env,
                temperature=self.temperature,
                max_reply_tokens=self.max_reply_tokens,
                max_context_tokens=self.max_context_tokens,
                text_only=self.text_only,
                usd_per_million=self._prices(),
                request_timeout_sec=self.request_timeout_sec,
            )
            for name in self.model or ()
        ]
        agents: list[Model | str] = [*models, *(self.agent or ())]
        return [AgentSpec(agent, limits) for agent in dict.fromkeys(agents)]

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
