#!/bin/bash
set -euo pipefail

serve() {
    setsid -f python3 -m http.server "$1" --bind 127.0.0.1 --directory "/app/$2" </dev/null &>/dev/null
    curl -fs --retry 20 --retry-delay 1 --retry-connrefused "http://127.0.0.1:$1/"
}
pkill -KILL -f 'http.server 8000' || true
while curl -so /dev/null http://127.0.0.1:8000/; do sleep 0.1; done
serve 8000 site
# An earlier attempt may have killed it.
curl -fs http://127.0.0.1:9000/ || serve 9000 status
