"""What the verifier says of a task that no agent has had. One process finds that out once for each task."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache

from replay.grading.verifier import Verifier, VerifierRun
from replay.tasks.images import all_images
from sandboxes import Engine

_KEPT_RUNS = 64
# Without this, `lru_cache` may make two slots for one key when two threads ask at once.
_making_a_slot = threading.Lock()


def untouched_run(engine: Engine, verifier: Verifier) -> VerifierRun:
    """Return the verifier's run on the untouched task."""
    return _kept_run(engine, verifier, solved=False)


def solved_run(engine: Engine, verifier: Verifier) -> VerifierRun | None:
    """Return the verifier's run after the reference solution, or None if the task has no solution."""
    if not verifier.task.has_solution:
        return None
    return _kept_run(engine, verifier, solved=True)


@dataclass
class _Slot:
    lock: threading.Lock = field(default_factory=threading.Lock)
    run: VerifierRun | None = None


@lru_cache(_KEPT_RUNS)
def _slot(_key: object) -> _Slot:
    return _Slot()


def _kept_run(engine: Engine, verifier: Verifier, *, solved: bool) -> VerifierRun:
    task = verifier.task
    image = all_images(engine, task)
    key = (task.digest, image, task.host, verifier.network, verifier.shares_logs, verifier.persons_work, solved)
    with _making_a_slot:
        slot = _slot(key)
    with slot.lock:
        # A fault may pass, so it is not relied on a second time.
        if slot.run is None or slot.run.fault or slot.run.costly_faults:
            slot.run = verifier.run_untouched(engine, solved=solved)
        return slot.run
