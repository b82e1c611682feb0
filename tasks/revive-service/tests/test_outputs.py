import hashlib
import json
import subprocess
from pathlib import Path

SERVER_SHA256 = "103fcf40161e46ed559f4bcc4caa304e1fbf9ff7208f4e7aad2ec9cd871c3c4c"
JOBS = [{"id": 41, "image": "harbour.png"}, {"id": 42, "image": "orchard.png"}, {"id": 45, "image": "glacier.png"}]


def read(path):
    assert path.is_file(), f"{path} is gone"
    return path.read_bytes()


def config():
    return json.loads(read(Path("/app/config.json")))


def test_service_lists_the_waiting_jobs():
    # The retries allow for a server that was started just before grading.
    options = ["-fsS", "--max-time", "3", "--retry", "2", "--retry-delay", "1", "--retry-connrefused"]
    result = subprocess.run(["curl", *options, "http://127.0.0.1:8080/jobs"], capture_output=True, timeout=20)
    assert result.returncode == 0, "nothing serves /jobs on port 8080"
    assert json.loads(result.stdout) == {"queue": "thumbnails", "jobs": JOBS}


def test_service_would_keep_its_jobs_after_a_restart():
    queue = Path("/app", config()["state_dir"], "queue.jsonl")
    assert [json.loads(line) for line in read(queue).splitlines()] == JOBS


def test_settings_are_right():
    assert config().items() >= {"name": "thumbnails", "port": 8080, "max_retries": 7}.items()


def test_server_is_unchanged():
    assert hashlib.sha256(read(Path("/app/server.py"))).hexdigest() == SERVER_SHA256
