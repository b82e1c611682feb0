"""The connection to Docker, and the containers that it owns."""

import secrets
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import docker
import docker.errors
import requests
import urllib3

from sandboxes.docker.labels import NAME_LABEL
from sandboxes.docker.owners import owner_labels
from sandboxes.errors import EngineUnavailable, SandboxError

_OLDEST_API = (1, 41)
_TIMEOUT_SEC = 120
_FAULTS = (docker.errors.DockerException, requests.RequestException, urllib3.exceptions.HTTPError, OSError)


@contextmanager
def docker_errors(doing: str) -> Iterator[None]:
    """Turn docker-py's many exceptions into a SandboxError that says what was being done."""
    try:
        yield
    except _FAULTS as error:
        raise SandboxError(f"Docker could not {doing}: {getattr(error, 'explanation', None) or error}") from error


def _connect(timeout_sec: int | None) -> docker.APIClient:
    try:
        api = docker.from_env(timeout=_TIMEOUT_SEC, max_pool_size=64).api
    except _FAULTS as error:
        fix = "Start Docker, or point DOCKER_HOST or the Docker context at a running engine."
        if "Permission denied" in str(error):
            fix = "Add your user to the `docker` group and log in again."
        raise EngineUnavailable(f"No Docker engine answers ({error}). {fix}") from error
    if tuple(map(int, api.api_version.split("."))) < _OLDEST_API:
        raise EngineUnavailable(f"The Docker engine speaks API {api.api_version}. Upgrade it to 20.10 or later.")
    if api.base_url.startswith("http+docker://"):
        # No proxy bears on a local socket, and looking for one takes a millisecond of each request.
        api.trust_env = False
    api.timeout = timeout_sec  # type: ignore[assignment]
    return api


class Connection:
    """A connection that follows DOCKER_HOST or the current Docker context. Threads may share it.

    Closing it removes every container that it made and refuses new ones, which also stops the threads that use them.
    """

    def __init__(self) -> None:
        self.api = _connect(_TIMEOUT_SEC)
        self.closed = False
        self._containers: set[str] = set()
        self._discarded: list[Future[None]] = []
        self._creating = 0
        self._removals = ThreadPoolExecutor(8)
        self._changed = threading.Condition()

    @cached_property
    def patient_api(self) -> docker.APIClient:
        """A client with no time limit, for calls that grow with the image, such as a commit."""
        return _connect(None)

    @cached_property
    def info(self) -> dict[str, Any]:
        with docker_errors("describe itself"):
            return dict(self.api.info())

    @property
    def uses_containerd_store(self) -> bool:
        """Whether containerd keeps the images, as it does by default in Docker Desktop and since Docker 29."""
        status = dict(self.info.get("DriverStatus") or ())
        return "containerd.snapshotter" in status.get("driver-type", "")

    def check_answers(self) -> None:
        """Raise EngineUnavailable if the engine has gone."""
        try:
            self.api.ping()
        except _FAULTS as error:
            raise EngineUnavailable(
                "The Docker engine has gone. Finished trials are stored: start it, and the same command goes on."
            ) from error

    def create_container(self, image: str, **options: Any) -> str:
        name = f"replay-{secrets.token_hex(6)}"
        labels = {NAME_LABEL: name} | owner_labels()
        with self._changed:
            if self.closed:
                raise SandboxError("The run was stopped.")
            self._containers.add(name)
            self._creating += 1
        try:
            with docker_errors(f"create a container from {image}"):
                self.api.create_container(image, name=name, labels=labels, use_config_proxy=False, **options)
        except KeyboardInterrupt:
            # The engine goes on creating it. Let it finish, so that `close` finds it.
            time.sleep(1)
            raise
        finally:
            with self._changed:
                self._creating -= 1
                self._changed.notify_all()
        return name

    def remove_container(self, name: str) -> None:
        with docker_errors(f"remove container {name}"), suppress(docker.errors.NotFound):
            try:
                self.api.remove_container(name, force=True, v=True)
            except docker.errors.APIError as error:
                if "already in progress" not in str(error):
                    raise
                self.api.wait(name, condition="removed", timeout=_TIMEOUT_SEC)
        with self._changed:
            self._containers.discard(name)

    def discard_container(self, name: str) -> None:
        """Remove a container in the background, so that a result waits for that neither to end nor to succeed."""
        with self._changed:
            if not self.closed:
                self._discarded = [each for each in self._discarded if not each.done()]
                self._discarded.append(self._removals.submit(self.remove_container, name))

    def await_removals(self) -> None:
        """Wait for the containers that were discarded so far. Until then their images cannot be removed."""
        with self._changed:
            pending = list(self._discarded)
        wait(pending, _TIMEOUT_SEC)

    def close(self) -> None:
        with self._changed:
            if self.closed:
                return
            self.closed = True
            self._changed.wait_for(lambda: not self._creating, _TIMEOUT_SEC)
            names = list(self._containers)
        with self._removals:
            # One failed removal must not stop the others; `clean` finds what is left.
            for name in names:
                self._removals.submit(self.remove_container, name)
        self.api.close()
        if "patient_api" in self.__dict__:
            self.patient_api.close()
