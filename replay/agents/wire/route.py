"""Answers the requests that a program sends to its model's address. Only the model's API is reached that way.

The program gets each answer whole, once it has ended. So a stream that breaks off is asked for again, and the program
never acts on an answer that was not counted.
"""

import json
import threading
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

import httpx2

from replay.agents.builtin.chat import within_trial
from replay.agents.episode import Episode, StopReason
from replay.agents.models.api import public_url
from replay.agents.models.known import with_usual_key
from replay.agents.models.messages import CHARS_PER_TOKEN
from replay.agents.models.prices import priced
from replay.agents.models.rejections import ContextOverflow, Rejection
from replay.agents.models.retries import with_retries
from replay.agents.models.usage import usage_on_wire
from replay.agents.programs.process import run_until
from replay.agents.spec import ApiName, Model
from replay.agents.wire.answers import read_answer, without_usage_event
from replay.agents.wire.meter import REFUSAL, Closed, Meter
from replay.agents.wire.options import lacks_counts, with_options
from replay.agents.wire.upstream import Answer, base_url, send
from replay.errors import ModelRefused, ReplayError
from replay.gateway.gateways import ADDRESS, serving
from replay.gateway.messages import Request, Response
from replay.importers.fields import Record, object_in, string
from replay.importers.formats.requests_log import Conversation, Conversations, conversation_in
from sandboxes import Completed

URL = f"http://{ADDRESS}"
BYPASS_PROXIES = f"""
if [[ $http_proxy$HTTP_PROXY$https_proxy$HTTPS_PROXY$all_proxy$ALL_PROXY ]]; then
    export {{no_proxy,NO_PROXY}}="{ADDRESS},${{no_proxy-$NO_PROXY}}"
fi"""
"""Shell code for a container whose variables name a proxy, which would not find the route."""
# With these a server finds fault with one request. The program may know another way to ask.
_PROGRAMS_OWN_STATUSES = (400, 413, 422)
# Unlike the time, these cannot be used up by a server that fails.
_COUNTED_LIMITS = ("turns", "tokens", "usd")


class _Endpoint(NamedTuple):
    api: ApiName
    is_call: bool = True
    """A model answers there, and that is paid for."""


_ENDPOINTS = {
    "/v1/messages": _Endpoint("anthropic"),
    "/v1/messages/count_tokens": _Endpoint("anthropic", is_call=False),
    "/v1/responses": _Endpoint("responses"),
    "/v1/responses/compact": _Endpoint("responses"),
    "/v1/chat/completions": _Endpoint("chat"),
}


class Route:
    """Serves one run of a program. `servers` has the model's options for each API that the program may speak."""

    def __init__(self, episode: Episode, servers: Mapping[ApiName, Model]) -> None:
        self._episode = episode
        self._servers = servers
        self._client = httpx2.Client()
        self._lock = threading.Lock()
        self._open_conversations = Conversations()
        self._ended_conversations: list[Conversation] = []
        self.meter = Meter(episode)
        self._last_rejection: ReplayError | None = None
        """What the server had against the program's latest call, if it did not answer that."""
        self._last_call_began = 0.0

    @property
    def conversations(self) -> list[Conversation]:
        return [*self._ended_conversations, *self._open_conversations.rest()]

    def run(self, script: str) -> Completed:
        """Run the program's script until it ends, or until a limit or a fault of the model's server ends it."""
        episode = self._episode
        with self._client, ExitStack() as stack:
            stack.callback(self.meter.close)
            with episode.off_the_clock():
                stack.enter_context(serving(episode.sandbox, ADDRESS, self.answer))
            done = run_until(episode.sandbox, script, self.meter.must_stop)
            with episode.off_the_clock():
                self.meter.settle()
                stack.close()
        return done

    def ending(self) -> StopReason | None:
        """Return why the program could not go on, or None if it ended by itself. Raise if the server was the cause."""
        if self.meter.fault:
            raise self.meter.fault
        if self.meter.stop_reason in _COUNTED_LIMITS:
            return self.meter.stop_reason
        if isinstance(self._last_rejection, ContextOverflow) and self.meter.turns:
            self._episode.warn("The program's history outgrew the model's context. What it left was graded.")
        elif self._last_rejection:
            raise self._last_rejection
        return self.meter.stop_reason

    def answer(self, request: Request) -> Response:
        endpoint = _ENDPOINTS.get(request.target.partition("?")[0])
        if request.method != "POST" or endpoint is None or endpoint.api not in self._servers:
            return _error(404, "Only calls to the model are passed on from here.")
        call = object_in(request.body.decode(errors="replace"))
        if not call:
            return _error(400, "A call to the model must be a JSON object, and not compressed.")
        model = self._model_of(call, endpoint.api)
        try:
            if not endpoint.is_call:
                self.meter.check_open()
                return _response(self._send(model, request, request.body))
            with self.meter.call():
                return self._call(model, request, call)
        except Closed:
            return _error(400, REFUSAL)
        except Rejection:
            return _error(502, "The model's server did not answer.")
        except Exception as error:  # noqa: BLE001 - a fault of ours must not pass for the agent's
            self.meter.fail(error)
            return _error(400, REFUSAL)

    def _model_of(self, call: Record, api: ApiName) -> Model:
        """A subagent may use another model than the program was given, and at another price."""
        model = within_trial(self._episode, with_usual_key(self._servers[api]))
        return replace(model, name=string(call.get("model")) or model.name)

    def _send(self, model: Model, request: Request, body: bytes) -> Answer:
        return send(self._client, model, request, body, max(self._episode.left_sec, model.request_timeout_sec))

    def _call(self, model: Model, request: Request, call: Record) -> Response:
        body = request.body
        if (changed := with_options(call, model)) != call:
            body = json.dumps(changed).encode()
        began = time.monotonic()

        def attempt() -> tuple[Answer, Record, float]:
            self.meter.check_open()
            lost_sec = time.monotonic() - began
            try:
                answer = self._send(model, request, body)
                if answer.status != 200:
                    raise answer.as_rejection()
                return answer, read_answer(model.api or "chat", answer.body), lost_sec
            except Rejection as rejection:
                # The program may give up waiting before the retries are over.
                self._note_outcome(began, rejection.as_error(model, public_url(base_url(model))))
                raise

        try:
            answer, whole, lost_sec = with_retries(model, attempt)
        except Rejection as rejection:
            return self._rejected(model, rejection)
        estimated_tokens = (len(body) + len(json.dumps(whole))) // CHARS_PER_TOKEN
        self.meter.count(model.name, priced(model, usage_on_wire(answer.body)), estimated_tokens, lost_sec)
        self._note_outcome(began, None)
        if self._episode.is_out_of_time:
            self.meter.stop("time")
        if self.meter.fault or self._episode.is_out_of_time:
            raise Closed
        self._note_conversation(call, whole)
        if lacks_counts(call, model):
            answer = replace(answer, body=without_usage_event(answer.body))
        return _response(answer)

    def _rejected(self, model: Model, rejection: Rejection) -> Response:
        error = rejection.as_error(model, public_url(base_url(model)))
        status = rejection.status
        if rejection.overflows and status not in _PROGRAMS_OWN_STATUSES:
            status = 400
        if isinstance(error, ModelRefused) or status not in _PROGRAMS_OWN_STATUSES:
            self.meter.fail(error)
            raise Closed
        if not rejection.overflows:
            self._episode.warn(f"The model's server refused a request of the program's with HTTP {status}.")
        return Response(status, [("content-type", "application/json")], [rejection.text.encode()])

    def _note_outcome(self, call_began: float, rejection: ReplayError | None) -> None:
        """Keep the outcome of the call that began last. The calls of subagents end in any order."""
        with self._lock:
            if call_began >= self._last_call_began:
                self._last_call_began = call_began
                self._last_rejection = rejection

    def _note_conversation(self, call: Record, answer: Record) -> None:
        if conversation := conversation_in(call | {"response": answer}):
            with self._lock:
                self._ended_conversations += self._open_conversations.add(conversation)


def _response(answer: Answer) -> Response:
    return Response(answer.status, [*answer.headers, ("content-length", str(len(answer.body)))], [answer.body])


def _error(status: int, message: str) -> Response:
    """Return an error in a shape that the clients of all three APIs read."""
    body = json.dumps({"type": "error", "error": {"type": "invalid_request_error", "message": message}})
    return _response(Answer(status, [("content-type", "application/json")], body.encode()))
