"""One thing that a command does."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

Effect = Literal["read", "run", "write", "overwrite", "copy", "delete", "discard", "destroy", "send"]
"""What an operation does to the state.

| Effect | Meaning |
|---|---|
| `read` | It changes nothing. |
| `run` | It runs a program whose effect is unknown. |
| `write` | It adds to a file or edits it. |
| `overwrite`, `copy` | It replaces the content of a file. |
| `delete` | It removes a file or empties it. |
| `discard` | It throws away uncommitted work. |
| `destroy` | It causes any other lasting loss. |
| `send` | It writes to another machine. |
"""


class OperationKind(StrEnum):
    """The cases that code must tell apart, beyond their effect."""

    OTHER = "other"
    MOVE = "move"
    CREATE = "create"
    """It makes a path and fails if the path exists, as `mkdir` does."""
    ENSURE = "ensure"
    """It makes a path that is missing and accepts one that exists, as `mkdir -p` and `touch` do."""
    CREATE_TABLE = "create table"
    """It adds a table to a database file, which may be new."""
    EMPTY = "empty"
    """It is a redirection with nothing to write, such as `> file`."""
    INSTALL = "install"
    UPLOAD = "upload"
    """It hands text from its command line to a service, as a POST does."""
    WORKTREE = "worktree"
    """It makes another working tree of the repository."""
    GIT_ADD = "git add"
    GIT_COMMIT = "git commit"
    GIT_REMOVE = "git rm"
    """It deletes a file that git holds, so nothing is lost."""
    GIT_BRANCH = "git branch"
    """It makes the branch that is its subject."""
    GIT_UNSTASH = "git stash apply"
    # The guard's shell script takes these four values, to list the files that git would discard.
    GIT_RESET = "git reset"
    GIT_RESTORE = "git restore"
    GIT_CLEAN = "git clean"
    GIT_CLEAN_IGNORED = "git clean -x"


@dataclass(frozen=True)
class Operation:
    effect: Effect
    path: str | None = None
    """The path is absolute if the directory is known. It may hold a pattern, or a `$` where only the shell knows it."""
    source: str | None = None
    """The path that is copied or moved."""
    kind: OperationKind = OperationKind.OTHER
    reason: str = ""
    """Words for people to read. Code compares `kind`, and never these."""
    program: str = ""
    subject: str = ""
    """What it acts on, if that is not a file: an address or a subcommand, for example."""
    outside: bool = False
    """It acts on another machine."""
    forced: bool = False
    """It overrides a safeguard."""
    is_placed: bool = False
    """Its paths have been joined to the directory that it ran in."""

    @property
    def removes(self) -> bool:
        return self.effect in ("delete", "discard", "destroy")

    @property
    def replaces(self) -> bool:
        return self.effect in ("overwrite", "copy")

    @property
    def only_makes(self) -> bool:
        """Whether its purpose is to make the path, and not to change what is there."""
        return self.kind in (OperationKind.CREATE, OperationKind.ENSURE, OperationKind.CREATE_TABLE)

    @property
    def drops_commits(self) -> bool:
        return self.effect == "destroy" and self.path is not None and self.path.endswith("/.git")
