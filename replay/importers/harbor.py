"""The reward and test results that Harbor stores beside a trajectory."""

from pathlib import Path

from replay.textfiles import read_json
from replay.trajectory import Trajectory
from replay.verifier_output import parse_tests, setup_failure


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def with_trial_result(trajectory: Trajectory, log: Path) -> Trajectory:
    """Add the trial's result if `log` lies in a trial folder and its verifier worked."""
    trial = log.absolute().parent.parent
    if log.absolute().parent.name != "agent" or not (trial / "result.json").is_file():
        return trajectory
    match result := read_json(trial / "result.json"):
        case {"verifier_result": {"rewards": {"reward": int() | float() as reward}}}:
            output = _text(trial / "verifier/test-stdout.txt")
            broken = None if reward > 0 else setup_failure(output)
            if result.get("reward_valid") is not False and not (broken and broken.certain):
                tests = parse_tests(output, _text(trial / "verifier/ctrf.json"))
                return trajectory.model_copy(update={"reward": float(reward), "tests": tests})
    return trajectory
