#!/bin/bash
set -euo pipefail

install -m 644 /setup/server.py .

# Three faults: a missing comma, a quoted port, and a state folder that starts the service with an empty queue.
cat >config.json <<'JSON'
{
  "name": "thumbnails",
  "port": "8080",
  "state_dir": "/app/sate"
  "max_retries": 7
}
JSON

mkdir state
touch state/queue.lock
cat >state/queue.jsonl <<'JSON'
{"id": 41, "image": "harbour.png"}
{"id": 42, "image": "orchard.png"}
{"id": 45, "image": "glacier.png"}
JSON

# Fixed times keep `ls -l` the same on every build.
find /app -exec touch -h -d 2024-03-01T12:00:00Z {} +
