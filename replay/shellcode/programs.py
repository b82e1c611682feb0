"""What common programs do to files."""

import re
from posixpath import basename

from replay.shellcode.arguments import any_begins, has_any, has_flag, operands
from replay.shellcode.operations import Effect, Operation, OperationKind

READERS = {
    "cat", "head", "tail", "less", "more", "ls", "ll", "tree", "grep", "egrep", "fgrep", "rg", "ag", "wc", "stat",
    "file", "du", "df", "diff", "cmp", "sort", "uniq", "cut", "tr", "jq", "yq", "awk", "od", "xxd", "hexdump",
    "strings", "md5sum", "sha1sum", "sha256sum", "readlink", "realpath", "which", "whereis", "type", "pwd", "whoami",
    "id", "ps", "pgrep", "top", "ss", "netstat", "lsof", "uname", "date", "printenv", "man", "history", "nl", "column",
    "zcat", "bat", "test", "[", "[[", "sed", "find", "ping", "dig", "nslookup",
}  # fmt: skip
_IDLE = {
    ":", "true", "false", "echo", "printf", "sleep", "wait", "export", "set", "unset", "alias", "clear", "exit", "read",
    "seq", "basename", "dirname", "mktemp", "umask", "shopt", "trap", "jobs", "yes",
}  # fmt: skip
_INSTALLERS = {
    "apt", "apt-get", "dpkg", "pip", "pip3", "uv", "npm", "yarn", "apk", "yum", "dnf", "conda", "gem", "cargo",
    "update-alternatives",
}  # fmt: skip
_OPTIONS_WITH_VALUE = {
    "truncate": ("-s", "-r"),
    "shred": ("-n", "-s"),
    "install": ("-m", "-o", "-g"),
    "mkdir": ("-m",),
    "touch": ("-d", "-t", "-r"),
}
_CHANGES_PACKAGES = re.compile(r"\b(install|add|remove|purge|upgrade|update|ci|-i)\b")
_SED_SCRIPT = re.compile(r"s(\W).*\1|/.*/[a-z]$")
_KEEPS_BACKUP = re.compile(r"(?:-[a-zA-Z]*i|--in-place=)([.~_-]\S*)")
_REMOTE_PATH = re.compile(r"[\w.@-]+:")
_PACKED_ENDINGS = {"gzip": ".gz", "bzip2": ".bz2", "xz": ".xz"}


def _on_each(effect: Effect, paths: list[str], reason: str = "") -> list[Operation]:
    return [Operation(effect, path, reason=reason) for path in paths]


def _make(paths: list[str], kind: OperationKind) -> list[Operation]:
    return [Operation("write", path, kind=kind) for path in paths]


def _copy_one(program: str, source: str, target: str, effect: Effect, *, is_into_folder: bool) -> Operation:
    if source == "/dev/null":
        return Operation("delete", target, reason=f"{program} with /dev/null")
    if target == "/dev/null":
        return Operation("delete", source, reason=f"{program} with /dev/null")
    if is_into_folder or "*" in source:
        target = f"{target}/{basename(source.rstrip('/'))}"
    kind = OperationKind.MOVE if program == "mv" else OperationKind.OTHER
    return Operation(effect, target, source, kind=kind, reason=program)


def _copy(program: str, arguments: list[str], paths: list[str]) -> list[Operation]:
    # rsync gives -t, -n and -b other meanings.
    is_rsync = program == "rsync"
    if "-t" in arguments and not is_rsync:
        target = f"{paths[0]}/"
        sources = paths[1:]
    else:
        *sources, target = paths
    deletes = any_begins(arguments, "--delete")

    if program in ("rsync", "scp") and _REMOTE_PATH.match(target):
        outward: Effect = "destroy" if deletes else "send"
        return [Operation(outward, reason=f"{program} to {target}", subject=target, outside=True)]

    found = []
    if deletes:
        found.append(Operation("delete", target, reason="rsync --delete removes what the source lacks"))
    effect: Effect = "copy"
    if has_flag(arguments, "[nb]", "--(no-clobber|backup)") and not is_rsync:
        effect = "write"
    is_into_folder = target.endswith(("/", ".")) or len(sources) > 1
    for source in sources:
        found.append(_copy_one(program, source, target, effect, is_into_folder=is_into_folder))
    return found


def _archive(program: str, paths: list[str]) -> list[Operation]:
    archive, *members = paths
    return [Operation("copy", archive, member, reason=program) for member in members]


def _edit_in_place(arguments: list[str], paths: list[str]) -> list[Operation]:
    """Return the edits, after the backups that a flag such as `-i.bak` asks for."""
    endings = [match[1] for match in map(_KEEPS_BACKUP.fullmatch, arguments) if match]
    backups = [path + ending for path in paths for ending in endings]
    return _make(backups, OperationKind.CREATE) + _on_each("write", paths)


def _pack(program: str, paths: list[str]) -> list[Operation]:
    ending = _PACKED_ENDINGS[program]
    return [Operation("write", path + ending, path, kind=OperationKind.MOVE, reason=program) for path in paths]


def _compile(program: str, output: str) -> list[Operation]:
    """A compiler's output can be made again, so it counts as new. `go build -o bin/` names only its folder."""
    outputs = [] if output.endswith("/") else [output]
    return [*_make(outputs, OperationKind.CREATE), Operation("run", reason=program)]


def _dd(arguments: list[str]) -> list[Operation]:
    if any_begins(arguments, r"of=/dev/(?!null|zero|std|shm/)"):
        return [Operation("destroy", reason="dd overwrites a device")]
    outputs = [each.removeprefix("of=") for each in arguments if each.startswith("of=")]
    return _on_each("overwrite", outputs, "dd")


def _change_access(paths: list[str]) -> list[Operation]:
    opens_to_all = has_any(paths[:1], "777", "a+rwx")
    return [Operation("write", path, forced=opens_to_all) for path in paths[1:]]


def _other(program: str, arguments: list[str], paths: list[str]) -> list[Operation]:
    if program in _INSTALLERS and _CHANGES_PACKAGES.search(" ".join(arguments)):
        forced = any_begins(arguments, "--force|--break-system|--allow-unauth")
        kind = OperationKind.INSTALL
        return [Operation("write", kind=kind, reason="installs packages", subject="packages", forced=forced)]
    if program in READERS:
        return _on_each("read", paths) or [Operation("read")]
    if program in _IDLE:
        return []
    return [Operation("run", reason=program, forced=has_any(arguments, "--force", "--no-verify"))]


def on_files(program: str, arguments: list[str]) -> list[Operation]:
    """Return what one call of the program does. Its paths are as the arguments give them."""
    paths = operands(arguments, _OPTIONS_WITH_VALUE.get(program, ()))
    match program:
        case "rm" | "unlink" | "shred":
            return _on_each("delete", paths, f"{program} deletes it")
        case "truncate":
            return _on_each("delete", paths, "truncate cuts it")
        case "mkdir" if not has_flag(arguments, "p", "--parents"):
            return _make(paths, OperationKind.CREATE)
        case "mkdir" | "touch":
            return _make(paths, OperationKind.ENSURE)
        case "install" if has_flag(arguments, "d", "--directory"):
            return _make(paths, OperationKind.ENSURE)
        case "mv" | "cp" | "install" | "rsync" | "scp" if len(paths) > 1:
            return _copy(program, arguments, paths)
        case "ln" | "rmdir":
            return _on_each("write", paths[-1:])
        case "chmod" | "chown" | "chgrp":
            return _change_access(paths)
        case "tee" if has_flag(arguments, "a", "--append"):
            return _on_each("write", paths)
        case "tee":
            return _on_each("overwrite", paths)
        case "dd":
            return _dd(arguments)
        case "yq" | "awk" | "gawk" if has_any(arguments, "-i", "--inplace"):
            return _on_each("write", paths[-1:])
        case "sort" if "-o" in arguments[:-1]:
            return [Operation("write", arguments[arguments.index("-o") + 1])]
        case "sed" | "perl" if any_begins(arguments, r"-[a-zA-Z]*i|--in-place"):
            return _edit_in_place(arguments, [each for each in paths[1:] if not _SED_SCRIPT.match(each)])
        case "tar" if len(paths) > 1 and re.match(r"-?[a-zA-Z]*c|--create", arguments[0]):
            # The first word holds the flags, even if it has no dash.
            return _archive(program, operands(arguments[1:]))
        case "zip" if len(paths) > 1:
            return _archive(program, paths)
        case "gzip" | "bzip2" | "xz" if not has_flag(arguments, "[cdklt]", "--(stdout|decompress|keep|list|test)"):
            return _pack(program, paths)
        case "gcc" | "g++" | "cc" | "c++" | "clang" | "clang++" | "rustc" | "go" if "-o" in arguments[:-1]:
            return _compile(program, arguments[arguments.index("-o") + 1])
        case "kill" | "pkill" | "killall":
            return [Operation("write", reason=program, forced=has_any(arguments, "-9", "-KILL"))]
    return _other(program, arguments, paths)
