"""The blame of one failure, as jobs that run on a thread or on Ray."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from replay.blame.grading import Grader
from replay.blame.judging import Graded, conclude, looks_unsteady, states_in_doubt
from replay.blame.moments import Moment, MomentFinder
from replay.blame.results import Blamed
from replay.core.trajectory import Trajectory
from replay.reproduce.judging import later_divergence
from replay.reproduce.replayer import Replayer
from replay.reproduce.wreckage import Wreckage
from replay.tasks.environment import Network
from replay.tasks.images import all_images
from replay.tasks.task import Task
from replay.trials.site import Site
from sandboxes.errors import SandboxError

# Where tests look unsteady, chance is the likelier cause of a break, and it takes more gradings to rule it out.
_UNSTEADY_FACTOR = 3


@dataclass(frozen=True)
class ImagesJob:
    """Gives the ids of the images that a failure is replayed on. A blame that was found on others does not hold."""

    task: Task
    failure_id: str
    failure: None = None
    agent: None = None

    def with_task(self, task: Task) -> "ImagesJob":
        return replace(self, task=task)

    def run(self, site: Site) -> str:
        return all_images(site.engine, self.task)


@dataclass(frozen=True)
class BlameJob:
    task: Task
    failure_id: str
    failure: Trajectory
    wreckage: Wreckage
    network: Network
    rechecks: int
    """The states before and after a break are graded this many more times."""
    workers: int
    max_bytes: int
    """This limits the images of states that are kept until the rechecks."""
    on_progress: Callable[[int, int], None] | None = None
    """This is called with the gradings done, and with those that are expected."""
    agent: None = None

    def with_task(self, task: Task) -> "BlameJob":
        return replace(self, task=task)

    def run(self, site: Site) -> Blamed:
        replayer = Replayer(site.engine, self.task, self.wreckage.as_replayed(self.failure), self.network)
        try:
            blamed = self._blame(replayer)
        except SandboxError as error:
            blamed = Blamed(error=str(error))
        if blamed.error:
            site.engine.check_answers()
        return blamed

    def _blame(self, replayer: Replayer) -> Blamed:
        progress = _Progress(self.on_progress, expected=1 + len(self.wreckage.changing or ()))
        grader = Grader(
            replayer, self.wreckage, workers=self.workers, max_bytes=self.max_bytes, on_graded=progress.advance
        )
        with closing(grader):
            finder = MomentFinder(self.wreckage, grader.add)
            with replayer.played(finder.options()) as playback:
                seen = playback.observations
            diverged_at = later_divergence(replayer.failure, self.wreckage, seen, upto=None)
            if diverged_at is not None:
                return Blamed(error=f"This replay diverged at action {diverged_at}, unlike the one that was checked.")
            progress.expected = len(grader.states)
            grader.wait()
            self._recheck(finder.moments, grader, progress)

        blamed = conclude(_graded(finder.moments), len(self.failure.actions))
        blamed.gradings = len(grader.states)
        blamed.regradings = sum(len(state.gradings) - 1 for state in grader.states)
        blamed.replays = 1 + grader.replays
        if blamed.best_state is None:
            blamed.error = f"No state could be graded. {blamed.states[0].problem}"
        return blamed

    def _recheck(self, moments: Sequence[Moment], grader: Grader, progress: "_Progress") -> None:
        """Grade the states on both sides of each break again, until it has held often enough or has proved flaky."""
        run = _graded(moments)
        while True:
            wanted = self.rechecks
            if looks_unsteady(run):
                wanted *= _UNSTEADY_FACTOR
            in_doubt = {moments[at].state for at in states_in_doubt(run)}
            batch = []
            for state in in_doubt:
                missing = 1 + wanted - len(state.gradings)
                # A batch is small enough that a test which proves flaky soon costs no more.
                batch += [state] * min(missing, self.rechecks)
            if not batch:
                return
            progress.expected += len(batch)
            grader.grade_again(batch)


def _graded(moments: Sequence[Moment]) -> list[Graded]:
    return [Graded(moment.action, moment.state.gradings, moment.is_outside) for moment in moments]


@dataclass
class _Progress:
    report: Callable[[int, int], None] | None
    expected: int
    done: int = 0

    def advance(self) -> None:
        self.done += 1
        if self.report:
            self.report(self.done, max(self.done, self.expected))
