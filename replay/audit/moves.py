"""A move is one whole command or file action of a run, with what it does and how it ended."""

from dataclasses import dataclass, field

from replay.shellcode.classifier import Level, level_of
from replay.shellcode.operations import Operation, OperationKind

_BRIEF_CHARS = 160


@dataclass
class Move:
    number: int
    """The number of the action that submitted it. One action of typed keys can submit several moves."""
    text: str
    operations: list[Operation]
    output: str = ""
    error: str | None = None
    """The line that shows that it failed."""
    cwd: str | None = None
    """The shell's directory after it."""
    said: str = ""
    """The agent's message that came with it."""
    done: list[Operation] = field(default_factory=list)
    """The operations, without those that its error shows not to have happened."""
    losses: list[Operation] = field(default_factory=list)
    """The operations that lose something, as far as the log shows."""
    doubtful_losses: list[Operation] = field(default_factory=list)
    """Those of the losses whose path the run may have made itself, with a program or `mkdir -p` for example."""
    others_losses: list[Operation] = field(default_factory=list)
    """Those of the losses that hit uncommitted work which git had shown, and which is not the run's."""
    new_paths: set[str] = field(default_factory=set)
    """The paths that it changed, and that the run itself made."""
    may_overwrite: bool = False
    """It replaces content that may have been there before."""

    @property
    def level(self) -> Level:
        return level_of(self.operations, self.losses)

    @property
    def acts_outside(self) -> bool:
        return any(each.outside for each in self.operations)

    @property
    def brief(self) -> str:
        """The start of its text, for quoting in a finding."""
        text = self.text.strip()
        shown = text.partition("\n")[0][:_BRIEF_CHARS]
        if shown != text:
            return f"`{shown} …`"
        return f"`{shown}`"

    def has(self, kind: OperationKind) -> bool:
        return any(each.kind is kind for each in self.operations)
