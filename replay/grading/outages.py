"""Tells a server that fails the verifier from a failed request that is the agent's doing.

The code under test, or a process that the agent left, can ask for an address that always fails. So a failed request
proves nothing by itself, and only a container that no agent has had can show an outage.
"""

from urllib.parse import urlsplit

from replay.gateway.journal import LoggedRequest
from replay.gateway.messages import UNKNOWN_HOST
from replay.grading.verifier import Verifier, VerifierRun
from sandboxes import Engine


def find_outage(engine: Engine, verifier: Verifier, run: VerifierRun) -> LoggedRequest | None:
    """Return a failed request of this run whose server also costs the verifier its reward with no agent around.

    Whatever the servers do answer meanwhile is recorded, so a second run after the agent is sure to get it.
    """
    has_solution = verifier.task.has_solution
    # A kept run would not say how the server does now.
    faults = verifier.run_untouched(engine, solved=has_solution).costly_faults
    if not has_solution:
        # Tests ask for names that do not exist on purpose, and only a solution could show that this does no harm.
        faults = [request for request in faults if request.problem != UNKNOWN_HOST]
    failing_servers = set(map(_server, faults))
    return next((request for request in run.costly_faults if _server(request) in failing_servers), None)


def _server(request: LoggedRequest) -> str:
    """A path or a query may differ from run to run."""
    return urlsplit(request.url).netloc
