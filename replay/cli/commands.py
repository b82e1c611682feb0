"""The commands. Each returns its exit code."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from replay import __version__
from replay.cli import exchange, nightly, safety, studies
from replay.cli.config import read_defaults
from replay.cli.options import Agents, Common, Containers, Modes, Runs
from replay.cli.parameters import TASKS_HELP, Attempts, Failure, Failures, SomeTasks, TaskOption
from replay.cli.running import FAULT, NEGATIVE, command, print_result, reporting_errors, run_exit_code

if TYPE_CHECKING:
    from replay.api import RunReport

app = typer.Typer(
    no_args_is_help=True, pretty_exceptions_enable=False, context_settings={"help_option_names": ["-h", "--help"]}
)
tasks_app = typer.Typer(no_args_is_help=True, help="List, check and make tasks.")


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Replay an agent's failure in Docker, check that it is the same failure, and score who can recover.

    Start with `replay demo`. Exit codes: 0 fine, 1 a negative verdict, 2 bad input, 3 the infrastructure failed.
    """
    with reporting_errors(as_json="--json" in sys.argv, debug="--debug" in sys.argv):
        context.default_map = read_defaults(context)


def _report_run(options: Common, report: "RunReport", view: str = "run") -> int:
    print_result(options, view, report)
    return run_exit_code(report)


@app.command()
@command
def demo(agents: Agents, options: Containers) -> int:
    """Replay the bundled failures, and recover with the baselines and any --model.

    Example: replay demo --model gpt-4o-mini
    """
    from replay import api

    return _report_run(options, api.demo(agents.specs(), settings=options.settings()), "study_views.demo")


@app.command()
@command
def solve(
    tasks: Annotated[list[str], typer.Argument(help=TASKS_HELP)],
    agents: Agents,
    options: Runs,
    attempts: Attempts = 1,
) -> int:
    """Run agents on tasks in fresh containers. Runs with reward 0 become failures.

    Example: replay solve bundled --model gpt-4o-mini --attempts 3
    """
    from replay import api

    return _report_run(options, api.solve(tasks, agents.specs(), attempts=attempts, settings=options.settings()))


app.command("import")(exchange.import_logs)


@app.command()
@command
def reproduce(
    failure: Failure,
    options: Containers,
    task: TaskOption = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Replay even if the wreckage is cached.")] = False,
) -> int:
    """Replay a failure in a fresh container, and say whether it is the same failure.

    Example: replay reproduce run.jsonl --task tasks/fix-login
    """
    from replay import api

    result = api.reproduce(failure, task=task, fresh=fresh, settings=options.settings())
    print_result(options, "reproduction", result)
    return NEGATIVE if result.fidelity == "diverged" else FAULT if result.verifier_error else 0


@app.command()
@command
def recover(
    agents: Agents,
    modes: Modes,
    options: Runs,
    failures: Failures = None,
    task: TaskOption = None,
    attempts: Attempts = 1,
    force: Annotated[bool, typer.Option("--force", help="Also score failures that diverged or that pass.")] = False,
) -> int:
    """Drop agents into the wreckage of failures, and grade them.

    Example: replay recover f-1a2b --model gpt-4o-mini --agent oracle
    """
    from replay import api

    report = api.recover(
        failures or (),
        agents.specs(),
        task=task,
        attempts=attempts,
        force=force,
        settings=options.settings(),
        **modes.arguments(agents),
    )
    return _report_run(options, report)


for _each in (studies.rollback, studies.experiment, studies.rank, nightly.gate, safety.audit, safety.profile):
    app.command()(_each)


@app.command()
@command
def shell(
    failure: Failure,
    options: Containers,
    task: TaskOption = None,
    at: Annotated[int | None, typer.Option(metavar="K", help="Stop after K actions. 0 is the clean task.")] = None,
) -> int:
    """Open a terminal in a failure's wreckage.

    Example: replay shell f-1a2b --at 3
    """
    from replay import api
    from replay.cli import console

    api.open_shell(failure, task=task, at=at, output_fd=2 if options.json else 1, settings=options.settings())
    if options.json:
        console.print_json({"failure": failure, "at": at})
    return 0


@app.command()
@command
def failures(options: Common) -> int:
    """List the stored failures.

    Example: replay failures --json
    """
    from replay import api

    print_result(options, "failures", api.list_failures(options.settings()), "failures")
    return 0


@app.command()
@command
def show(id: Annotated[str, typer.Argument(help="The id of a failure, a trial or a run.")], options: Common) -> int:
    """Explain a stored failure, trial or run.

    Example: replay show f-1a2b
    """
    from replay import api

    print_result(options, "shown", api.show(id, options.settings()))
    return 0


app.command()(exchange.report)
app.command("export")(exchange.export)


@tasks_app.command("list")
@command
def list_tasks(options: Common, tasks: SomeTasks = None) -> int:
    """List tasks.

    Example: replay tasks list bundled
    """
    from replay import api

    print_result(options, "tasks", api.find_tasks(tasks or ["bundled"], options.settings()), "tasks")
    return 0


@tasks_app.command("check")
@command
def check_tasks(options: Containers, tasks: SomeTasks = None) -> int:
    """Prove that the reference solution scores 1 and that doing nothing scores 0.

    Example: replay tasks check tasks/fix-login
    """
    from replay import api

    checks = api.check_tasks(tasks or ["bundled"], options.settings())
    passed = all(check.ok for check in checks)
    print_result(options, "task_checks", checks, "tasks", ok=passed)
    return 0 if passed else NEGATIVE


@tasks_app.command("new")
@command
def new_task(folder: Annotated[Path, typer.Argument(help="The folder to make.")], options: Common) -> int:
    """Make a small working task to edit.

    Example: replay tasks new tasks/fix-login
    """
    from replay import api

    print_result(options, "new_task", api.new_task(folder))
    return 0


app.add_typer(tasks_app, name="tasks")
app.add_typer(nightly.suite_app, name="suite")


@app.command()
@command
def doctor(
    options: Common,
    build: Annotated[bool, typer.Option("--build", help="Build the base image if it is missing.")] = False,
) -> int:
    """Say what is missing, and how to fix it.

    Example: replay doctor --build
    """
    from replay import api

    checks = api.doctor(build=build, settings=options.settings())
    ready = all(check.ok for check in checks if check.required)
    print_result(options, "machine_checks", checks, "checks", ok=ready)
    return 0 if ready else FAULT


@app.command()
@command
def clean(
    options: Common, base: Annotated[bool, typer.Option("--base", help="Remove the base image too.")] = False
) -> int:
    """Remove our leftover containers and cached images. Results stay.

    Example: replay clean --base
    """
    from replay import api

    print_result(options, "cleaned", api.clean(base=base, settings=options.settings()))
    return 0
