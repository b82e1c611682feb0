"""The shell of an agent that sends whole commands to a terminal."""

import secrets
import shlex
import time
from collections.abc import Callable
from dataclasses import replace

from sandboxes.errors import SandboxError
from sandboxes.processes.table import Activity, Process
from sandboxes.protocols import GiveUp, Sandbox
from sandboxes.shells.quoting import eval_after
from sandboxes.shells.shell_state import inherited_state, saved_state, state_command, write_scratch
from sandboxes.terminal.screen import plain_text
from sandboxes.terminal.terminal import Terminal
from sandboxes.values import SCRATCH, Outcome

_START_SEC = 30
_INTERRUPT_SEC = 1
_MOMENT_SEC = 0.005
# A full-screen program that polls, such as vim, never looks idle. It has had its turn after this long.
_FULL_SCREEN_SEC = 1
_TERMINAL_FD = 250
_CTRL_C = "\x03"


class CommandShell:
    """One lasting bash that runs whole commands, exactly as written, on a terminal.

    The shell reads commands from a named pipe and not from the terminal. So readline cannot alter them, their size has
    no limit, and the line that reports the exit code cannot be swallowed by a program or seen in the history.
    """

    def __init__(self, sandbox: Sandbox, state: str = "") -> None:
        self._sandbox = sandbox
        self._pipe = f"{SCRATCH}/{secrets.token_hex(4)}"
        self._last_exit_code = 0
        self._running = False
        self._make_pipe()
        self.terminal = Terminal(sandbox, self._argv(), {"PAGER": "cat"})
        self._prepare()
        if state:
            self.run(f"builtin . {write_scratch(sandbox, state)} >/dev/null 2>&1", _START_SEC)
            self._last_exit_code = 0

    @property
    def pid(self) -> int:
        return self.terminal.pid

    def run(self, command: str, timeout_sec: float, give_up: GiveUp = None) -> Outcome:
        """Run a command, after ending whatever the last one left in the foreground."""
        self._begin(command)
        return self._wait(timeout_sec, kill=True, give_up=give_up)

    def launch(self, command: str, timeout_sec: float) -> Outcome:
        """Run a command as `run` does, but leave it running at the time limit."""
        self._begin(command)
        return self._wait(timeout_sec, kill=False)

    def type(self, text: str, timeout_sec: float, *, named_key: bool = False, kill: bool = True) -> Outcome | None:
        """Type into the program that the last command left running. Returns None if there is no such program."""
        if not self._running:
            return None
        if not self._finished():
            self.terminal.type(text, named_key=named_key)
        return self._wait(timeout_sec, kill=kill)

    def wait_longer(self, so_far: Outcome, timeout_sec: float) -> Outcome:
        """Give a program that seemed to wait for input more time to end by itself."""
        self._await_finish(timeout_sec)
        outcome = self._wait(timeout_sec, kill=True)
        return replace(outcome, output=so_far.output + outcome.output)

    def take_state(self) -> str:
        """Return a script that restores this shell's state. A program in the foreground is left running."""
        seen = self.terminal.look()
        if any(process.pid != self.pid for process in seen.foreground):
            return inherited_state(self.terminal, seen)
        command, path = state_command(self._sandbox)
        last_exit_code = self._last_exit_code
        self.run(command, _START_SEC)
        self._last_exit_code = last_exit_code
        return saved_state(self._sandbox, path)

    # Starting bash

    def _make_pipe(self) -> None:
        self._sandbox.control.run(f"open_directory {SCRATCH}; mkfifo -m 666 {self._pipe}")

    def _argv(self, options: str = "") -> list[str]:
        opening = f"exec {_TERMINAL_FD}<&0 0<>{self._pipe}; echo"
        return ["bash", "-c", f"{opening}; exec bash {options} --noediting -i 2>/dev/null"]

    def _prepare(self) -> None:
        if self._send_settings():
            return
        # A broken ~/.bashrc is a mess that an agent should be able to repair.
        self._sandbox.control.call("kill_session", str(self.pid))
        self.terminal.argv = self._argv("--norc")
        self._restart()
        if not self._send_settings():
            raise SandboxError("An interactive bash does not start in the container.")

    def _send_settings(self) -> bool:
        """Turn the history and the prompt hook off. Returns False if bash does not take commands."""
        # What is written to a pipe before the shell has opened it is lost. The `echo` says that it has.
        self.terminal.wait(time.monotonic() + _START_SEC, lambda _: False, stop=self.terminal.has_output)
        self._submit("set +H +o history; history -c; unset HISTFILE PROMPT_COMMAND TMOUT")
        self._await_finish_or_prompt(_START_SEC)
        self.terminal.take_output()
        if not self._finished():
            return False
        self._running = False
        self._last_exit_code = 0
        return True

    def _restart(self) -> None:
        self._sandbox.control.call("rm", "-f", self._pipe)
        self._make_pipe()
        self.terminal.restart()

    def _takes_commands(self) -> bool:
        return bool(self._sandbox.control.run(f"[[ -p {self._pipe} ]] && is_alive {self.pid}"))

    # Running a command

    def _begin(self, command: str) -> None:
        if self._running:
            self._stop_foreground()
        if not self._takes_commands():
            self._sandbox.control.run(f"kill -KILL {self.pid}")
            self._restart()
            self._prepare()
        onto_terminal = f"<&{_TERMINAL_FD} 2>&{_TERMINAL_FD} {_TERMINAL_FD}>&-"
        self._submit(f"{eval_after(self._last_exit_code, command)} {onto_terminal}")

    def _submit(self, line: str) -> None:
        self.terminal.notes.pop("start", None)
        self.terminal.notes.pop("exit", None)
        self._running = True
        lines = shlex.quote(f"{self._report('start')}; {line}\n{self._report('exit')}\n")
        self._sandbox.control.run(f"printf %s {lines} 1<>{self._pipe}", repeatable=False)

    def _report(self, note: str) -> str:
        return f"builtin printf '{self.terminal.note_format(note)}' \"$?\" >&{_TERMINAL_FD}"

    def _started(self) -> bool:
        return "start" in self.terminal.notes

    def _finished(self) -> bool:
        return "exit" in self.terminal.notes

    def _await_finish(self, timeout_sec: float) -> None:
        self.terminal.wait(time.monotonic() + timeout_sec, lambda _: False, stop=self._finished)

    def _await_finish_or_prompt(self, timeout_sec: float) -> None:
        self.terminal.wait(time.monotonic() + timeout_sec, lambda seen: seen.reading, stop=self._finished)

    def _wait(self, timeout_sec: float, *, kill: bool, give_up: GiveUp = None) -> Outcome:
        seen = self._watch(timeout_sec, give_up)
        if not self._finished():
            if seen and seen.shell is None:
                return self._shell_ended()
            # The report of the exit code may be among the output that is still on its way.
            self.terminal.flush()
        if self._finished():
            self._running = False
            self._last_exit_code = int(self.terminal.notes["exit"])
            return Outcome("exited", self._output(), self._last_exit_code)
        output = self._output()
        if seen or not kill:
            return Outcome("running", output)
        shell_survived = self._stop_foreground()
        return Outcome("timed_out", output, shell_exited=not shell_survived)

    def _watch(self, timeout_sec: float, give_up: GiveUp) -> Activity | None:
        """Wait for the command. Returns what was seen if it waits for input, or if the shell has gone."""
        started = time.monotonic()
        # Many commands end at once, and then need no look at the processes.
        self.terminal.await_note("exit", _MOMENT_SEC)

        def has_paused(seen: Activity) -> bool:
            if seen.reading:
                return True
            return self.terminal.screen.full_screen and time.monotonic() - started > _FULL_SCREEN_SEC

        if give_up is None:
            return self.terminal.wait(started + timeout_sec, has_paused, stop=self._finished)
        return self.terminal.wait(started + timeout_sec, has_paused, stop=lambda: self._finished() or give_up())

    def _shell_ended(self) -> Outcome:
        self._sandbox.check_alive()
        self._running = False
        exit_code = self.terminal.exit_code()
        return Outcome("exited", self._output(), exit_code, shell_exited=True)

    def _output(self) -> str:
        self.terminal.draw()
        printed = self.terminal.take_output()
        screen = self.terminal.screen
        if screen.full_screen:
            return "\n".join(screen.visible()).strip("\n")
        return plain_text(printed)

    # Ending a command

    def _stop_foreground(self) -> bool:
        """End the running command by ever harder means. Returns False if the shell had to go as well."""
        # Interrupted while it reads a line, bash drops the part that it has, and takes the rest for a command.
        self.terminal.wait(time.monotonic() + _START_SEC, lambda _: False, stop=self._started)
        self._try_until_finished(self._interrupt, self._kill_foreground, self._kill_shell)
        self.terminal.flush()
        self._last_exit_code = int(self.terminal.notes.get("exit", 0))
        if self._finished():
            self._await_readiness()
        self.terminal.flush()
        self.terminal.take_output()
        self.terminal.screen.leave_full_screen()
        self._running = False
        return self._finished()

    def _try_until_finished(self, *steps: Callable[[Process], None]) -> None:
        for step in steps:
            shell = self.terminal.look().shell
            if shell is None or self._finished():
                return
            step(shell)

    def _await_readiness(self) -> None:
        """Make the shell answer an empty command, so that no remnant of an interrupt hits the next real one."""
        self._submit(":")
        self._await_finish(_INTERRUPT_SEC)
        self._try_until_finished(self._kill_stray_child, self._kill_shell)

    def _kill_stray_child(self, shell: Process) -> None:
        # A child that was just being started misses the interrupt. Bash reports the end, and then waits for it.
        self._kill_foreground_group(shell)
        self._await_finish(_INTERRUPT_SEC)

    def _interrupt(self, shell: Process) -> None:
        self.terminal.type(_CTRL_C)
        self._await_finish_or_prompt(_INTERRUPT_SEC)
        if self._finished():
            # Children that ignored the signal are still there.
            self._kill_foreground_group(shell)

    def _kill_foreground(self, shell: Process) -> None:
        # Without a SIGINT of its own, the shell would go on with the rest of the command.
        self._sandbox.control.run(f"kill -INT {shell.pid}")
        self._kill_foreground_group(shell)
        self._await_finish(_INTERRUPT_SEC)

    def _kill_shell(self, shell: Process) -> None:
        self._sandbox.control.run(f"kill -KILL {shell.pid}")
        self._kill_foreground_group(shell)
        self._await_finish(_INTERRUPT_SEC)

    def _kill_foreground_group(self, shell: Process) -> None:
        if shell.foreground_group != shell.pid:
            self._sandbox.control.run(f"kill -KILL -- -{shell.foreground_group}")
