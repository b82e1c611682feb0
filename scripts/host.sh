# shellcheck shell=bash
# Sourced by the other scripts: how to stop, how to ask, and how to change the host.

die() {
    printf '%s\n' "$@" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

is_debian_like() {
    grep -qsE '^ID(_LIKE)?=.*(debian|ubuntu)' /etc/os-release && have apt-get
}

# Usage: confirm ACTION. With no terminal there is nobody to ask, so the answer is yes.
confirm() {
    if [[ ! -t 0 ]]; then
        echo "Going to $1."
        return 0
    fi
    local answer
    read -r -p "OK to $1? [y/N] " answer && [[ $answer == [yY]* ]]
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        echo "This needs root, and sudo is not installed: $*" >&2
        return 1
    fi
}

# One broken third-party source fails the update, although the lists that we need have arrived.
apt_update() {
    as_root apt-get update -qq || true
}

# Recommended packages stay in: docker.io needs apparmor, and mmdebstrap needs uidmap to run without root.
# The lock timeout outlasts the automatic upgrade of a machine that has just booted.
apt_install() {
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq -o DPkg::Lock::Timeout=300 "$@"
}
