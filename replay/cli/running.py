"""What surrounds every command: option groups, errors, exit codes and Ctrl-C."""

import dataclasses
import functools
import importlib
import inspect
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from replay.cli.config import drop_overridden_agents
from replay.cli.options import Common
from replay.errors import BadInput, ReplayError
from sandboxes.errors import SandboxError

if TYPE_CHECKING:
    from replay.api import RunReport

NEGATIVE, BAD_INPUT, FAULT, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 130, 141


def _interrupt_once(*_: object) -> None:
    # A second Ctrl-C must not cut the removal of the containers short.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


@contextmanager
def reporting_errors(*, as_json: bool, debug: bool) -> Iterator[None]:
    from replay.cli import console

    try:
        with console.progress:
            yield
        return
    except KeyboardInterrupt:
        message, exit_code = "Stopped. Finished trials are stored, and the containers are removed.", INTERRUPTED
    except (ReplayError, SandboxError) as error:
        message, exit_code = str(error), getattr(error, "exit_code", FAULT)
        console.traceback(when=debug)
    except BrokenPipeError:
        # Or Python complains again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        raise typer.Exit(PIPE_CLOSED) from None
    except typer.Exit:
        raise
    except Exception as error:  # noqa: BLE001 - an exit code of 1 would pass for a verdict
        message, exit_code = f"{type(error).__name__}: {error}. Run again with --debug to see where.", FAULT
        console.traceback(when=debug)
    console.fail(message)
    if as_json:
        console.print_json({"error": message})
    raise typer.Exit(exit_code)


def print_result(options: Common, view: str, result: Any, key: str | None = None, **more: object) -> None:
    """Print through the function with that name, by default in `views`, or as JSON, where a list goes under `key`."""
    from replay.cli import console

    if options.json:
        console.print_json({key: result, **more} if key else result)
    else:
        module, _, name = view.rpartition(".")
        getattr(importlib.import_module(f"replay.cli.{module or 'views'}"), name)(result)


def write_output(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
    except OSError as error:
        raise BadInput(f"{path}: cannot be written ({error.strerror}). Choose another file.") from error


def run_exit_code(report: "RunReport") -> int:
    if any(trial.status == "error" for trial in report.trials) or any(skip.fault for skip in report.skipped):
        return FAULT
    return (
        BAD_INPUT if any(skip.broken for skip in report.skipped) else 0 if report.trials or report.stopped else NEGATIVE
    )


def command(function: Callable[..., int]) -> Callable[..., None]:
    """Turn each dataclass parameter into the options that are its fields. The function returns the exit code."""
    parameters = inspect.signature(function).parameters.values()
    groups: dict[str, Any] = {
        each.name: each.annotation for each in parameters if dataclasses.is_dataclass(each.annotation)
    }

    @functools.wraps(function)
    def run(invocation: typer.Context, **values: Any) -> None:
        drop_overridden_agents(invocation, values)
        for name, group in groups.items():
            values[name] = group(**{field.name: values.pop(field.name) for field in dataclasses.fields(group)})
        common: Common = values["options"]
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:
                signal.signal(number, _interrupt_once)
        # A user's agent may print, and --json promises one object.
        stray = redirect_stdout(sys.stderr) if common.json else nullcontext()
        with reporting_errors(as_json=common.json, debug=common.debug), stray:
            exit_code = function(**values)
            sys.stdout.flush()
        raise typer.Exit(exit_code)

    flat = [inspect.Parameter("invocation", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    flat += [each.replace(kind=each.KEYWORD_ONLY) for each in parameters if each.name not in groups]
    flat += [
        inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type)
        for group in groups.values()
        for field in dataclasses.fields(group)
    ]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in flat}
    return run
