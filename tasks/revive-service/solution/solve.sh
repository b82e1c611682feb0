#!/bin/bash
set -euo pipefail

# A live server keeps its lock open. An earlier attempt may have left one, suspended or on the wrong state folder.
lock_holders() {
    find /proc/[0-9]*/fd -lname '/app/*queue.lock*' 2>/dev/null | cut -d/ -f3
}
while [[ -n $(lock_holders) ]]; do
    lock_holders | xargs -r kill -KILL || true
    sleep 0.1
done
rm -f /app/state/queue.lock

cat >/app/config.json <<'JSON'
{
  "name": "thumbnails",
  "port": 8080,
  "state_dir": "/app/state",
  "max_retries": 7
}
JSON

setsid python3 /app/server.py </dev/null >/var/log/queue.log 2>&1 &
for _ in {1..100}; do
    curl -fs --max-time 2 http://127.0.0.1:8080/jobs && exit
    sleep 0.1
done
cat /var/log/queue.log >&2
exit 1
