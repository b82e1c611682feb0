"""What every implementation of Engine, Sandbox and Shell must do.

To test another implementation, add one line to ENGINES or SHELLS.
"""

import inspect
import io
import os
import secrets
import tarfile
import time
from contextlib import closing, contextmanager

import pytest

from sandboxes import BASE_IMAGE, Completed, Condition, Outcome, SandboxSpec, Shell, Upload
from sandboxes.changes.archives import open_download
from sandboxes.changes.tracker import ChangeTracker
from sandboxes.errors import ContainerDied
from sandboxes.shells.command_shell import CommandShell
from sandboxes.shells.fresh_shell import FreshShell, Launcher
from sandboxes.shells.lasting_shell import LastingShell

# Each engine is given by the name of its fixture, and whether its containers have a scout.
ENGINES = {
    "docker": ("engine", True),
    "docker without Perl": ("engine", False),
}
SHELLS = {
    "terminal": CommandShell,
    "lasting": lambda box: LastingShell(box, {}, box.workdir),
    "fresh": lambda box: FreshShell(Launcher(box, {}), box.workdir, ["bash", "-c"], follows_cd=True),
}
SPEC = SandboxSpec(BASE_IMAGE, workdir="/app", env={"GIVEN": "yes"}, hostname="box", open_directories=("/open",))
BIG_COMMAND = f"wc -c <<'EOF'\n{'é' * 150_000}\nEOF"
MESS = r"""
echo a > new; mkdir -p d/e; touch $'d/e/odd\n\xff' /etc/passwd; ln -s new link
chmod 600 /etc/group; rm /etc/issue; mv /etc/skel /opt/skel; echo x > gone; rm gone
"""

pytestmark = pytest.mark.docker


@pytest.fixture(scope="module", params=ENGINES)
def start(request):
    """Return a function that starts a container."""
    fixture_name, has_scout = ENGINES[request.param]
    engine = request.getfixturevalue(fixture_name)

    @contextmanager
    def started(spec=SPEC):
        with engine.start(spec) as sandbox:
            if not has_scout:
                sandbox.scout.ask = lambda *_, **__: None
            yield sandbox

    return started


@pytest.fixture(scope="module")
def shared(start):
    with start() as sandbox:
        yield sandbox


@pytest.fixture
def box(shared):
    """A container that tests take turns with, since starting one is slow. No process is left from the last test."""
    yield shared
    for process in shared.processes.started().values():
        shared.control.call("kill_session", str(process.session))
    assert eventually(lambda: not shared.processes.started())


@pytest.fixture
def own(start):
    """A new container, for a test that looks at all changes or does damage."""
    with start() as sandbox:
        yield sandbox


@pytest.fixture
def folder():
    return f"/tmp/{secrets.token_hex(4)}"


@pytest.fixture(params=SHELLS)
def shell(request, box):
    return SHELLS[request.param](box)


def output(sandbox, command, **options):
    return sandbox.run(command, timeout_sec=30, **options).output


def names(sandbox):
    return {process.name for process in sandbox.processes.started().values()}


def eventually(condition):
    """A killed process takes a moment to go."""
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


class TestSandbox:
    def test_it_is_as_the_spec_says(self, box):
        seen = output(box, "pwd; echo $GIVEN; hostname; stat -c %a /open; ls /sys/class/net")
        assert seen.split() == ["/app", "yes", "box", "777", "lo"]
        assert (box.workdir, box.env["GIVEN"], box.condition()) == ("/app", "yes", Condition.RUNNING)

    def test_a_command_has_a_user_and_variables_and_no_input(self, box):
        done = box.run("cat; whoami; echo $A >&2; exit 3", timeout_sec=30, user="nobody", env={"A": "a"})
        assert (sorted(done.output.split()), done.exit_code) == (["a", "nobody"], 3)

    def test_a_command_over_128_kb(self, box):
        assert output(box, BIG_COMMAND) == "300001\n"

    def test_a_command_is_killed_with_its_children_at_its_limit(self, box):
        assert box.run("echo begun; sleep 999 & sleep 999", timeout_sec=3) == Completed("begun\n", None)
        assert eventually(lambda: not names(box))

    def test_commands_lose_no_output_and_leak_no_descriptors(self, box):
        descriptors = []
        for n in range(30):
            assert output(box, f"echo {n}") == f"{n}\n"
            descriptors.append(len(os.listdir("/dev/fd")))  # noqa: PTH208
        # The first commands fill the client's pool of connections.
        assert descriptors[-1] <= descriptors[15] + 3

    @pytest.mark.parametrize("content", [b"it's text\n", b"\0\xff" * 50_000], ids=["text", "binary"])
    def test_an_upload_belongs_to_root_and_all_can_read_it(self, box, folder, content):
        box.upload({f"{folder}/a b/file": Upload(content, 0o700)})
        assert output(box, f"stat -c '%a %U' {folder}/*/file") == "744 root\n"
        with open_download(box.disk.archive(f"{folder}/a b/file")) as archive:
            assert archive.extractfile(archive.next()).read() == content

    def test_reading_keeps_the_ends_of_a_long_file(self, box, folder):
        box.upload({f"{folder}/empty": Upload(b""), f"{folder}/long": Upload(b"ab" + b"x" * 96 + b"yz")})
        assert box.read(f"{folder}/long", max_bytes=4) == "ab\n[... 96 bytes omitted ...]\nyz"
        assert box.read(f"{folder}/empty") == ""
        assert box.read(f"{folder}/missing") is None
        assert box.disk.archive(f"{folder}/missing") is None

    def test_an_archive_is_unpacked_at_the_root(self, box, folder):
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            tar.addfile(tarfile.TarInfo(f"{folder[1:]}/unpacked"))
        archive.seek(0)
        box.disk.extract(archive)
        assert output(box, f"ls {folder}") == "unpacked\n"

    def test_a_started_process_talks_through_its_stream(self, box):
        with closing(box.start(["bash", "-c", "read -r; echo $$ $REPLY; cat; exit 4"])) as stream:
            stream.write(b"hello\n")
            assert stream.read(30) == f"{stream.pid} hello\n".encode()
            assert stream.pid in box.processes.started()
            with pytest.raises(TimeoutError):
                stream.read(0.01)
            stream.close_input()
            assert (stream.read(30), stream.exit_code()) == (b"", 4)

    def test_a_process_can_have_a_terminal(self, box):
        with closing(box.start(["stty", "size"], terminal_size=(90, 20))) as stream:
            assert b"".join(iter(lambda: stream.read(30), b"")).split() == [b"20", b"90"]

    def test_a_busy_process_is_told_from_a_waiting_one(self, box):
        with closing(box.start(["bash", "-c", "read -r; echo; while :; do :; done"])) as stream:
            assert box.processes.wait_until_quiet(time.monotonic() + 30)
            stream.write(b"\n")
            stream.read(30)
            assert not box.processes.is_quiet()

    def test_a_snapshot_starts_with_the_files_of_a_container_that_is_gone(self, start):
        with start() as first:
            output(first, "echo kept > new; rm /etc/issue; head -c 3000000 /dev/zero > zeros")
            assert first.disk.has_room_for_layer()
            saved = first.disk.snapshot()
        engine = first.engine
        engine.await_removals()
        with pytest.raises(ContainerDied):
            first.run("true", timeout_sec=30)
        with start(SandboxSpec(saved.name)) as second:
            files = second.read("/app/new"), second.read("/etc/issue")
        engine.await_removals()
        assert engine.images.remove(saved.name)
        assert engine.images.find(saved.name) is None
        assert files == ("kept\n", None)
        assert 3_000_000 <= saved.added_bytes < 4_000_000


class TestChanges:
    @pytest.mark.parametrize("damage", ["", "rm /usr/bin/sha256sum"], ids=["with find", "through the engine"])
    def test_each_kind_of_change_is_seen(self, own, damage):
        output(own, MESS + damage)
        changes = ChangeTracker(own).scan()
        kinds = {path: change.after.kind if change.after else None for path, change in changes.items()}
        # The engine cannot spell a name that is not UTF-8.
        odd_byte = "\ufffd" if damage and own.scout.ask("ready") is None else "\U0010feff"
        assert {path: kind for path, kind in kinds.items() if not path.startswith(("/etc/skel/", "/usr/bin"))} == {
            "/app/new": "file",
            "/app/d": "directory",
            "/app/d/e": "directory",
            f"/app/d/e/odd\n{odd_byte}": "file",
            "/app/link": "link",
            "/etc/group": "file",
            "/etc/issue": None,
            "/etc/skel": None,
            "/opt/skel": "directory",
            **{f"/opt/skel/{name}": "file" for name in (".bashrc", ".profile", ".bash_logout")},
        }
        assert (changes["/etc/group"].before.mode, changes["/etc/group"].after.mode) == ("644", "600")
        assert changes["/app/new"].after.digest == "87428fc522803d31065e7bce3cf03fe475096631e5e07bbd7a0fde60c4cf25c7"

    def test_nothing_of_ours_shows_and_changes_on_mounts_do_until_taken_back(self, own):
        tracker = ChangeTracker(own)
        assert tracker.scan() == {}
        output(own, "touch /dev/shm/a; echo x >> /etc/hosts; mv /etc/issue /tmp")
        assert {path for path in tracker.scan() if tracker.is_mounted(path)} == {"/dev/shm/a", "/etc/hosts"}
        output(own, "rm /dev/shm/a; mv /tmp/issue /etc")
        assert list(tracker.scan()) == ["/etc/hosts"]


class TestShell:
    def test_commands_run_as_written(self, box, shell):
        assert inspect.signature(type(shell).run) == inspect.signature(Shell.run)
        assert shell.run("echo 'a\tb' \"hi!there\" é >&2; (exit 7)", 30) == Outcome("exited", "a\tb hi!there é\n", 7)
        assert shell.run("echo 'never closed", 30).exit_code == 2
        assert shell.run(r"printf 'a\377b'", 30).output == "a\ufffdb"
        assert shell.run(BIG_COMMAND, 30).output == "300001\n"
        assert shell.pid in box.processes.alive()

    def test_a_shell_that_echoes_its_input_still_reports(self, shell):
        shell.run("set -v", 30)
        assert shell.run("(exit 5)", 30).exit_code == 5

    def test_the_directory_carries_over_and_moves_to_another_shell(self, box, shell):
        shell.run("cd /etc", 30)
        assert shell.run("pwd", 30).output == "/etc\n"
        assert CommandShell(box, shell.take_state()).run("pwd", 30).output == "/etc\n"

    def test_a_timeout_keeps_effects_and_gives_no_exit_code(self, box, shell, folder):
        shell.run(f"mkdir {folder}; cd {folder}", 30)
        outcome = shell.run("touch x; echo before; sleep 999; touch y", 3)
        assert (outcome.status, outcome.exit_code, outcome.output) == ("timed_out", None, "before\n")
        assert shell.run("ls", 30).output == "x\n"
        assert eventually(lambda: "sleep" not in names(box))

    def test_giving_up_counts_as_a_timeout(self, shell):
        assert shell.run("sleep 999", 9999, give_up=lambda: True).status == "timed_out"
        assert shell.run("echo next", 30).output == "next\n"

    def test_a_background_child_is_neither_awaited_nor_killed(self, box, shell):
        assert shell.run("(sleep 999 &); echo done", 9999) == Outcome("exited", "done\n", 0)
        shell.run("true", 30)
        assert eventually(lambda: "sleep" in names(box))

    def test_the_next_command_runs_after_the_shell_has_ended(self, shell):
        for ending, exit_code in [("set -e; false", 1), ("exit 3", 3), ("kill -9 $$", 137), ("exec true", 0)]:
            assert shell.run(ending, 30).exit_code == exit_code
            assert shell.run("echo next", 30).output == "next\n"

    def test_long_output_keeps_its_ends(self, shell):
        lines = shell.run("seq 100000", 30).output.splitlines()
        assert (lines[0], lines[-1]) == ("1", "100000")
        assert any("bytes omitted" in line for line in lines)
