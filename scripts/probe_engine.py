"""Print the state of the Docker engine, as the package will find it, for the setup scripts.

The first word is the state:

    ready      an engine answers and has the base image
    no-image   an engine answers, without the base image
    elsewhere  DOCKER_HOST or a context names an engine that does not answer; the rest of the line says which
    denied     this user may not open the system's socket
    absent     nothing answers on the system's socket
"""

import os
from pathlib import Path

import docker
from docker.context.config import get_current_context_name

SOCKET = Path("/var/run/docker.sock")


def chosen_engine() -> str | None:
    """Return the setting that points away from the system's socket, if there is one."""
    if host := os.environ.get("DOCKER_HOST"):
        return None if host in (f"unix://{SOCKET}", "unix:///run/docker.sock") else f"DOCKER_HOST={host}"
    context = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
    return None if context in ("", "default") else f"the Docker context '{context}'"


def engine_state() -> str:
    try:
        client = docker.from_env(timeout=10)
        client.ping()
        return "ready" if client.api.images("replay-base:latest", quiet=True) else "no-image"
    except (docker.errors.DockerException, OSError):
        if setting := chosen_engine():
            return f"elsewhere {setting}"
        return "denied" if SOCKET.exists() and not os.access(SOCKET, os.W_OK) else "absent"


if __name__ == "__main__":
    print(engine_state())
