"""Checks the machine, and tidies up on it."""

import shutil
from collections.abc import Iterator

from pydantic import BaseModel

from replay import bundled
from replay.errors import ReplayError
from replay.runs.settings import DEFAULTS, Settings
from replay.store import Store
from sandboxes import BASE_IMAGE, Engine, Sandbox, SandboxSpec, open_engine
from sandboxes.changes.walker import root_file_system
from sandboxes.errors import SandboxError
from sandboxes.shells.command_shell import CommandShell

_LOW_DISK_BYTES = 1 << 30
# An entry of the cache is KEY.json and KEY.use. Other files stay, as --home may name a folder of the user's.
_CACHE_FILES = "[0-9a-f]" * 24 + ".[ju]s*"


class Check(BaseModel):
    name: str
    ok: bool
    required: bool = True
    detail: str
    fix: str | None = None


class Cleaned(BaseModel):
    containers: list[str]
    images: list[str]
    compose_parts: list[str] = []
    """The networks and volumes of Compose tasks."""
    volumes: list[str] = []
    """These held the programs of agents."""
    download_bytes: int = 0
    """The size of the recorded downloads that were removed."""


def doctor(*, build: bool = False, settings: Settings = DEFAULTS) -> list[Check]:
    """Say what is missing, and how to fix it. With `build`, make the base image if it is missing."""
    return [*_home_checks(settings), *_docker_checks(build=build)]


def _home_checks(settings: Settings) -> Iterator[Check]:
    try:
        count = len(Store(settings.home).failures())
    except ReplayError as error:
        yield Check(name="home", ok=False, detail=str(error))
        return
    yield Check(name="home", ok=True, detail=f"{settings.home} holds {count} failures")

    free_bytes = shutil.disk_usage(settings.home).free
    detail = f"{free_bytes / 1e9:.1f} GB free under the home"
    if free_bytes < _LOW_DISK_BYTES:
        yield _advice("disk", detail, "Free some space. `replay clean` drops cached images.")
    else:
        yield Check(name="disk", ok=True, required=False, detail=detail)


def _docker_checks(*, build: bool) -> Iterator[Check]:
    being_checked = "engine"
    try:
        with open_engine() as engine:
            yield Check(name="engine", ok=True, detail=engine.description)
            being_checked = "base image"
            orphans = engine.orphaned_containers()
            if orphans:
                yield _advice("leftovers", f"{len(orphans)} containers of ended runs", "Run `replay clean`.")
            if build:
                engine.images.ensure_base(bundled.BASE_DOCKERFILE)
            yield from _base_image_checks(engine)
    except SandboxError as error:
        yield Check(name=being_checked, ok=False, detail=str(error))


def _base_image_checks(engine: Engine) -> Iterator[Check]:
    if not engine.images.find(BASE_IMAGE):
        fix = "It is built when first needed, or now by `replay doctor --build`."
        if not engine.images.can_bootstrap():
            fix += " Where no registry answers, install mmdebstrap first."
        yield _advice("base image", f"{BASE_IMAGE} is not built", fix)
        return

    with engine.start(SandboxSpec(BASE_IMAGE)) as sandbox:
        yield Check(name="base image", ok=True, detail=f"{BASE_IMAGE} starts")
        yield _tracking_check(sandbox)
        if root_file_system(sandbox) == "fuse":
            detail = "fuse-overlayfs can save hard links, setgid bits and remade directories wrongly in wreckage"
            yield _advice("storage", detail, "Use the overlay2 storage driver where you can.")
        # `cat` waits for input. A terminal that cannot see that lets it time out.
        outcome = CommandShell(sandbox).run("cat", timeout_sec=5)
    if outcome.status == "running":
        yield Check(name="terminal", ok=True, required=False, detail="a program that waits for input is recognised")
    else:
        fix = "Replays take their full recorded time. Use the runc runtime on a Linux kernel."
        yield _advice("terminal", "a program that waits for input is not recognised", fix)


def _tracking_check(sandbox: Sandbox) -> Check:
    """Say how file changes are found in the base image. A task's image may lack a tool that this one has."""
    if sandbox.scout.ask("ready") is None:
        fix = "The scout needs Perl in the image, an x86-64 or ARM64 machine, and Linux 4.11."
        return _advice(
            "changes", "found by GNU find, so each action costs as much as all that was written before it", fix
        )
    if root_file_system(sandbox) == "other":
        fix = "An overlay storage driver makes that walk short."
        return _advice("changes", "found by the scout, which walks the whole image at a replay's start and end", fix)
    detail = "found by the scout inside the container, which is the fast path and needs no root"
    return Check(name="changes", ok=True, required=False, detail=detail)


def _advice(name: str, detail: str, fix: str) -> Check:
    """Return a check that has failed, but does not keep commands from running."""
    return Check(name=name, ok=False, required=False, detail=detail, fix=fix)


def clean(*, base: bool = False, settings: Settings = DEFAULTS) -> Cleaned:
    """Remove the containers of ended runs, our unused images and the home's cache with its recorded downloads.

    Results and trajectories stay. `base` adds the base image, and the programs of agents.
    """
    volumes = []
    with open_engine() as engine:
        containers = engine.orphaned_containers()
        for name in containers:
            engine.remove_container(name)
        parts = engine.remove_orphaned_parts()
        images = engine.images.remove_unused(base=base)
        if base:
            volumes = engine.remove_unused_shelves()
    for entry in settings.cache_folder.glob(_CACHE_FILES):
        entry.unlink(missing_ok=True)
    download_bytes = settings.downloads.clear()
    return Cleaned(
        containers=containers, images=images, compose_parts=parts, volumes=volumes, download_bytes=download_bytes
    )
