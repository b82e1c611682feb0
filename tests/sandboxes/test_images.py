import hashlib
import json
import secrets
from pathlib import Path

import docker
import pytest
import requests
from builders import NOP, ORACLE, solve_once, write_task

from replay import api
from replay.tasks.environment import task_image
from replay.tasks.task import load_task
from sandboxes import SandboxSpec
from sandboxes.docker.engine import DockerEngine
from sandboxes.errors import EngineUnavailable

HEREDOCS = """# syntax=docker/dockerfile:1
FROM replay-base
ENV WHO=world
RUN cat > /one <<'EOF' && cat > /two << END
# kept, with $WHO
FROM nowhere \\
EOF
$WHO
END
COPY --chmod=755 <<-EOF /three
\techo $WHO \\$0
\tEOF
RUN <<EOF
#!/usr/bin/env python3
open("/four", "w").write(str(1 << 2))
EOF
"""


def test_here_documents_build_on_the_classic_builder(settings):
    expected = r"# kept, with $WHO\nFROM nowhere \\\nworld\n4"
    check = f"""[ "$(cat /one /two /four)" = $'{expected}' ] && [ "$(/three)" = 'world /three' ] && ! ls /.replay*"""
    assert solve_once(write_task(check, dockerfile=HEREDOCS), NOP, settings).reward == 1


def test_two_tasks_of_one_name_get_their_own_images(engine):
    def image(folder, text):
        files = {"environment/data": text}
        return task_image(
            engine, load_task(write_task(name=folder, dockerfile="FROM scratch\nCOPY data /", files=files))
        )

    assert image("a/task", "one") == image("c/task", "one") != image("b/task", "two")


def test_a_non_root_user_and_an_entrypoint(settings, server):
    dockerfile = """FROM replay-base
RUN useradd -m worker && install -d -o worker /app
USER worker
ENTRYPOINT ["sh", "-c", "sleep 0.5; echo up >> /app/boots; exec \\"$@\\"", "--"]
"""
    check = '[ "$(cat boots)" = up ] && [ "$(cat done)" = worker ] && [ "$(cat /tests/data)" = x ]'
    task = write_task(check, dockerfile=dockerfile, solution="whoami > done", files={"tests/data": "x"})
    (task / "tests/data").chmod(0o600)
    failure = solve_once(task, server.in_order("cat boots; echo no > done", "python3"), settings).failure
    report = api.recover([failure], [ORACLE], settings=settings)
    assert (report.failures[0].fidelity, report.trials[0].reward) == ("exact", 1)


def test_files_copied_into_the_workdir_belong_to_the_agent_s_user(settings):
    files = {"environment/data/rows": "1\n"}
    task = write_task("grep 2 data/rows", toml='[agent]\nuser = "nobody"', files=files, solution="echo 2 >> data/rows")
    assert solve_once(task, ORACLE, settings).reward == 1


def test_a_failed_build_is_an_error_that_names_the_dockerfile(settings):
    trial = solve_once(write_task(dockerfile="FROM replay-base\nRUN echo oh no; exit 4"), NOP, settings)
    assert (trial.status, trial.cause, trial.reward) == ("error", "docker", None)
    assert "Dockerfile" in trial.reason and "oh no" in trial.reason


def test_a_build_has_a_time_limit(settings):
    task = write_task(
        dockerfile=f"FROM replay-base\nRUN sleep 60 # {secrets.token_hex()}", toml="build_timeout_sec = 2"
    )
    assert "did not finish within 2 s" in solve_once(task, NOP, settings).reason


def test_a_commit_may_outlast_the_client_timeout(sandbox, monkeypatch):
    def time_out(*_, **__):
        raise requests.ReadTimeout

    with monkeypatch.context() as busy_engine:
        busy_engine.setattr(sandbox.engine.api, "request", time_out)
        name = sandbox.disk.snapshot().name
    assert sandbox.engine.images.remove(name)


def test_the_current_docker_context_is_followed(monkeypatch):
    meta = Path("docker/contexts/meta", hashlib.sha256(b"colima").hexdigest())
    meta.mkdir(parents=True)
    endpoint = {"Host": f"unix://{Path.cwd()}/colima.sock", "SkipTLSVerify": False}
    (meta / "meta.json").write_text(json.dumps({"Name": "colima", "Metadata": {}, "Endpoints": {"docker": endpoint}}))
    Path("docker/config.json").write_text('{"currentContext": "colima"}')
    monkeypatch.setenv("DOCKER_CONFIG", str(Path("docker").absolute()))
    for name in ("DOCKER_HOST", "DOCKER_CONTEXT"):
        monkeypatch.delenv(name, raising=False)
    seen = []
    real = docker.client.APIClient
    monkeypatch.setattr(
        "docker.client.APIClient", lambda **options: seen.append(options["base_url"]) or real(**options)
    )
    with pytest.raises(EngineUnavailable, match="No Docker engine answers"):
        DockerEngine()
    assert seen == [endpoint["Host"]]


@pytest.mark.usefixtures("engine")
def test_containers_are_confined(monkeypatch):
    monkeypatch.setenv("HOST_SECRET", "1")
    with DockerEngine() as engine, engine.start(SandboxSpec("replay-base")) as sandbox:
        details = engine.api.inspect_container(sandbox.facts.name)
        assert sandbox.run("ls /sys/class/net; echo $HOST_SECRET", timeout_sec=30).output == "lo\n\n"
    host = details["HostConfig"]
    assert (details["Mounts"], host["Privileged"], host["PidsLimit"], host["Memory"]) == ([], False, 2048, 4 << 30)
    assert not engine.api.containers(all=True, filters={"name": sandbox.facts.name})
