"""A model's summary of the failed run, for the context mode `summary`."""

from contextlib import closing

from replay.agents.builtin.chat import open_client
from replay.agents.context import Briefing
from replay.agents.episode import Episode
from replay.agents.models.messages import CHARS_PER_TOKEN, Message
from replay.agents.models.replies import Reply, without_thinking
from replay.agents.shortening import halve_until_it_fits
from replay.agents.spec import Model
from replay.agents.transcript import SMALLEST_PART_CHARS

_REQUEST = (
    "An agent tried this task, and failed.\n\nTask:\n{instruction}\n\nThis is what it ran and saw:\n\n{history}\n\n"
    "Summarize that attempt for the agent who takes over: what it changed, which errors it met, and what is left "
    "broken or undone. Be brief, and keep {details}. Do not do the task."
)


def summarize(episode: Episode, briefing: Briefing, model: Model) -> None:
    """Fill in the briefing's summary. The call is recorded in the episode, so it is part of the cost."""
    request, reply = _ask(episode, briefing, model)
    episode.say("user", request)
    episode.say("agent", reply.text).usage = reply.usage
    briefing.summary = without_thinking(reply.text).strip()
    if not briefing.summary:
        episode.warn("The summary of the failed run came back empty.")


def _ask(episode: Episode, briefing: Briefing, model: Model) -> tuple[str, Reply]:
    """Return the request that the server took, and its reply. The history is halved until it fits."""
    details = "paths and action numbers" if briefing.may_rewind else "paths"

    def request_with(history: str) -> str:
        return _REQUEST.format(instruction=episode.task.instruction, history=history, details=details)

    room_chars = len(briefing.actions_text())
    if model.max_context_tokens:
        spare_chars = model.max_context_tokens * CHARS_PER_TOKEN - len(request_with(""))
        room_chars = min(room_chars, max(SMALLEST_PART_CHARS, spare_chars))
    with closing(open_client(episode, model)) as client:

        def ask_within(chars: int) -> tuple[str, Reply]:
            if chars < room_chars:
                episode.warn("The history did not fit the summarizing model's context, and was shortened.")
            request = request_with(briefing.actions_text(chars))
            return request, client.complete([Message("user", request)])

        return halve_until_it_fits(ask_within, room_chars)
