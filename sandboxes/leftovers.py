"""Finding and removing the containers and images that this package made."""

import os
import socket

from sandboxes.base import BASE_IMAGE, ROOT_IMAGE
from sandboxes.engine import IMAGE_LABEL, NAME_LABEL, OWNER_LABEL, Engine, docker_errors
from sandboxes.images import BUILT_REPOSITORY, SNAPSHOT_REPOSITORY, remove_image


def _owner_is_gone(owner: str) -> bool:
    host, _, pid = owner.rpartition(":")
    if host != socket.gethostname() or not pid.isdigit():
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def orphaned_containers(engine: Engine) -> list[str]:
    """Our containers whose process on this host has ended."""
    with docker_errors("list containers"):
        containers = engine.api.containers(all=True, filters={"label": NAME_LABEL})
    return [
        labels[NAME_LABEL]
        for container in containers
        if f"/{(labels := container['Labels'])[NAME_LABEL]}" in container["Names"]
        and _owner_is_gone(labels.get(OWNER_LABEL, ""))
    ]


def remove_images(engine: Engine, *, base: bool) -> list[str]:
    """Remove our images that no container uses. An image built on one of ours inherits the label, not the name."""
    repositories = [SNAPSHOT_REPOSITORY, BUILT_REPOSITORY, *([BASE_IMAGE, ROOT_IMAGE] if base else [])]
    with docker_errors("list images"):
        images = engine.api.images(filters={"label": IMAGE_LABEL})
    names = [
        name
        for image in images
        if {name := image["Labels"][IMAGE_LABEL], f"{name}:latest"} & set(image["RepoTags"] or ())
    ]
    ours = [name for repository in repositories for name in names if name.partition(":")[0] == repository]
    return [name for name in ours if remove_image(engine, name)]
