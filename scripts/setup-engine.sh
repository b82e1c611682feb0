#!/usr/bin/env bash
# Makes sure that a Docker engine answers, installing and starting one on Debian or Ubuntu. Needs .venv.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/host.sh

# Debian keeps dockerd and service out of an ordinary user's PATH.
PATH=$PATH:/usr/sbin:/sbin
readonly LOG=/var/log/docker.log

# Succeeds if an engine answers, fails if none is running, and exits where starting one would not help.
engine_answers() {
    local state
    state=$(.venv/bin/python scripts/probe_engine.py) || die "Could not look for Docker. Run 'make install' first."
    case $state in
    ready | no-image) return 0 ;;
    absent) return 1 ;;
    denied)
        die "The user $(id -un) may not use Docker's socket, /var/run/docker.sock." \
            "Run 'sudo usermod -aG docker $(id -un)', which amounts to giving that user root, and log in again."
        ;;
    *)
        die "No Docker engine answers at ${state#elsewhere }." \
            "Start that engine, or use this machine's: unset DOCKER_HOST and DOCKER_CONTEXT, and run 'docker context use default'."
        ;;
    esac
}

# Usage: wait_for_engine SECONDS
wait_for_engine() {
    local deadline=$((SECONDS + $1))
    until engine_answers; do
        ((SECONDS < deadline)) || return 1
        sleep 1
    done
}

start_engine() {
    if [[ -d /run/systemd/system ]]; then
        as_root systemctl start docker && wait_for_engine 60 && return
        die "Docker did not start. 'journalctl -u docker' says why."
    fi
    # Docker's init script fails on its ulimit calls in many containers, where dockerd itself runs.
    if have service && as_root service docker start; then
        wait_for_engine 30 && return
    fi
    # shellcheck disable=SC2016  # Root's shell expands these, as only root may write the log.
    as_root sh -c 'setsid "$1" </dev/null >>"$2" 2>&1 &' sh "$(command -v dockerd)" "$LOG" && wait_for_engine 60 && return
    die "Docker did not start. $LOG ends with:" "$(as_root tail -n 5 "$LOG")"
}

engine_answers && exit

advice="Install and start Docker Engine 20.10 or later (https://docs.docker.com/get-docker/), then try again."
is_debian_like || die "No Docker engine answers." "$advice"

if have dockerd; then
    confirm "start the Docker engine" || die "No Docker engine answers. Start it, then try again."
else
    confirm "install docker.io with apt-get and start it" || die "No Docker engine answers." "$advice"
    apt_update
    apt_install docker.io || die "Could not install docker.io." "$advice"
    # Most systems start a service when they install it.
    engine_answers && exit
fi
start_engine
