"""The `replay` command. It imports the rest of the package only when a command runs, so that help is quick."""

import io
import sys

from replay.cli.commands import app


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="replay")
