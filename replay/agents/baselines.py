"""Agents without a model. They bound what a task and a wreckage allow."""

from replay.agents.episode import Episode, StopReason
from replay.environment import folder_uploads, resolve_env

_LOG = "/logs/agent/oracle.txt"


class Nop:
    def run(self, episode: Episode) -> StopReason:
        return "done"


class Oracle:
    """Runs the reference solution as Harbor does: in a new shell, in the working directory."""

    def run(self, episode: Episode) -> StopReason:
        task, sandbox = episode.task, episode.sandbox
        sandbox.upload(folder_uploads(task.path / "solution", "/solution"))
        env = {"DEBIAN_FRONTEND": "noninteractive"} | resolve_env(task, task.config.solution.env)
        sandbox.control.run("mkdir -p /logs/agent; chmod 777 /logs/agent")
        done = sandbox.run(f"/solution/solve.sh >{_LOG} 2>&1", timeout_sec=episode.left_sec, env=env)
        ending = "timed out" if done.exit_code is None else f"exited with code {done.exit_code}"
        episode.say("agent", f"The reference solution {ending}.").feedback = sandbox.read(_LOG) or done.output
        return "time" if done.exit_code is None else "done"
