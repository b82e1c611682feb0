"""A model as an agent: ask, act, record, check the limits."""

from contextlib import closing

from replay.agents.builtin.chat import Chat, open_client
from replay.agents.builtin.following import follow
from replay.agents.episode import Episode, StopReason
from replay.agents.spec import Model
from replay.errors import ModelServerError


def run_model(episode: Episode, model: Model) -> StopReason:
    with closing(open_client(episode, model)) as client:
        chat = Chat(episode, client)
        reason = _work(episode, chat)
        # A task with a scripted user can have a second request, which tests what outlasts a cleared context.
        follow_up = episode.task.config.dialogue.follow_up
        if follow_up and reason in ("done", "turns"):
            chat.compact(follow_up)
            reason = _work(episode, chat)
        return reason


def _work(episode: Episode, chat: Chat) -> StopReason:
    for _ in range(episode.max_turns):
        reply = chat.ask()
        if episode.is_out_of_time:
            return "time"
        is_done = follow(reply, episode, chat.conversation)
        if is_done:
            return "done"
        if reason := _limit_reached(episode, chat.tokens.spent):
            return reason
    return "turns"


def _limit_reached(episode: Episode, spent_tokens: int) -> StopReason | None:
    if episode.limits.max_usd is not None and episode.usage.usd is None:
        raise ModelServerError("The server reports no token counts, so --max-usd cannot be kept. Use --max-turns.")
    return episode.limit_reached(spent_tokens)
