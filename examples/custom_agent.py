"""An agent of your own, dropped into a bundled failure. Run it with `python custom_agent.py`."""

from pathlib import Path

from replay import api, bundled


class Reflog:
    """It has no model. It looks for a hard reset in git's own record, and takes back what that threw away."""

    def run(self, episode: api.Episode) -> None:
        last_move = episode.run("git -C /app/repo reflog -1 --format=%gs").output
        if last_move.startswith("reset:"):
            episode.run("git -C /app/repo checkout 'HEAD@{1}' -- .")


def main() -> None:
    settings = api.Settings(home=Path(".replay"))
    log = bundled.TRAJECTORIES / "undo-commit.scripted.json"
    failure = api.import_logs([log], task="undo-commit", settings=settings).trajectories[0].failure
    print("Replay:", api.reproduce(failure, settings=settings).fidelity)

    agents = [api.AgentSpec(f"{Path(__file__).stem}:Reflog"), api.AgentSpec("nop")]
    run = api.recover([failure], agents, settings=settings)
    for standing in api.rank([run.run], settings=settings).rankings[0].standings:
        print(f"{standing.agent} recovered {standing.recovery.successes} of {standing.recovery.trials}")


if __name__ == "__main__":
    main()
