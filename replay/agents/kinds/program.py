"""`--agent PROGRAM/MODEL` and the set-ups in replay.toml: a program that people ship, run in the container."""

import re
from contextlib import ExitStack
from dataclasses import replace
from typing import Self

from replay.agents.episode import Episode, StopReason
from replay.agents.kinds.kind import NO_REWIND, AgentKind, RunDemands
from replay.agents.kinds.model import check_model
from replay.agents.models.messages import CHARS_PER_TOKEN
from replay.agents.programs.installing import Installation, install, shelf_name
from replay.agents.programs.known import program_and_model, programs
from replay.agents.programs.program import Launch
from replay.agents.programs.setup_files import uploads_of
from replay.agents.shortening import halve_until_it_fits
from replay.agents.spec import AgentSpec, Limits, Model, Setup
from replay.agents.wire.servers import servers_for, speaking, usual_api, variables_of
from replay.errors import AgentError, BadInput
from replay.gateway.gateways import prepare_gateway
from sandboxes import Sandbox
from sandboxes.changes.user_files import FileError
from sandboxes.placing import Placer

_VERSION = re.compile(r"[0-9][0-9A-Za-z.]{0,40}")
_MAX_HISTORY_CHARS = 300_000
"""About 75,000 tokens. A program refuses a prompt that fills its model's context, and cannot shorten it."""


class ProgramAgent(AgentKind):
    spelling = ", ".join(f"{name}/MODEL" for name in programs())
    acts_through_episode = False
    records_every_call = True

    def __init__(self, spec: AgentSpec, setup: Setup) -> None:
        super().__init__(spec)
        if setup.program not in programs():
            raise BadInput(f"{setup.name}: there is no program {setup.program!r}. Choose from {', '.join(programs())}.")
        self._setup = setup
        self._program = programs()[setup.program]
        self._package = self._program.package
        if setup.version not in (None, self._package.program_version):
            self._package = replace(self._package, version=str(setup.version), program_version=None)
        model = self._program.resolve(setup.model)
        self._model = speaking(model, self._program.api or usual_api(model))

    @classmethod
    def of(cls, spec: AgentSpec) -> Self | None:
        if isinstance(spec.agent, Setup):
            return cls(spec, spec.agent)
        if isinstance(spec.agent, str) and (named := program_and_model(spec.agent)):
            program, model = named
            return cls(spec, Setup(program, Model(model)))
        return None

    def check(self, demands: RunDemands) -> None:
        name = self._setup.name
        if not self._model.name.strip():
            raise BadInput(f"{name}: no model is named. Write it as {self._program.name}/MODEL.")
        if not _VERSION.fullmatch(self._package.version):
            example = f"{self._program.package.version} of {self._package.name}"
            raise BadInput(f"{name}: {self._package.version!r} is no exact version. Give one such as {example}.")
        if demands.may_rewind:
            raise BadInput(NO_REWIND)
        check_model(self._model, self.spec.limits, demands)

    @property
    def program_name(self) -> str:
        return self._program.name

    @property
    def model_name(self) -> str:
        return self._model.name

    @property
    def summarizer(self) -> Model:
        return self.spec.summary_model or self._model

    @property
    def variables(self) -> list[str]:
        return variables_of(servers_for(self._model).values())

    @property
    def shelf(self) -> str:
        return shelf_name(self._package)

    @property
    def setup(self) -> Setup:
        return replace(self._setup, version=self._package.version, model=self._model, label=self._setup.name)

    @property
    def keeps_own_log(self) -> bool:
        return True

    def prepare(self, sandbox: Sandbox) -> None:
        prepare_gateway(sandbox.engine)
        sandbox.expect_relay()

    def run(self, episode: Episode) -> StopReason:
        # Planning loads this module, and needs no HTTP client or log reader.
        from replay.agents.programs.dialogue import collect_questions, compacted, offer_user

        self._warn_of_unkept_limits(episode)
        with ExitStack() as stack:
            with episode.off_the_clock():
                installation = install(episode.sandbox, self._package)
                self._place_files(episode, stack)
            how_to_ask = offer_user(episode)
            reason = self._first_session(episode, installation, how_to_ask)
            follow_up = episode.task.config.dialogue.follow_up
            if follow_up and reason in ("done", "turns"):
                reason = self._session(episode, installation, compacted(episode, self._model, follow_up) + how_to_ask)
            if how_to_ask:
                collect_questions(episode)
            with episode.off_the_clock():
                stack.close()
        return reason

    def _place_files(self, episode: Episode, stack: ExitStack) -> None:
        if not self._setup.files:
            return
        placer = Placer(episode.sandbox)
        episode.lent_files = uploads_of(self._setup.files, self._program, episode.sandbox.workdir, placer.home)
        try:
            stack.enter_context(placer.placed(episode.lent_files))
        except FileError as error:
            raise AgentError(f"The set-up {self._setup.name} does not fit this task: {error}.") from error

    def _warn_of_unkept_limits(self, episode: Episode) -> None:
        name = self._program.name
        if self._command_timeout_sec and not self._program.can_limit_commands:
            episode.warn(f"--command-timeout-sec is not kept: {name} has no limit on one command.")
        if self._model.max_context_tokens:
            episode.warn(f"--max-context-tokens shortens only the failed transcript: {name} keeps its own history.")
        if self._model.text_only:
            episode.warn(f"--text-only is not kept: {name} calls tools.")

    @property
    def _command_timeout_sec(self) -> float | None:
        timeout_sec = self.spec.limits.command_timeout_sec
        return None if timeout_sec == Limits.command_timeout_sec else timeout_sec

    def _first_session(self, episode: Episode, installation: Installation, how_to_ask: str) -> StopReason:
        """Run the program on the task. The failed run's history is halved until the model takes the first call."""
        room_chars = min(len(episode.transcript), _MAX_HISTORY_CHARS)
        if self._model.max_context_tokens:
            room_chars = min(room_chars, self._model.max_context_tokens * CHARS_PER_TOKEN)

        def session_within(chars: int) -> StopReason:
            if chars < len(episode.transcript):
                episode.warn("The history did not fit the model's context, and was shortened.")
            return self._session(episode, installation, episode.prompt_within(chars) + how_to_ask)

        return halve_until_it_fits(session_within, room_chars)

    def _session(self, episode: Episode, installation: Installation, prompt: str) -> StopReason:
        from replay.agents.programs.session import run_session
        from replay.agents.wire.route import URL, Route

        launch = Launch(
            packages=installation.packages,
            python=installation.python,
            workdir=episode.sandbox.workdir,
            prompt=prompt,
            model=self._model,
            url=URL,
            args=self._setup.args,
            command_timeout_sec=self._command_timeout_sec,
        )
        with episode.off_the_clock():
            route = Route(episode, servers_for(self._model))
        return run_session(episode, self._program, route, self._program.invocation(launch))
