"""Reading and writing a home."""

import hashlib
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.orm import Session

from replay import atif
from replay.errors import BadInput, ReplayError
from replay.reproduce.wreckage import Wreckage
from replay.store.database import open_database
from replay.store.records import FailureRecord, TrialRecord
from replay.store.tables import Base, FailureRow, RunRow, TrialRow
from replay.task import Task
from replay.textfiles import write_atomically
from replay.trajectory import Trajectory
from replay.trials.result import Cost, TrialResult, TrialSummary
from replay.trials.trial import TrialSpec

_RATIOS = {
    "tokens": TrialRow.input_tokens + TrialRow.output_tokens,
    "usd": TrialRow.usd,
    "turns": TrialRow.turns,
    "seconds": TrialRow.seconds,
}


def _failure_id(trajectory_id: str, task_digest: str) -> str:
    return "f-" + hashlib.sha256(f"{trajectory_id} {task_digest}".encode()).hexdigest()[:10]


def _fields(row: Base) -> dict[str, Any]:
    return {column.key: getattr(row, column.key) for column in row.__table__.columns}


class Store:
    def __init__(self, home: Path) -> None:
        self.home = home
        self.cache_folder = home / "cache"
        self._path = home / "replay.db"
        try:
            home.mkdir(parents=True, exist_ok=True)
            self._database = open_database(self._path)
        except (OSError, sa.exc.DatabaseError) as error:
            cause = getattr(error, "orig", None) or getattr(error, "strerror", error)
            raise BadInput(f"{self._path}: cannot be opened ({cause}). Repair it, or pass another --home.") from error

    @contextmanager
    def _session(self) -> Iterator[Session]:
        try:
            with Session(self._database) as session, session.begin():
                yield session
        except (OSError, sa.exc.DatabaseError) as error:
            cause = getattr(error, "orig", error)
            raise ReplayError(
                f"{self.home}: the store failed ({cause}). Check the disk and its permissions."
            ) from error

    def _trajectory_path(self, trajectory_id: str) -> Path:
        return self.home.absolute() / "trajectories" / f"{trajectory_id}.json"

    def _save(self, trajectory: Trajectory) -> str:
        trajectory_id = atif.digest(trajectory)
        write_atomically(self._trajectory_path(trajectory_id), atif.dumps(trajectory))
        return trajectory_id

    def add_run(self, kind: str, options: Mapping[str, Any]) -> str:
        run_id = f"r-{secrets.token_hex(5)}"
        with self._session() as session:
            session.add(RunRow(id=run_id, kind=kind, options=dict(options)))
        return run_id

    def add_failure(self, trajectory: Trajectory, task: Task, origin: str) -> FailureRecord:
        """The same run on the same task is stored once. Adding it again notes where the task is now."""
        with self._session() as session:
            return self._failure(self._add_failure(session, trajectory, task, origin))

    def _add_failure(self, session: Session, trajectory: Trajectory, task: Task, origin: str) -> FailureRow:
        trajectory_id = self._save(trajectory)
        failure_id = _failure_id(trajectory_id, task.digest)
        row = insert(FailureRow).values(
            id=failure_id,
            task=task.name,
            task_path=str(task.path),
            task_digest=task.digest,
            trajectory_id=trajectory_id,
            agent=trajectory.model or trajectory.agent,
            origin=trajectory.origin or origin,
            actions=len(trajectory.actions),
        )
        session.execute(row.on_conflict_do_update(index_elements=["id"], set_={"task_path": str(task.path)}))
        return session.get_one(FailureRow, failure_id)

    def set_wreckage(self, failure_id: str, wreckage: Wreckage) -> FailureRecord:
        with self._session() as session:
            row = session.get_one(FailureRow, failure_id)
            row.fidelity, row.first_divergence = wreckage.verdict.fidelity, wreckage.verdict.first_divergence
            row.differences = [difference.model_dump() for difference in wreckage.verdict.differences]
            row.wreckage_reward, row.exclusion = wreckage.grade.reward, wreckage.exclusion
            return self._failure(row)

    def add_trial(self, run_id: str, spec: TrialSpec, result: TrialResult) -> TrialRecord:
        """A clean trial that acted and did not succeed is stored as a failure too, in the same transaction."""
        recording = result.trajectory
        with self._session() as session:
            failure_id = spec.recovery.failure_id if spec.recovery else None
            if not spec.recovery and recording and recording.actions and result.failed:
                failure_id = self._add_failure(session, recording, spec.task, f"recorded in run {run_id}").id
            row = TrialRow(
                id=f"t-{secrets.token_hex(6)}",
                run_id=run_id,
                kind="recovery" if spec.recovery else "clean",
                failure_id=failure_id,
                task=spec.task.name,
                task_digest=spec.task.digest,
                agent=spec.agent.name,
                attempt=spec.attempt,
                trajectory_id=self._save(recording) if recording else None,
                **result.model_dump(include=TrialSummary.model_fields.keys() - {"cost"}),
                **result.cost.model_dump(),
            )
            session.add(row)
            session.flush()
            return self._trial(session, row)

    def resolve(self, prefix: str) -> str | None:
        """The id of the failure, trial or run that begins with `prefix`."""
        with self._session() as session:
            found = [
                stored
                for table in (FailureRow, TrialRow, RunRow)
                for stored in session.scalars(sa.select(table.id).where(table.id.startswith(prefix, autoescape=True)))
            ]
        if len(found) > 1:
            raise BadInput(f"{prefix!r} begins {len(found)} ids, such as {found[0]} and {found[1]}. Give more of it.")
        return found[0] if found else None

    def failures(self, failure_id: str | None = None) -> list[FailureRecord]:
        query = sa.select(FailureRow).order_by(FailureRow.created_at)
        with self._session() as session:
            rows = session.scalars(query.filter_by(id=failure_id) if failure_id else query)
            return [self._failure(row) for row in rows]

    def trials(self, **equal_to: str) -> list[TrialRecord]:
        """Oldest first. The keywords are columns, such as `run_id` and `failure_id`."""
        with self._session() as session:
            rows = session.scalars(sa.select(TrialRow).filter_by(**equal_to).order_by(TrialRow.created_at)).all()
            return [self._trial(session, row) for row in rows]

    def _failure(self, row: FailureRow) -> FailureRecord:
        return FailureRecord.model_validate(_fields(row) | {"trajectory": self._trajectory_path(row.trajectory_id)})

    def _trial(self, session: Session, row: TrialRow) -> TrialRecord:
        fields = _fields(row)
        return TrialRecord.model_validate(
            fields
            | {
                "run": row.run_id,
                "failure": row.failure_id,
                "cost": Cost.model_validate(fields),
                "cost_ratio": self._cost_ratio(session, row),
                "trajectory": row.trajectory_id and self._trajectory_path(row.trajectory_id),
            }
        )

    def _cost_ratio(self, session: Session, row: TrialRow) -> dict[str, float | None] | None:
        if row.kind != "recovery" or row.status != "scored":
            return None
        clean = sa.select(*map(sa.func.avg, _RATIOS.values()), sa.func.count()).select_from(TrialRow)
        *means, count = session.execute(
            clean.filter_by(kind="clean", status="scored", agent=row.agent, task_digest=row.task_digest)
        ).one()
        own = session.execute(sa.select(*_RATIOS.values()).where(TrialRow.id == row.id)).one()
        pairs = zip(_RATIOS, own, means, strict=True)
        return (
            {name: None if cost is None or not mean else cost / mean for name, cost, mean in pairs} if count else None
        )
