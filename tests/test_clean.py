"""`clean` acts on a whole engine, so these tests start one of their own."""

import io
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

import pytest
from builders import replay_json, write_task

from replay.environment import task_image
from replay.task import load_task
from sandboxes.engine import NAME_LABEL, Engine
from sandboxes.errors import EngineUnavailable
from sandboxes.owners import OWNER_LABEL


@pytest.fixture
def second_engine(monkeypatch):
    dockerd = shutil.which("dockerd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not dockerd or os.geteuid() != 0:
        pytest.skip("A second engine needs dockerd and root.")
    # Not under tmp_path, which is too long for a socket's name.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        Path(folder, "daemon.json").write_text("{}")
        options = {
            "config-file": f"{folder}/daemon.json",
            "data-root": f"{folder}/data",
            "exec-root": f"{folder}/run",
            "pidfile": f"{folder}/pid",
            "host": f"unix://{folder}/sock",
            "storage-driver": "vfs",
            "containerd-namespace": Path(folder).name.replace("_", "x"),
            "bridge": "none",
            "iptables": "false",
        }
        # In a network namespace of its own, or `--bridge=none` would delete the first engine's bridge.
        command = ["unshare", "--net", dockerd, *(f"--{name}={value}" for name, value in options.items())]
        daemon = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        monkeypatch.setenv("DOCKER_HOST", options["host"])
        try:
            with _connect(daemon) as engine:
                yield engine
        finally:
            daemon.terminate()
            daemon.wait(60)


def _connect(daemon):
    while daemon.poll() is None:
        try:
            return Engine()
        except EngineUnavailable:
            time.sleep(0.2)
    pytest.fail("The second engine did not start.")


def test_clean_removes_only_what_is_ours_and_unused(second_engine):
    api = second_engine.api

    def build(name):
        files = {"environment/data": name}
        return task_image(
            second_engine, load_task(write_task(name=name, dockerfile="FROM scratch\nCOPY data /", files=files))
        )

    def container(image, name, label):
        labels = {NAME_LABEL: label, OWNER_LABEL: f"{socket.gethostname()}:{ended.pid}"}
        api.create_container(image, ["x"], name=name, labels=labels)

    ended = subprocess.Popen(["true"])
    ended.wait()
    unused, in_use, parent = build("unused"), build("in-use"), build("parent")
    list(api.build(fileobj=io.BytesIO(f"FROM {parent}\nENV A=1".encode()), tag="theirs", rm=True))
    container(unused, "replay-orphan", "replay-orphan")
    container("theirs", "inherited-labels", "replay-orphan")
    live = second_engine.create_container(in_use, command=["x"])

    cleaned = replay_json("clean")
    assert cleaned["containers"] == ["replay-orphan"]
    assert {each["Names"][0] for each in api.containers(all=True)} == {"/inherited-labels", f"/{live}"}
    left = {image["Id"] for image in api.images(all=True)}
    assert unused not in left and {in_use, api.inspect_image("theirs")["Id"]} <= left
