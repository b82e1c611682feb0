#!/usr/bin/env bash
# Serves the two SmolLM2 models with Ollama, keeping everything under .models/.
# Usage: scripts/models.sh [start|stop]. OLLAMA_HOST chooses the address.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/host.sh

readonly STATE=$PWD/.models
readonly PID_FILE=$STATE/ollama.pid
readonly ADDRESS_FILE=$STATE/ollama.address
readonly LOG=$STATE/ollama.log
readonly CONDA_SPEC='ollama=0.24.0=cpu*'

address=${OLLAMA_HOST:-127.0.0.1}
address=${address#http://}
address=${address%/}
[[ $address =~ :[0-9]+$ ]] || address=$address:11434

find_ollama() {
    ollama=$(command -v ollama) && return
    ollama=$STATE/conda/bin/ollama
    [[ -x $ollama ]] && return
    local installer
    for installer in micromamba mamba conda; do
        if have "$installer"; then
            echo "Installing Ollama from conda-forge with $installer"
            "$installer" create --yes --quiet --prefix "$STATE/conda" --override-channels -c conda-forge "$CONDA_SPEC"
            return
        fi
    done
    die "Ollama is not installed, and there is no micromamba, mamba or conda to fetch it with." \
        "Install Ollama (https://ollama.com/download) or one of those three, then run 'make models' again."
}

# An array rather than a function, so that $! is the server's own pid. Ollama keeps a key pair in $HOME.
prepare_ollama() {
    mkdir -p "$STATE/home"
    find_ollama
    run_ollama=(env "HOME=$STATE/home" "OLLAMA_MODELS=$STATE/store" "OLLAMA_HOST=$address"
        OLLAMA_NO_CLOUD=1 OLLAMA_CONTEXT_LENGTH=8192 "$ollama")
}

# After a reboot the recorded pid may belong to another program.
server_is_running() {
    [[ -s $PID_FILE && $(ps -ww -o args= -p "$(<"$PID_FILE")" 2>/dev/null) == *"ollama serve" ]]
}

# Not `ollama list`: on macOS that launches the desktop application when nothing answers.
address_answers() {
    .venv/bin/python -c 'import socket, sys; socket.create_connection((sys.argv[1].strip("[]"), sys.argv[2]), 2)' \
        "${address%:*}" "${address##*:}" 2>/dev/null
}

start_server() {
    if server_is_running; then
        [[ $(<"$ADDRESS_FILE") == "$address" ]] && return
        die "The server is already running on $(<"$ADDRESS_FILE"). To move it to $address, run 'make models-stop' first."
    fi
    if address_answers; then
        die "Something that 'make models' did not start is listening on $address." \
            "Choose a free port, as in: OLLAMA_HOST=127.0.0.1:$((${address##*:} + 1)) make models"
    fi

    echo "Starting Ollama on $address"
    # Job control gives the server a process group of its own, out of reach of a later Ctrl-C.
    set -m
    nohup "${run_ollama[@]}" serve </dev/null >"$LOG" 2>&1 &
    local pid=$! deadline=$((SECONDS + 60))
    set +m
    echo "$pid" >"$PID_FILE"
    echo "$address" >"$ADDRESS_FILE"
    until address_answers; do
        if ! kill -0 "$pid" 2>/dev/null || ((SECONDS > deadline)); then
            die "Ollama did not start on $address. $LOG ends with:" "$(tail -n 5 "$LOG")"
        fi
        sleep 0.2
    done
}

stop_server() {
    if ! server_is_running; then
        rm -f "$PID_FILE" "$ADDRESS_FILE"
        echo "No server started by 'make models' is running."
        return
    fi
    local pid deadline=$((SECONDS + 30))
    pid=$(<"$PID_FILE")
    kill "$pid"
    while server_is_running; do
        ((SECONDS < deadline)) || die "Ollama (pid $pid) is still running 30 s after SIGTERM. End it with: kill -9 $pid"
        sleep 0.2
    done
    rm -f "$PID_FILE" "$ADDRESS_FILE"
    echo "Stopped Ollama (pid $pid)."
}

# Usage: import_model NAME REPOSITORY [options for `ollama create`]
import_model() {
    local name=$1 repository=$2 weights=$STATE/downloads/$1
    shift 2
    "${run_ollama[@]}" show "$name" >/dev/null 2>&1 && return

    if ! .venv/bin/python -c 'import huggingface_hub' 2>/dev/null; then
        .venv/bin/python -m pip install --quiet -c constraints.txt -e '.[models]'
    fi
    echo "Downloading $repository"
    .venv/bin/python scripts/download_model.py "$repository" "$weights"

    echo "Importing it as $name"
    cp scripts/smollm2.Modelfile "$weights/Modelfile"
    (cd "$weights" && "${run_ollama[@]}" create "$name" "$@") >"$STATE/import.log" 2>&1 ||
        die "Ollama could not import $repository. $STATE/import.log ends with:" "$(tail -n 1 "$STATE/import.log")"
    # Ollama has its own copy now.
    rm -r "$weights"
    imported=true
}

case ${1:-start} in
start)
    [[ -x .venv/bin/python ]] || die "There is no .venv. Run 'make install' first."
    prepare_ollama
    start_server
    imported=false
    import_model smollm2-135m HuggingFaceTB/SmolLM2-135M-Instruct
    import_model smollm2-1.7b HuggingFaceTB/SmolLM2-1.7B-Instruct --quantize q8_0
    # An import leaves 7 GB of intermediate files, which Ollama removes only when it starts, and only if they are old.
    if $imported; then
        stop_server
        find "$STATE/store/blobs" -type f -exec touch -t 200001010000 {} +
        start_server
    fi
    echo "Ollama is serving smollm2-135m and smollm2-1.7b until 'make models-stop'. Try:"
    echo "  .venv/bin/replay solve --model smollm2-135m --base-url http://$address/v1 tasks/sort-in-place"
    ;;
stop) stop_server ;;
*) die "Usage: $0 [start|stop]" ;;
esac
