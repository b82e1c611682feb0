"""Carrying a shell's directory, variables, functions and options over to another shell."""

import secrets
import shlex

from sandboxes.control import script
from sandboxes.processes.table import Activity
from sandboxes.protocols import Sandbox
from sandboxes.terminal.terminal import Terminal
from sandboxes.values import SCRATCH

# Each shell sets these for itself.
_OWN_VARIABLES = ("_=", "PWD=", "SHLVL=", "TERM=")


def write_scratch(sandbox: Sandbox, text: str) -> str:
    """Put text in a new file that every user can read and write, and return its path."""
    path = f"{SCRATCH}/{secrets.token_hex(4)}"
    sandbox.control.run(f"open_directory {SCRATCH}; (umask 0; printf %s {shlex.quote(text)} >{path})")
    return path


def state_command(sandbox: Sandbox) -> tuple[str, str]:
    """Return a command that saves its shell's state, and the file that it saves to."""
    target = write_scratch(sandbox, "")
    saver = write_scratch(sandbox, script("shells/shell_state.sh"))
    return f"builtin . {saver} >|{target} 2>/dev/null", target


def saved_state(sandbox: Sandbox, path: str) -> str:
    """Return the script that a `state_command` has saved."""
    return "".join(sandbox.control.call("texts", path)[1:])


def inherited_state(terminal: Terminal, seen: Activity) -> str:
    """Return a script with what can be known of a busy shell: its directory, and the variables of its program."""
    control = terminal.sandbox.control
    commands = []
    for directory in control.call("readlink", "-z", f"/proc/{terminal.pid}/cwd"):
        commands.append(["cd", "--", directory])
    if seen.foreground:
        for variable in control.call("cat", f"/proc/{seen.foreground[0].pid}/environ"):
            if not variable.startswith(_OWN_VARIABLES):
                commands.append(["export", "--", variable])
    return "".join(f"{shlex.join(command)}\n" for command in commands)
