#!/usr/bin/env bash
# Usage: with-engine.sh COMMAND...
# Runs the command. If the machine's Docker engine hangs, it is left alone, and the command gets a second one.
set -euo pipefail
source "$(dirname "$0")/host.sh"

PATH=$PATH:/usr/sbin:/sbin
readonly TIMED_OUT=124

engine_hangs() {
    local status=0
    timeout 60 docker info >/dev/null 2>&1 || status=$?
    ((status == TIMED_OUT))
}

start_second_engine() {
    echo '{}' >"$folder/daemon.json"
    # In a network namespace of its own, it cannot disturb the first engine's bridge. Its containers reach no other host.
    unshare --net sh -c 'ip link set lo up && exec "$@"' sh dockerd \
        --config-file "$folder/daemon.json" --data-root "$folder/data" --exec-root "$folder/run" \
        --pidfile "$folder/pid" --host "$DOCKER_HOST" --containerd-namespace "second-$$" --iptables=false \
        </dev/null >"$folder/log" 2>&1 &
    daemon=$!
}

wait_for_second_engine() {
    local deadline=$((SECONDS + 60))
    until docker info >/dev/null 2>&1; do
        ((SECONDS < deadline)) || die "The second engine did not start:" "$(tail -n 5 "$folder/log")"
        sleep 1
    done
}

remove_second_engine() {
    kill "$daemon" && wait "$daemon"
    rm -rf --one-file-system "$folder"
}

engine_hangs || exec "$@"
((EUID == 0)) || die "The Docker engine hangs. Restart it, then try again."

echo "The Docker engine hangs, so a second one is started for this command."
folder=$(mktemp -d)
export DOCKER_HOST=unix://$folder/docker.sock
start_second_engine
trap 'remove_second_engine || true' EXIT
wait_for_second_engine
"$@"
