"""The Disk Protocol on Docker."""

import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any

import docker.errors

from sandboxes.docker.connection import Connection, docker_errors
from sandboxes.docker.labels import IMAGE_LABEL, NAME_LABEL, SCOPE_LABEL, SNAPSHOT_REPOSITORY
from sandboxes.docker.layer_commit import commit_layer
from sandboxes.docker.owners import owner_labels
from sandboxes.errors import SandboxError
from sandboxes.protocols import Images
from sandboxes.values import ContainerFacts, SavedImage

# Docker refuses a 126th layer, and some storage drivers fail a little earlier.
_MAX_LAYERS = 120


class DockerDisk:
    """The files of a container that was started from `image`."""

    def __init__(self, connection: Connection, images: Images, image: str, facts: ContainerFacts) -> None:
        self._connection = connection
        self._images = images
        self._image = image
        self._container = facts.name
        self.untouched_until = facts.created_at

    def changed_paths(self) -> set[str]:
        with docker_errors("list changed files"):
            changes = self._connection.patient_api.diff(self._container)
        return {str(change["Path"]) for change in changes or ()}

    def export(self) -> Iterator[bytes]:
        with docker_errors("read the container's files"):
            yield from self._connection.patient_api.export(self._container)

    def archive(self, path: str) -> Iterator[bytes] | None:
        return archive_of(self._connection, self._container, path)

    def extract(self, archive: IO[bytes]) -> None:
        with docker_errors("copy files into the container"):
            self._connection.patient_api.put_archive(self._container, "/", archive)

    def has_room_for_layer(self) -> bool:
        layers = self._describe(self._image)["RootFS"].get("Layers") or ()
        return len(layers) < _MAX_LAYERS

    def snapshot(self, write_layer: Callable[[IO[bytes]], bool] | None = None) -> SavedImage:
        tag = secrets.token_hex(12)
        name = f"{SNAPSHOT_REPOSITORY}:{tag}"
        labels = {IMAGE_LABEL: name, NAME_LABEL: "", SCOPE_LABEL: self._images.scope} | owner_labels()
        is_commit = write_layer is None or not self._save_layer(write_layer, name, labels)
        if is_commit:
            with docker_errors("save the container as an image"):
                config = {"Labels": labels, "Env": self._variables_to_store()}
                self._connection.patient_api.commit(self._container, SNAPSHOT_REPOSITORY, tag, conf=config)
        return SavedImage(name, is_commit, self._added_bytes(name))

    def _variables_to_store(self) -> list[str]:
        """Return the image's variables, and the container's others without their values, which may be secrets.

        A commit stores each variable of the container that it is not given. Every start sets the values again.
        """
        of_image = self._describe(self._image)["Config"].get("Env") or ()
        of_container = self._connection.patient_api.inspect_container(self._container)["Config"]["Env"] or ()
        values = {entry.partition("=")[0]: "" for entry in of_container}
        values.update(entry.partition("=")[::2] for entry in of_image)
        return [f"{name}={value}" for name, value in values.items()]

    def _added_bytes(self, name: str) -> int:
        added_bytes = max(0, int(self._describe(name)["Size"] - self._describe(self._image)["Size"]))
        if self._connection.uses_containerd_store:
            # That store keeps a layer twice. The size above is the compressed copy's, and the history has the other's.
            with docker_errors(f"look at image {name}"):
                added_bytes += int(self._connection.patient_api.history(name)[0]["Size"])
        return added_bytes

    def _save_layer(self, write_layer: Callable[[IO[bytes]], bool], name: str, labels: dict[str, str]) -> bool:
        """Make the image without a commit. Returns False if no image was made."""
        if self._connection.uses_containerd_store:
            # That store loads an image only together with all of its layers.
            return False
        with suppress(SandboxError), docker_errors("save the container's layer"), tempfile.TemporaryFile() as layer:
            if not write_layer(layer):
                return False
            commit_layer(self._connection.patient_api, self._image, layer, name, labels)
            # The engine reports some faults only by not having the image.
            self._describe(name)
            return True
        return False

    def _describe(self, image: str) -> dict[str, Any]:
        with docker_errors(f"look at image {image}"):
            return dict(self._connection.patient_api.inspect_image(image))


def archive_of(connection: Connection, container: str, path: str) -> Iterator[bytes] | None:
    """Stream a path of any container as a tar archive. Returns None if the path does not exist."""
    doing = f"copy {path} out of the container"
    with docker_errors(doing):
        try:
            chunks, _ = connection.patient_api.get_archive(container, path)
        except docker.errors.NotFound:
            return None
    return _with_docker_errors(chunks, doing)


def _with_docker_errors(chunks: Iterator[bytes], doing: str) -> Iterator[bytes]:
    """A download can fail long after it began."""
    with docker_errors(doing):
        yield from chunks
