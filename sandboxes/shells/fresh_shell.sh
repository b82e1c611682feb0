# shellcheck shell=bash
# The shell that starts each command in a new shell. $__mark begins the notes that it puts among the output.
# Commands write to a pipe, and a relay passes that on. Both serve until a command leaves a process behind.
exec 2>/dev/null
__relay=''

__open_pipe() {
    exec {__from_pipe}< <(:)
    wait $!
    exec {__to_pipe}>"/dev/fd/$__from_pipe"
    command -p cat <&"$__from_pipe" {__to_pipe}>&- &
    __relay=$!
}

# What is printed to the pipe from now on is read and dropped, so that its writers neither block nor get SIGPIPE.
__leave_pipe() {
    kill -KILL "$__relay"
    wait "$__relay"
    exec {__to_pipe}>&-
    # A pipe that is at its end needs no reader.
    if ! read -r -t 0 -u "$__from_pipe" || read -r -N 1 -t 0.01 -u "$__from_pipe" || (($? > 128)); then
        command -p cat <&"$__from_pipe" >/dev/null &
        disown
    fi
    exec {__from_pipe}<&-
    __relay=''
}

# __start DIRECTORY PROGRAM...: run it in a process group of its own. A line comes in once all its output is read.
__start() {
    local before after
    [[ $__relay ]] && ! kill -0 "$__relay" && __leave_pipe
    [[ $__relay ]] || __open_pipe
    before=(/proc/[0-9]*)
    set -m
    (cd -- "$1" && unset OLDPWD && exec "${@:2}") </dev/null >&"$__to_pipe" 2>&1 {__to_pipe}>&- {__from_pipe}<&- &
    set +m
    printf '%sgroup=%d\a' "$__mark" $! >&"$__to_pipe"
    wait $!
    printf '%sexit=%d\a' "$__mark" $? >&"$__to_pipe"
    read -r
    after=(/proc/[0-9]*)
    [[ ${after[*]} == "${before[*]}" ]] || __leave_pipe
    printf '%sready=1\a' "$__mark"
}

# Ends the relay, which would otherwise outlive this shell.
__finish() {
    [[ $__relay ]] && __leave_pipe
    printf '%sready=1\a' "$__mark"
}
