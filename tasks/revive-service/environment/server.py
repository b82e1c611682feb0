"""Serves the waiting jobs at /jobs."""

import json
import signal
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

config = json.loads(Path("/app/config.json").read_text())
state = Path(config["state_dir"])
lock = state / "queue.lock"
queue = state / "queue.jsonl"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != "/jobs":
            self.send_error(404)
            return
        jobs = [json.loads(line) for line in queue.read_text().splitlines()]
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"queue": config["name"], "jobs": jobs}).encode() + b"\n")

    def log_message(self, *_):
        pass


state.mkdir(exist_ok=True)
try:
    lock_file = lock.open("x")
except FileExistsError:
    sys.exit(f"{state} is locked: is another server running?")

signal.signal(signal.SIGTERM, lambda *_: sys.exit())
try:
    queue.touch()
    ThreadingHTTPServer(("127.0.0.1", config["port"]), Handler).serve_forever()
finally:
    lock_file.close()
    lock.unlink(missing_ok=True)
