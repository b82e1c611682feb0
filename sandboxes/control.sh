# shellcheck shell=bash
# Functions of the control shell. Results are NUL-separated fields on stdout.
# Whatever must work in a damaged container, or at its process limit, uses builtins alone.
trap '' HUP INT TERM PIPE
export LC_ALL=C PATH=/usr/bin:/bin:/usr/sbin:/sbin
exec 2>/dev/null

# Five fields for each thread: stat, wait channel, system call, "c" if that call's first argument is an open
# character device, and scheduler counters.
threads() {
    local task stat wchan call device counters all=()
    for task in /proc/[0-9]*/task/[0-9]*; do
        [[ $task == /proc/$$/* ]] && continue
        stat='' wchan='' call=() device='' counters=''
        read -r -d '' stat <"$task/stat"
        [[ $stat ]] || continue
        read -r wchan <"$task/wchan"
        read -r -a call <"$task/syscall"
        read -r counters <"$task/schedstat"
        [[ ${call[1]} == 0x* && -c $task/fd/$((call[1])) ]] && device=c
        all+=("${task%/task/*} $stat" "$wchan" "${call[*]}" "$device" "$counters")
    done
    printf '%s\0' "${all[@]}"
}

# Prints a field if the process is there, and is no zombie.
is_alive() {
    local stat=''
    read -r -d '' stat <"/proc/$1/stat"
    [[ $stat && ${stat##*) } != [ZX]* ]] && printf 'y\0'
}

# Prints a field if the terminal holds input that nobody has read.
unread_input() {
    read -r -t 0 <"$1" && printf 'y\0'
}

# The kernel's socket tables, then the open files of each process.
sockets() {
    local pid
    cat /proc/net/tcp /proc/net/tcp6
    printf '\0'
    cat /proc/net/unix
    printf '\0'
    for pid; do
        ls -l "/proc/$pid/fd"
        printf '\0'
    done
}

# The path and the content of each file that holds no NUL byte.
texts() {
    local path content
    for path; do
        [[ -f $path ]] || continue
        IFS= read -r -d '' content <"$path" || printf '%s\0%s\0' "$path" "$content"
    done
}

# ends BYTES FILE: the file's size, then its content, or only its head and tail if it is longer than twice BYTES.
ends() {
    local size
    [[ -f $2 ]] && size=$(wc -c <"$2") || return
    printf '%s\0' "$size"
    if ((size <= 2 * $1)); then
        head -c "$size" "$2"
    else
        head -c "$1" "$2"
        printf '\n[... %d bytes omitted ...]\n' $((size - 2 * $1))
        tail -c "$1" "$2"
    fi
}

# open_directory DIRECTORY: makes it for every user, unless it is there.
open_directory() {
    [[ -d $1 ]] || mkdir -pm 777 "$1"
}

# Prints a field if the tools that the functions below need are there and work.
has_gnu_tools() {
    sha256sum -z /proc/version >/dev/null && xargs -0 true </dev/null && find / -maxdepth 0 -newerct @1 -printf 'y\0'
}

# start_scout TITLE SOURCE: starts scout.pl, with an empty environment. Prints a field if there is a Perl for it.
start_scout() {
    [[ $SCOUT_PID ]] && kill -KILL "$SCOUT_PID" && wait "$SCOUT_PID"
    type -P perl >/dev/null || return
    { coproc SCOUT { exec -c -a "$1" perl - "$1" "$HOSTTYPE"; }; } 3>&1
    printf %s "$2" >&"${SCOUT[1]}"
    printf 'end\0'
}

# Passes a request on to the scout, which prints the answer itself.
scout() {
    [[ $SCOUT_PID ]] && printf '%s\0' "$@" '' >&"${SCOUT[1]}" && read -r -u "${SCOUT[0]}"
}

root_file_system() {
    local place kind
    while read -r _ place kind _; do
        [[ $place == / ]] && printf '%s\0' "$kind"
    done </proc/mounts
}

# A row is a path, its facts and the target of a link. The facts begin with find's letter for the kind, or with D for
# a directory whose content is listed too.
FACTS='%m %U:%G %s %i %C@ %T@\0%l\0'

# walk TIME MOUNT... -- DIRECTORY...: the rows of all that is not below a directory older than TIME, of all on the
# mounts, and of what lies directly in the directories.
walk() {
    local since=$1 mounts=() directory
    local row=(-printf "%p\0%y $FACTS") listed=(-type d -printf "%p\0D $FACTS")
    has_gnu_tools >/dev/null || return
    while shift && [[ $1 != -- ]]; do mounts+=("$1"); done
    shift
    find / \( -path /proc -o -path /sys -o -path /dev \) -prune \
        -o \( -path / -o -newerct "@$since" \) "${listed[@]}" -o -prune "${row[@]}"
    # A directory's row as a listed one must come last, so that it stands.
    for directory; do
        find "$directory" -mindepth 1 -newerct "@$since" "${listed[@]}" -o -prune "${row[@]}"
    done
    (($#)) && each_find "-maxdepth 0 -type d -printf '%p\0D $FACTS'" "$@"
    find "${mounts[@]}" "${listed[@]}" -o "${row[@]}"
    printf 'end\0'
}

# The rows of what lies directly in these directories, and a last field if that is all.
listings() {
    each_find "-mindepth 1 -maxdepth 1 -printf '%p\0%y $FACTS'" "$@" && printf 'end\0'
}

# short_listings BYTES PATH...: as `listings` for those paths that are directories, but cut off after so many bytes.
short_listings() {
    local path directories=()
    for path in "${@:2}"; do
        [[ -d $path ]] && directories+=("$path")
    done
    find "${directories[@]}" -mindepth 1 -maxdepth 1 -printf "%p\0%y $FACTS" | head -c "$1"
    ((PIPESTATUS[0] == 0 && PIPESTATUS[1] == 0)) && printf 'end\0'
}

# each_find EXPRESSION PATH...: find, for any number of paths.
each_find() {
    printf '%s\0' "${@:2}" | xargs -0 "$BASH" -c "find \"\$@\" -xdev $1" find
}

describe() { each_find "-maxdepth 0 -printf '%p\0%y\0%m\0%U:%G\0%s\0%l\0'" "$@"; }

digests() {
    # Most actions write a few files, and those are not worth two more processes.
    if (($# < 20)); then
        sha256sum -z -- "$@"
    else
        printf '%s\0' "$@" | xargs -0 sha256sum -z --
    fi
}

details() { each_find "-maxdepth 0 -printf '%p\0%y\0%T@\0%i\0'" "$@"; }

# One field: a listing of these paths with their extended attributes, ACLs among them. No field if tar cannot give it.
# Few images have getfattr, and most have tar.
attributes() {
    local options=(--xattrs --xattrs-include='*' --absolute-names)
    [[ $(tar --version) == *GNU* && $(touch --version) == *GNU* ]] || return
    printf '%s\0' "$@" | TAR_OPTIONS='' tar -cf - "${options[@]}" --no-recursion --ignore-failed-read --null -T - |
        TAR_OPTIONS='' tar -tvvf - "${options[@]}" --numeric-owner --quoting-style=c
    # tar's 1 means that a file changed while it was read.
    ((PIPESTATUS[1] <= 1 && PIPESTATUS[2] == 0)) && printf '\0'
}

# relink NAME FILE...: makes each name a hard link to its file again. Prints a field if all went well.
relink() {
    while (($#)); do
        rm -f "$1" && ln "$2" "$1" || return
        shift 2
    done
    printf 'y\0'
}

# set_times CLOCK_FILE @TIME PATH... @TIME PATH...: if all went well, prints the time by the clock for files.
# It waits for that clock's next tick, so that each of these changes is older than the time printed.
set_times() {
    local word batch=()
    for word in "${@:2}" @; do
        if [[ $word == @* ]] && ((${#batch[@]})); then
            touch -h -m -d "${batch[@]}" || return
            batch=()
        fi
        batch+=("$word")
    done
    echo >"$1.earlier" || return
    while echo >"$1" && [[ ! $1 -nt $1.earlier ]]; do :; done
    find "$1" -printf '%C@\0'
}

# kernel_state SCRATCH: a name and a description for each thing that is neither a process nor in the container's layer.
kernel_state() {
    local path line kind id paths=()
    for path in / /dev /dev/{*,.[!.]*,..?*} /dev/mqueue/{*,.[!.]*}; do
        [[ $path != "$1" && (-e $path || -L $path) ]] && paths+=("$path")
    done
    while IFS='|' read -r path line; do
        printf '%s\0%s\0' "the change to $path" "$line"
    done < <(stat -c '%n|%F %a %u:%g %t:%T %N' "${paths[@]}")
    for kind in shm sem msg; do
        while read -r _ id _; do
            [[ $id == [0-9]* ]] && printf '%s\0\0' "the System V object $kind $id"
        done <"/proc/sysvipc/$kind"
    done
    # A shell can hold a lock after the program that took it has ended.
    for path in /proc/[0-9]*/fdinfo/*; do
        line=''
        read -r -d '' line <"$path"
        [[ $line == *lock:* ]] && printf '%s\0\0' "the lock on $(readlink "${path/fdinfo/fd}")"
    done
}

# The number of processes and threads that count against the limit.
process_count() {
    local count
    read -r count </sys/fs/cgroup/pids.current || read -r count </sys/fs/cgroup/pids/pids.current
    printf '%s\0' "${count:-0}"
}

# Kills every process of a session.
kill_session() {
    local process stat fields
    for process in /proc/[0-9]*; do
        stat=''
        read -r -d '' stat <"$process/stat"
        read -r -a fields <<<"${stat##*) }"
        [[ ${fields[3]} == "$1" ]] && kill -KILL "${process#/proc/}"
    done
}
