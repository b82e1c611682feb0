"""The names under which set-ups rank. The first one keeps its own, and one that has changed gets `NAME@DIGEST`.

A set-up's digest is in the ids of its trials, and so cannot take in the options that steer its model. Those are read
from the agents that each run has stored. A name that a set-up has once had stays its name.
"""

from collections.abc import Sequence

from replay.agents.spec import STEERING_OPTIONS
from replay.core import ids
from replay.store.run_options import StoredAgent, StoredOptions

_DIGEST_CHARS = 8


def choose_name(setup: StoredAgent, runs: Sequence[StoredOptions]) -> tuple[str, str]:
    """Return the name for the set-up's trials in a home with these runs, and the digest to store under that name."""
    name, digest = _name_and_digest(setup)
    known = {}
    for run in runs:
        known.update(run.setups)
    if known.get(name, digest) != digest:
        name = f"{name}@{digest}"
    holders = [agent for run in runs for agent in run.agents if ranked_name(agent, run) == name]
    steered = {_steered_digest(agent) for agent in holders if _is_setup(agent)}
    if steered and _steered_digest(setup) not in steered:
        return _steered_name(setup), _steered_digest(setup)
    return name, digest


def ranked_name(agent: StoredAgent, run: StoredOptions) -> str | None:
    """Return the name that the agent's trials have in its run, or None if the agent is no model and no set-up."""
    if not _is_setup(agent):
        return agent.model_name
    name, digest = _name_and_digest(agent)
    for other_name in (_steered_name(agent), f"{name}@{digest}"):
        if other_name in run.setups:
            return other_name
    return name


def _facts(agent: StoredAgent) -> dict[str, object]:
    if isinstance(agent.agent, str):
        return {}
    return agent.agent.model_dump()


def _is_setup(agent: StoredAgent) -> bool:
    return "digest" in _facts(agent)


def _name_and_digest(setup: StoredAgent) -> tuple[str, str]:
    facts = _facts(setup)
    return str(facts["name"]), str(facts["digest"])


def _steered_digest(setup: StoredAgent) -> str:
    facts = _facts(setup)
    options = {name: facts[name] for name in STEERING_OPTIONS if facts.get(name) is not None}
    return ids.Key(facts["digest"], options).id[:_DIGEST_CHARS]


def _steered_name(setup: StoredAgent) -> str:
    return f"{_facts(setup)['name']}@{_steered_digest(setup)}"
