"""The shell of an agent that starts a new process for each command, with no terminal and no input."""

import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress

from sandboxes.capture import Capture
from sandboxes.control import TITLE, script
from sandboxes.protocols import GiveUp, Sandbox
from sandboxes.shells.piped_bash import PipedBash
from sandboxes.shells.quoting import ansi_c_quote
from sandboxes.shells.shell_state import write_scratch
from sandboxes.terminal.screen import plain_text
from sandboxes.values import Outcome

_KILL_SEC = 5
# One argument holds 128 KB at most.
_MAX_ARGUMENT_BYTES = 100_000


def shell_argv(sandbox: Sandbox, interpreter: Sequence[str], command: str) -> list[str]:
    """Return the arguments that make an interpreter such as `bash -c` run a command of any length."""
    command = command.replace("\0", "")
    if len(command.encode()) > _MAX_ARGUMENT_BYTES:
        command = f". {write_scratch(sandbox, command)}"
    return [*interpreter, command]


class Launcher:
    """One lasting bash that starts programs, which is much faster than asking the engine to start each one."""

    def __init__(self, sandbox: Sandbox, env: Mapping[str, str]) -> None:
        self.sandbox = sandbox
        self.bash = PipedBash(sandbox, env, TITLE)

    @property
    def pid(self) -> int | None:
        return self.bash.pid

    def run(self, argv: Sequence[str], directory: str, timeout_sec: float, give_up: GiveUp) -> Outcome:
        """Run a program in a process group of its own. At the time limit the whole group is killed."""
        self._launch(argv, directory)
        output = Capture()
        try:
            if not self.bash.read_until("exit", timeout_sec, output, give_up):
                return self.bash.ended(output)
        except TimeoutError:
            self._finish(output, kill=True)
            return Outcome("timed_out", plain_text(output.text()))
        self._finish(output, kill=False)
        return Outcome("exited", plain_text(output.text()), int(self.bash.notes["exit"]))

    def _launch(self, argv: Sequence[str], directory: str) -> None:
        self.bash.notes.clear()
        if self.bash.pid is None:
            self.bash.start(f"__mark={shlex.quote(self.bash.mark)}\n{script('shells/fresh_shell.sh')}")
        self.bash.send(f"__start {shlex.join([directory, *argv])}\n")

    def _finish(self, output: Capture, *, kill: bool) -> None:
        """Make the launcher ready for the next program, or end the launcher if it does not answer."""
        with suppress(TimeoutError):
            knows_group = self.bash.read_until("group", _KILL_SEC, output)
            if kill and knows_group:
                self.sandbox.control.run(f"kill -KILL -- -{int(self.bash.notes['group'])}")
            self.bash.send("\n")
            self.bash.read_until("ready", _KILL_SEC, Capture())
        if "ready" not in self.bash.notes:
            self.bash.kill()

    def close(self) -> None:
        """End the launcher, and leave what it started running."""
        self.bash.notes.clear()
        self.bash.send("__finish\n")
        with suppress(TimeoutError):
            self.bash.read_until("ready", _KILL_SEC, Capture())
        self.bash.kill()


class FreshShell:
    """Gives each command an interpreter of its own. Any number of these shells can share one launcher.

    With `follows_cd`, the next command starts where the last successful one ended.
    """

    def __init__(
        self, launcher: Launcher, directory: str, interpreter: Sequence[str], *, follows_cd: bool = False
    ) -> None:
        self._launcher = launcher
        self._interpreter = interpreter
        self._follows_cd = follows_cd
        self.directory = directory
        """Where the next command starts."""

    @property
    def pid(self) -> int | None:
        return self._launcher.pid

    def run(self, command: str, timeout_sec: float, give_up: GiveUp = None) -> Outcome:
        if self._follows_cd:
            command = self._with_directory_report(command)
        argv = shell_argv(self._launcher.sandbox, self._interpreter, command)
        outcome = self._launcher.run(argv, self.directory, timeout_sec, give_up)
        reported_directory = self._launcher.bash.notes.get("pwd")
        has_ended = outcome.status == "exited" and not outcome.shell_exited
        if has_ended and reported_directory:
            self.directory = reported_directory
        return outcome

    def _with_directory_report(self, command: str) -> str:
        # The command may redirect its shell's output, so the note goes to a copy that the command does not get.
        note_format = shlex.quote(self._launcher.bash.note_format("pwd"))
        report = f'printf {note_format} "$(pwd -P 2>/dev/null)" >&250'
        return f"exec 250>&1; eval {ansi_c_quote(command)} 250>&- && {report}"

    def take_state(self) -> str:
        return shlex.join(["cd", "--", self.directory]) + "\n"
