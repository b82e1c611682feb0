"""Log file in, trajectory out. No Docker."""

from pathlib import Path

from pydantic import ValidationError

from replay import atif
from replay.errors import BadInput
from replay.importers import harbor, terminus
from replay.textfiles import invalid, read_json
from replay.trajectory import Trajectory

_READABLE = "This release reads its own recordings and Terminus-2's trajectory.json."


def read_log(path: Path) -> Trajectory:
    """Read a log, or a Harbor trial's folder. Raises BadInput unless it has an action to replay."""
    if path.is_dir():
        path = path / "agent/trajectory.json" if (path / "agent").is_dir() else path / "trajectory.json"
    trajectory = read_trajectory(path)
    if trajectory.recovers:
        raise BadInput(
            f"{path}: this is a recovery, which did not start clean. Name its failure, {trajectory.recovers}."
        )
    if not any(action.text for action in trajectory.actions):
        tools = ", ".join(sorted({skipped.tool for skipped in trajectory.skipped}))
        cause = f"it calls only unknown tools ({tools}). {_READABLE}" if tools else "the agent never ran anything."
        raise BadInput(f"{path}: there is no action to replay: {cause} Choose another log.")
    return trajectory


def read_trajectory(path: Path) -> Trajectory:
    document = _read_with_continuations(path)
    try:
        if atif.EXTRA_KEY in document.extra:
            return atif.from_recording(document)
        if terminus.recognises(document):
            return harbor.with_trial_result(terminus.convert(document), path)
    except ValidationError as error:
        raise invalid(path, error) from error
    except ValueError as error:
        raise BadInput(f"{path}: {error}.") from error
    raise BadInput(f"{path}: the actions of the agent {document.agent.name!r} cannot be replayed. {_READABLE}")


def _read_document(path: Path) -> atif.Document:
    try:
        content = read_json(path)
    except BadInput as error:
        raise BadInput(f"{error} {_READABLE}") from error
    if not isinstance(content, dict) or "steps" not in content:
        raise BadInput(f"{path}: not an ATIF trajectory, as it has no `steps`. {_READABLE}")
    try:
        return atif.Document.model_validate(content)
    except ValidationError as error:
        raise invalid(path, error) from error


def _read_with_continuations(path: Path) -> atif.Document:
    document = part = _read_document(path)
    seen = {path.name}
    while part.continued_trajectory_ref:
        name = Path(part.continued_trajectory_ref).name
        # Copies of a run often put a prefix before each of its file names.
        candidates = [path.with_name(path.name.rpartition("trajectory")[0] + name), path.with_name(name)]
        found = next((each for each in candidates if each.is_file() and each.name not in seen), None)
        if found is None:
            raise BadInput(f"{path}: the run continues in {name}, which is not there. Put that file beside this one.")
        seen.add(found.name)
        part = _read_document(found)
        document.steps += [step for step in part.steps if not step.is_copied_context]
    if any(step.is_copied_context for step in document.steps) and document.agent.extra.get("continuation_index"):
        raise BadInput(f"{path}: this is a later part of a run. Name its first file, trajectory.json.")
    return document
