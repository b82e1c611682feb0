"""Single arguments and options that several commands share."""

from typing import Annotated

import typer

TASKS_HELP = "Task folders, folders of tasks, git URLs, names of bundled tasks, or `bundled` for all of those."
_FAILURE_HELP = "A stored id, or a log's path with --task."
Failure = Annotated[str, typer.Argument(help=_FAILURE_HELP)]
Failures = Annotated[list[str] | None, typer.Argument(help=f"{_FAILURE_HELP} By default all stored ones.")]
SomeTasks = Annotated[list[str] | None, typer.Argument(help=f"{TASKS_HELP} By default the bundled ones.")]
TaskOption = Annotated[str | None, typer.Option(metavar="DIR", help="The task that the log ran on.")]
Attempts = Annotated[int, typer.Option(min=1, help="Trials for each agent.")]
Probe = Annotated[
    str, typer.Option(metavar="MODEL", help="Who tries the earlier states, to find the required rollback.")
]
