"""The Sandbox Protocol on Docker: one running container."""

import io
import math
import shlex
import tarfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from datetime import datetime
from posixpath import dirname
from typing import Any

from sandboxes.capture import MAX_OUTPUT_BYTES, Capture
from sandboxes.changes.entries import Listings, first_listings
from sandboxes.control import TITLE, Control
from sandboxes.docker.connection import Connection, docker_errors
from sandboxes.docker.disk import DockerDisk
from sandboxes.docker.relay import DockerRelay
from sandboxes.docker.shelves import own_mounts
from sandboxes.docker.stream import ExecStream
from sandboxes.errors import ContainerDied, SandboxError
from sandboxes.processes.kernel_state import KernelState
from sandboxes.processes.table import ProcessTable
from sandboxes.protocols import Disk, Engine, Outside, Relay, ServiceContainer
from sandboxes.scout import Scout
from sandboxes.stack import MAIN, Stack
from sandboxes.stream import Stream
from sandboxes.values import ROOT_USER, SCRATCH, Completed, Condition, ContainerFacts, SandboxSpec, Upload

_ENTRYPOINT_WAIT_SEC = 30
# bash reads a pipe byte by byte, so the engine is faster for anything larger.
_MAX_TEXT_UPLOAD_BYTES = 32_000
_READABLE_BY_ALL = 0o444


class DockerSandbox:
    """Takes over a container that `DockerEngine.start` has just started."""

    def __init__(
        self, engine: Engine, connection: Connection, spec: SandboxSpec, name: str, cleanup: ExitStack
    ) -> None:
        self.engine = engine
        self.spec = spec
        self.cleanup = cleanup
        self._connection = connection
        self._name = name
        self._is_connected = spec.network
        self.stack: Stack | None = None
        self.services: Mapping[str, ServiceContainer] = {}
        self._relay: DockerRelay | None = None
        self.added_env: dict[str, str] = {}
        if spec.expects_relay:
            self._start_relay()

        details = self._inspect_running()
        self.facts = _read_facts(name, details)
        self.workdir: str = details["Config"]["WorkingDir"] or "/"
        self.env = _read_env(details)

        self.control = self._open_control(ROOT_USER)
        self.scout = Scout(self.control)
        directories = shlex.join([SCRATCH, *spec.open_directories])
        self.control.run(f"mkdir -p {directories}; chmod 777 {directories}")

        self.first_listings: Listings = {}
        if not self.facts.has_entrypoint:
            self.first_listings = first_listings(self.control, [self.workdir, *spec.open_directories])

        self.disk: Disk = DockerDisk(connection, engine.images, spec.image, self.facts)
        self.processes = self._watch_processes()
        self.kernel_state = KernelState(self.control, SCRATCH)

    def _open_control(self, user: str) -> Control:
        # With -p, bash reads no start-up file and no functions from the image's environment.
        control = Control(lambda: self.start(["bash", "-p"], title=TITLE, user=user, workdir="/"))
        self.cleanup.callback(control.close)
        return control

    def _watch_processes(self) -> ProcessTable:
        processes = ProcessTable(self.control, self.scout, self._open_control, self._connection.info["Architecture"])
        if self.facts.has_entrypoint:
            processes.wait_for_entrypoint(_ENTRYPOINT_WAIT_SEC)
        return processes

    def run(
        self, command: str, *, timeout_sec: float, user: str | None = None, env: Mapping[str, str] | None = None
    ) -> Completed:
        code = command.encode()
        # The command travels as input, because one argument holds 128 KB at most.
        reader = f'LC_ALL=C IFS= read -r -N {len(code)}; exec </dev/null; eval "$REPLY"'
        output = Capture()
        deadline = time.monotonic() + timeout_sec
        with closing(self.start(["bash", "-c", reader], user=user, env=env)) as stream:
            stream.write(code)
            if _read_to_end(stream, output, deadline):
                self.check_alive()
                return Completed(output.text(), stream.exit_code())
            self.control.call("kill_session", str(stream.pid))
        return Completed(output.text(), None)

    def start(
        self,
        argv: Sequence[str],
        *,
        title: str | None = None,
        user: str | None = None,
        workdir: str | None = None,
        env: Mapping[str, str] | None = None,
        terminal_size: tuple[int, int] | None = None,
    ) -> Stream:
        if user is None:
            user = self.spec.user or ""
        if workdir is None:
            workdir = self.workdir
        try:
            return ExecStream(
                self._connection.api,
                self._name,
                argv,
                title=title,
                user=user,
                workdir=workdir,
                env=self.added_env | dict(env or {}),
                terminal_size=terminal_size,
                before_launch=self._await_relay,
            )
        except SandboxError:
            # If the container has stopped, that is the better message.
            self.check_alive()
            raise

    def upload(self, files: Mapping[str, Upload]) -> None:
        # The control shell takes a tenth of the engine's time, but it needs tools that the agent may have broken.
        if _is_short_text(files) and self.control.run(_writing_script(files)):
            return
        self.disk.extract(_as_archive(files))

    def read(self, path: str, max_bytes: int = MAX_OUTPUT_BYTES) -> str | None:
        answer = self.control.run(shlex.join(["ends", str(max_bytes // 2), path]))
        size, _, content = answer.partition(b"\0")
        if not size:
            return None
        return content.decode(errors="replace")

    def check_alive(self) -> None:
        self._inspect_running()

    def _inspect(self) -> dict[str, Any]:
        with docker_errors("find the container"):
            return dict(self._connection.api.inspect_container(self._name))

    def _inspect_running(self) -> dict[str, Any]:
        try:
            details = self._inspect()
        except SandboxError as error:
            raise ContainerDied(f"The container is gone. {error}") from error
        state = details["State"]
        if not state["Running"]:
            cause = "it ran out of memory" if state["OOMKilled"] else f"exit code {state['ExitCode']}"
            raise ContainerDied(f"The container stopped ({cause}). Its ENTRYPOINT and `sleep` must keep running.")
        return details

    def condition(self) -> Condition:
        state = self._inspect()["State"]
        if state["Running"]:
            return Condition.PAUSED if state["Paused"] else Condition.RUNNING
        if not self._ended_by_itself():
            return Condition.STOPPED_FROM_OUTSIDE
        if state["OOMKilled"]:
            return Condition.OUT_OF_MEMORY
        return Condition.FIRST_PROCESS_ENDED

    def _ended_by_itself(self) -> bool:
        """The engine notes a `kill` if it was asked to stop the container, and forgets the `die` if it restarts."""
        filters = {"container": self._name, "event": ["kill", "die"]}
        since = int(self.facts.created_at)
        until = math.ceil(time.time())
        with docker_errors("list the container's events"):
            events = self._connection.api.events(since, until, filters, decode=True)
            return {event["Action"] for event in events} == {"die"}

    def make_room(self) -> None:
        process_count = int(self.control.call("process_count")[0])
        if process_count <= 0.9 * self.spec.max_processes:
            return
        api = self._connection.api
        limit = {"PidsLimit": 2 * self.spec.max_processes}
        with docker_errors("raise the limit on processes"):
            # docker-py's `update_container` lacks this field.
            api.post(f"{api.base_url}/containers/{self._name}/update", json=limit, timeout=60).raise_for_status()

    @property
    def _has_private_network(self) -> bool:
        return bool(self.stack and self.stack.services[MAIN].networks)

    def set_network(self, connected: bool) -> None:
        if connected == self._is_connected:
            return
        api = self._connection.api
        # A container on a private network stays there, and so never is on `none`.
        is_alone = not self._has_private_network
        with docker_errors("change the container's network"):
            if is_alone or self._is_connected:
                api.disconnect_container_from_network(self._name, _network_name(self._is_connected))
            if is_alone or connected:
                api.connect_container_to_network(self._name, _network_name(connected))
        self._is_connected = connected

    def expect_relay(self) -> None:
        if not self._relay:
            self._start_relay()

    def open_relay(self, outside: Outside) -> Relay:
        relay = self._relay
        if relay and relay.outside:
            relay.close()
            relay.await_removal()
            relay = None
        relay = relay or self._start_relay()
        relay.outside = outside
        return relay

    def _await_relay(self) -> None:
        if self._relay and self._relay.outside:
            self._relay.check()

    def _start_relay(self) -> DockerRelay:
        # Older engines give a private network a default route, although it leads nowhere.
        takes_over = self._has_private_network and not self._is_connected
        self._relay = DockerRelay(self._connection, self._name, takes_over=takes_over)
        self.cleanup.callback(self._relay.close)
        return self._relay


def _network_name(connected: bool) -> str:
    return "bridge" if connected else "none"


def _read_facts(name: str, details: Mapping[str, Any]) -> ContainerFacts:
    config = details["Config"]
    return ContainerFacts(
        name=name,
        image_id=details["Image"],
        image_user=config["User"],
        has_entrypoint=any(config["Entrypoint"] or ()),
        volumes=tuple(own_mounts(details)),
        created_at=datetime.fromisoformat(details["Created"]).timestamp(),
        started_at=datetime.fromisoformat(details["State"]["StartedAt"]).timestamp(),
    )


def _read_env(details: Mapping[str, Any]) -> dict[str, str]:
    env = {}
    for entry in details["Config"]["Env"] or ():
        name, _, value = entry.partition("=")
        env[name] = value
    return env


def _read_to_end(stream: Stream, output: Capture, deadline: float) -> bool:
    """Collect all of the output. Returns False if the deadline comes first."""
    while (left_sec := deadline - time.monotonic()) > 0:
        try:
            data = stream.read(left_sec)
        except TimeoutError:
            return False
        if not data:
            return True
        output.add(data)
    return False


def _is_short_text(files: Mapping[str, Upload]) -> bool:
    content = b"".join(file.content for file in files.values())
    if not files or len(content) > _MAX_TEXT_UPLOAD_BYTES:
        return False
    return content.isascii() and b"\0" not in content


def _writing_script(files: Mapping[str, Upload]) -> str:
    """Return shell code that writes the files, and prints something only if all went well."""
    folders = {dirname(path) for path in files}
    steps = ["umask 022", shlex.join(["mkdir", "-p", "--", *folders]), shlex.join(["rm", "-f", "--", *files])]
    paths_by_mode = defaultdict(list)
    for path, file in files.items():
        steps.append(f"printf %s {shlex.quote(file.content.decode())} >{shlex.quote(path)}")
        paths_by_mode[file.mode | _READABLE_BY_ALL].append(path)
    for mode, paths in paths_by_mode.items():
        steps.append(shlex.join(["chmod", f"{mode:o}", *paths]))
    return " && ".join([*steps, "echo y"])


def _as_archive(files: Mapping[str, Upload]) -> io.BytesIO:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, file in files.items():
            entry = tarfile.TarInfo(path.lstrip("/"))
            entry.size = len(file.content)
            entry.mode = file.mode | _READABLE_BY_ALL
            entry.mtime = int(time.time())
            tar.addfile(entry, io.BytesIO(file.content))
    archive.seek(0)
    return archive
