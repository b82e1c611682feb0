"""The `replay` command. It imports the rest of the package only when a command runs, so that help is quick."""

from replay.cli.commands import app


def main() -> None:
    app(prog_name="replay")
