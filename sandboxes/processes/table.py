"""The processes of a container, and whether they are still at work."""

import re
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from sandboxes.control import Control
from sandboxes.processes.proc_files import Process, Sockets, parse_threads
from sandboxes.processes.waits import Wait
from sandboxes.scout import Scout
from sandboxes.values import ROOT_USER

__all__ = ["Activity", "Process", "ProcessTable", "growing_pauses"]

# A server counts as idle once it has outlasted the longest tick, so that a short timer at its start is not skipped.
_SERVER_WARM_UP_SEC = 1.1
_FIRST_PAUSE_SEC = 0.0002
_LONGEST_PAUSE_SEC = 0.04
_ENTRYPOINT_PAUSE_SEC = 0.05
_POLLING = {Wait.TICK, Wait.POLL}
_USER_AND_GROUP = re.compile(r"^Uid:\s+(\d+).*\nGid:\s+(\d+)", re.MULTILINE)


def growing_pauses() -> Iterator[float]:
    """Yield the seconds to sleep between looks. Most commands end at once, and long ones should cost few looks."""
    pause_sec = _FIRST_PAUSE_SEC
    while True:
        yield pause_sec
        pause_sec = min(pause_sec * 1.5, _LONGEST_PAUSE_SEC)


@dataclass(frozen=True)
class Activity:
    """One look at the container, from the point of view of one terminal."""

    shell: Process | None
    foreground: tuple[Process, ...]
    reading: bool
    """The foreground does nothing but wait for input."""
    quiet: bool
    """Nothing that the run started is working."""
    fingerprint: tuple[object, ...]
    """Two looks have the same fingerprint only if nothing ran between them."""


class ProcessTable:
    """Reads a container's /proc through the scout, or else through root's control shell."""

    def __init__(
        self, control: Control, scout: Scout, open_control: Callable[[str], Control], architecture: str
    ) -> None:
        self._scout = scout
        self._root = control
        self._controls = {ROOT_USER: control}
        self._open_control = open_control
        self._architecture = architecture
        self._image_sessions = {1}
        self._listening_since: dict[int, float] = {}

    def control_of(self, user: str) -> Control:
        """Return a control shell with that user's rights. It does not count among the run's processes."""
        if user not in self._controls:
            self._controls[user] = self._open_control(user)
        return self._controls[user]

    def alive(self) -> dict[int, Process]:
        """Return all live processes by id, the image's own too."""
        return {pid: process for pid, process in self._read_all().items() if not process.zombie}

    def started(self) -> dict[int, Process]:
        """Return the live processes that the run started, by id."""
        alive = self.alive()
        alive.pop(1, None)
        return {pid: process for pid, process in alive.items() if process.session not in self._image_sessions}

    def is_quiet(self) -> bool:
        """Say whether nothing that the run started is working."""
        # One look is not enough: between two short-lived children, a busy loop seems to rest.
        first = self.look(0, prompted=False)
        second = self.look(0, prompted=False)
        return first.quiet and second.quiet and first.fingerprint == second.fingerprint

    def only_servers_work(self) -> bool:
        """Say whether each process is blocked, listens on a socket, or is the child of one that listens.

        Anything else, such as a `sleep`, gets on with its work as time passes. The entrypoint's processes count too.
        """
        processes = {pid: each for pid, each in self.alive().items() if not self._sleeps_forever([each])}
        self._reveal_hidden(processes)
        servers = self._sockets(sorted(processes)).listening
        restless = {Wait.WORKING, Wait.HIDDEN, *_POLLING}
        return all(servers & {each.pid, each.parent} for each in processes.values() if each.waits & restless)

    def wait_until_quiet(self, deadline: float) -> bool:
        """Wait until two looks in a row show that nothing of the run is working. Returns False at the deadline."""
        previous = None
        pauses = growing_pauses()
        while (left_sec := deadline - time.monotonic()) > 0:
            seen = self.look(0, prompted=False)
            if not seen.quiet:
                previous = None
            elif seen.fingerprint == previous:
                return True
            else:
                previous = seen.fingerprint
            time.sleep(min(next(pauses), left_sec))
        return False

    def wait_for_entrypoint(self, timeout_sec: float) -> None:
        """Wait until the entrypoint hands over to `sleep` or comes to rest. Its processes are not the run's."""
        deadline = time.monotonic() + timeout_sec
        previous = None
        while time.monotonic() < deadline:
            processes = self._read_all()
            if self._sleeps_forever(processes.values()):
                break
            is_working = any(Wait.WORKING in process.waits for process in processes.values())
            if is_working or not processes:
                previous = None
            elif processes == previous:
                break
            else:
                previous = processes
            time.sleep(_ENTRYPOINT_PAUSE_SEC)
        self._image_sessions |= {process.session for process in self._read_all().values()}

    def look(self, shell_pid: int, *, prompted: bool) -> Activity:
        """Judge what the run's processes are doing.

        `prompted` says that the screen looks as if it asks for input. That decides where the kernel is vague.
        """
        processes = self.started()
        self._reveal_hidden(processes)
        shell = processes.get(shell_pid)
        foreground = []
        if shell:
            foreground = [process for process in processes.values() if process.group == shell.foreground_group]

        # A program that waits on several descriptors may be waiting for the terminal or for a server's reply.
        undecided = set()
        if prompted:
            _take_polls_for_events(foreground)
        else:
            undecided = {process.pid for process in foreground if Wait.EVENT in process.waits} - {shell_pid}

        working = self._working(processes.values(), undecided)
        quiet = not working
        waits = {wait for process in foreground for wait in process.waits}
        if Wait.TERMINAL in waits:
            asks_for_input = True
        else:
            asks_for_input = Wait.EVENT in waits and (quiet or prompted)
        return Activity(
            shell=shell,
            foreground=tuple(foreground),
            reading=asks_for_input and working.isdisjoint(process.pid for process in foreground),
            quiet=quiet,
            fingerprint=tuple((process.pid, process.counters) for process in processes.values()),
        )

    def _working(self, processes: Collection[Process], undecided: set[int]) -> set[int]:
        """Return the ids of the processes that will go on without any input."""
        running = {process.pid for process in processes if process.waits & {Wait.WORKING, Wait.HIDDEN}}
        polling = {process.pid for process in processes if process.waits & _POLLING}
        sockets = self._sockets(sorted(undecided | polling))
        expecting_a_reply = undecided & sockets.connected
        return running | (polling - self._idle_servers(sockets.listening)) | expecting_a_reply

    def _idle_servers(self, listening: set[int]) -> set[int]:
        now = time.monotonic()
        for pid in listening:
            self._listening_since.setdefault(pid, now)
        return {pid for pid in listening if now - self._listening_since[pid] > _SERVER_WARM_UP_SEC}

    def _sockets(self, pids: list[int]) -> Sockets:
        sockets = Sockets()
        if pids:
            # Each control shell sees the open files of its own user's processes.
            for control in self._controls.values():
                sockets.add(pids, control.call("sockets", *map(str, pids)))
        return sockets

    def _sleeps_forever(self, processes: Collection[Process]) -> bool:
        command_lines = [f"/proc/{process.pid}/cmdline" for process in processes if process.name == "sleep"]
        if not command_lines:
            return False
        return b"\0infinity\0" in self._root.run(" ".join(["cat", *command_lines]))

    def _read_all(self) -> dict[int, Process]:
        fields = self._scout.ask("threads", may_restart=False)
        if not fields:
            fields = self._root.call("threads")
        return self._parse(fields)

    def _parse(self, fields: list[str]) -> dict[int, Process]:
        own_sessions = {control.pid for control in self._controls.values()}
        return parse_threads(fields, self._architecture, own_sessions)

    def _reveal_hidden(self, processes: dict[int, Process]) -> None:
        """Root has no right to inspect other users' processes here, so ask a control shell of each such user."""
        hidden = [pid for pid, process in processes.items() if Wait.HIDDEN in process.waits]
        if not hidden:
            return
        for user in self._owners(hidden) - {ROOT_USER}:
            for pid, seen in self._parse(self.control_of(user).call("threads")).items():
                if pid in hidden and Wait.HIDDEN not in seen.waits:
                    processes[pid].waits = seen.waits
        # su and sudo stay hidden from everybody, and only wait for their child.
        parents = {process.parent for process in processes.values()}
        for pid in parents.intersection(hidden):
            if Wait.HIDDEN in processes[pid].waits:
                processes[pid].waits = {Wait.BLOCKED}

    def _owners(self, pids: list[int]) -> set[str]:
        paths = [f"/proc/{pid}/status" for pid in pids]
        owners = set()
        for status in self._root.call("texts", *paths)[1::2]:
            if ids := _USER_AND_GROUP.search(status):
                owners.add(f"{ids[1]}:{ids[2]}")
        return owners


def _take_polls_for_events(processes: list[Process]) -> None:
    for process in processes:
        if Wait.POLL in process.waits:
            process.waits = (process.waits - {Wait.POLL}) | {Wait.EVENT}
