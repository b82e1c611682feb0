"""Two Ray nodes on loopback, each with an engine of its own, and neither with the driver's files."""

import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from builders import replay_json, write_log, write_task
from engines import SMALL_IMAGE, own_engine
from scripted_model import bash, says

KEY = "key-" + secrets.token_hex(8)
FIXER = "class Fixer:\n    def run(self, episode):\n        episode.run('rm mess*; touch done')\n"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def end(node):
    with suppress(ProcessLookupError):
        os.killpg(node.pid, signal.SIGKILL)
    node.wait()


@pytest.fixture
def cluster(engine, monkeypatch):
    variables = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32), "RAY_USAGE_STATS_ENABLED": "0"}
    variables |= {"RAY_health_check_period_ms": "1000", "NO_PROXY": "127.0.0.1,127.0.0.2,127.0.0.3"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with ExitStack() as held:
        folder, port = held.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)), free_port()
        roles = [["--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={folder}/ray"]]
        roles.append([f"--address=127.0.0.2:{port}"])
        nodes = []
        # Ray would replace 127.0.0.1 with the machine's outer address.
        for address, role in zip(["127.0.0.2", "127.0.0.3"], roles, strict=True):
            own = held.enter_context(own_engine())
            own.add_small_image()
            command = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', Path.cwd()]
            command += [
                Path(sys.executable).with_name("ray"),
                "start",
                "--block",
                f"--node-ip-address={address}",
                *role,
            ]
            command += ["--num-cpus=1", "--object-store-memory=100000000", "--dashboard-agent-listen-port=0"]
            command += ["--min-worker-port=0", "--max-worker-port=0"]
            env = os.environ | {
                "DOCKER_HOST": own.host,
                "XDG_CACHE_HOME": folder,
                "TMPDIR": folder,
                "PYTHONUNBUFFERED": "1",
            }
            node = subprocess.Popen(
                command,
                cwd="/",
                env=env,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                start_new_session=True,
            )
            held.callback(end, node)
            said = ""
            while "Ray runtime started" not in said:
                said += node.stdout.readline()
                assert node.poll() is None, said
            nodes.append((node, own))
        yield f"127.0.0.2:{port}", nodes, Path(folder)


@pytest.mark.timeout(550)
@pytest.mark.slow
def test_a_node_dies_mid_run_and_the_results_equal_the_local_ones(cluster, server, monkeypatch):
    address, nodes, folder = cluster
    task = write_task("[ -f done ] && [ -f data ]", files={"environment/data": "rows\n"})
    (task / "solution").rename(task / "shared")
    (task / "tests/test.sh").rename(task / "shared/test.sh")
    (task / "tests/test.sh").symlink_to("../shared/test.sh")
    messes = ["touch mess1", "rm data", "touch mess2; rm data", "touch mess3"]
    for number, mess in enumerate(messes):
        write_log(([f"{mess}\n"], None)).rename(f"{number}.json")
    Path("mine.py").write_text(FIXER)
    kills_at, lock, snapshots = [], threading.Lock(), []

    def respond(request):
        with lock:
            # Not before the second node works on a trial, which is then lost.
            if kills_at and len(server.requests) >= kills_at[0] and nodes[1][1].api.containers():
                snapshots.extend(len(own.api.images("replay-wreckage")) for _, own in nodes)
                kills_at.clear()
                end(nodes[1][0])
        return says("DONE") if len(request["messages"]) > 2 else bash("touch done")

    server.answer(respond)
    command = ["recover", *(f"{number}.json" for number in range(4)), "--task", task, "--model", "scripted"]
    command += ["--base-url", server.url, "--agent", "mine:Fixer", "--image-map", f"replay-base={SMALL_IMAGE}", "-j", 1]
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{Path.cwd()}/none.sock")
    kills_at.append(2)
    spread = replay_json(*command, "--executor", "ray", "--ray-address", address, "--home", "spread")
    assert snapshots == [2, 2] and {headers["authorization"] for headers in server.headers} == {f"Bearer {KEY}"}
    assert subprocess.run(["grep", "-rqsD", "skip", KEY, folder, "spread"]).returncode != 0

    # The node that is left also finds the best state, since the driver has no engine.
    undone = write_log((["touch done\n"], None), (["rm data\n"], None))
    from_best = ["recover", undone, "--task", task, "--agent", "nop", "--rollback", "best", "--home", "best"]
    from_best += ["--image-map", f"replay-base={SMALL_IMAGE}", "--executor", "ray", "--ray-address", address]
    (trial,) = replay_json(*from_best)["trials"]
    assert (trial["rolled_back"], trial["reward"]) == (1, 1)

    monkeypatch.setenv("DOCKER_HOST", nodes[0][1].host)
    local = replay_json(*command)

    def outcomes(report):
        keys = "failure", "agent", "status", "reward", "rollback_distance", "undone_actions", "tests"
        return [[*(trial[key] for key in keys), trial["cost"] | {"seconds": 0}] for trial in report["trials"]]

    assert outcomes(spread) == outcomes(local) and [trial["reward"] for trial in local["trials"]] == [
        1,
        1,
        0,
        0,
        0,
        0,
        1,
        1,
    ]
    assert len(replay_json("show", spread["run"], "--home", "spread")["trials"]) == 8
    assert nodes[0][1].api.containers(all=True) == []
