"""What only a shell with a new process for each command promises."""

import pytest

from sandboxes.shells.fresh_shell import FreshShell, Launcher

pytestmark = pytest.mark.docker


@pytest.fixture
def launcher(sandbox):
    return Launcher(sandbox, {})


@pytest.fixture
def shell(launcher):
    return FreshShell(launcher, "/tmp", ["bash", "-c"])


@pytest.mark.parametrize("start", ["", "setsid"])
def test_what_a_child_prints_later_belongs_to_no_command_and_does_not_stop_it(shell, start):
    shell.run("mkfifo go done", 30)
    shell.run(f"{start} bash -c 'read <go; seq 100000 && echo printed >done' &", 30)
    assert shell.run("echo >go; cat done", 30).output == "printed\n"


def test_commands_share_one_relay_and_get_another_if_it_was_killed(sandbox, shell):
    relay = shell.run("pgrep -x cat", 30).output
    assert shell.run("pgrep -x cat", 30).output == relay
    sandbox.control.run(f"kill -KILL {int(relay)}; while [[ -e /proc/{int(relay)} ]]; do :; done")
    assert shell.run("echo next", 30).output == "next\n"


def test_a_command_has_only_the_three_usual_descriptors(shell):
    assert shell.run("ls /proc/$$/fd; true", 30).output.split() == ["0", "1", "2"]


def test_closing_leaves_not_even_a_dead_relay(sandbox, launcher, shell):
    shell.run("true", 30)
    launcher.close()
    assert sandbox.run("pgrep -x cat", timeout_sec=30).exit_code == 1
