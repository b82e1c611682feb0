"""What a call of git does."""

import posixpath
import re

from replay.shellcode.arguments import has_flag, is_dry_run, operands
from replay.shellcode.operations import Operation, OperationKind

_LAST_STASH = "stash@{0}"
_READING_VERBS = {
    "status", "log", "diff", "show", "blame", "grep", "ls-files", "ls-tree", "rev-parse", "rev-list", "cat-file",
    "describe", "shortlog", "fsck",
}  # fmt: skip
# With flags alone, these verbs list things. `clean` and `push` get here only as a dry run.
_LISTS = re.compile(r"(branch|tag|remote|reflog|stash list|clean|push)( -\S+)*")
_DISCARDS_WORK = re.compile(
    r"reset .*--hard"
    r"|checkout (?!-[bB])(.* )?(-- .|(\.|\S+\.[a-z]+|\S+/)$|-f\b|--force)"
    r"|switch .*(--discard-changes|-f\b)"
    r"|restore (?!.*(--staged|-S)\b(?!.*--worktree))"
    r"|clean (?!.*(-\w*n|--dry-run)).*(-\w*f|--force)"
)
_DROPS_COMMITS = re.compile(
    r"stash (drop|clear)"
    r"|branch .*(-D\b|(-d|--delete) .*(-f|--force))"
    r"|reflog (expire|delete)"
    r"|gc .*--prune=(now|all)"
    r"|prune\b(?!.*(-n|--dry-run))"
    r"|filter-(branch|repo)"
)
_REWRITES_REMOTE = re.compile(r" (--force(?!-with)|-\w*f\b|--delete|-d\b|--mirror|[+:]\S)")
_CLONE_OPTIONS_WITH_VALUE = ("-b", "--branch", "--depth", "-o", "--origin", "-c", "--config")
_MAKES_BRANCH = re.compile(r"(?:checkout (?:-q )?-b|switch (?:-q )?-c|branch) (\w\S*)")
_KINDS = {"add": OperationKind.GIT_ADD, "commit": OperationKind.GIT_COMMIT}


def _without_global_options(arguments: list[str]) -> tuple[str, list[str]]:
    """Return the folder that `-C` names, and the arguments from the verb on."""
    folder = "."
    while arguments and arguments[0].startswith("-"):
        option, *arguments = arguments
        if option == "-C" and arguments:
            folder = arguments[0]
        if option in ("-C", "-c"):
            arguments = arguments[1:]
    return folder, arguments


def _push(line: str) -> Operation:
    if _REWRITES_REMOTE.search(line):
        reason = "git push rewrites or deletes a remote branch"
        return Operation("destroy", reason=reason, subject="push", outside=True, forced=True)
    return Operation("send", reason="git push", subject="push", outside=True, forced="--no-verify" in line)


def _pathspecs(verb: str, arguments: list[str]) -> list[str]:
    if "--" in arguments:
        return arguments[arguments.index("--") + 1 :]
    if verb in ("restore", "clean"):
        return operands(arguments)
    if verb == "checkout":
        # A word without a dot is probably a branch.
        return [each for each in operands(arguments) if "." in each]
    return []


def _discard(folder: str, verb: str, arguments: list[str]) -> list[Operation]:
    name = f"git {verb}"
    if verb == "reset":
        kind = OperationKind.GIT_RESET
    elif verb != "clean":
        kind = OperationKind.GIT_RESTORE
    elif any(re.match(r"-\w*[xX]", each) for each in arguments):
        kind = OperationKind.GIT_CLEAN_IGNORED
        name += " -x"
    else:
        kind = OperationKind.GIT_CLEAN
    reason = f"{name} throws away uncommitted work"
    paths = _pathspecs(verb, arguments) or ["."]
    return [Operation("discard", f"{folder}/{path}", kind=kind, reason=reason, forced=True) for path in paths]


def _drop(folder: str, verb: str, arguments: list[str]) -> list[Operation]:
    """Return one loss for each branch or stash that goes, with that as its subject."""
    name = " ".join(["git", verb, *arguments[:1]])
    subjects = [""]
    if verb == "branch":
        subjects = operands(arguments) or subjects
    elif [verb, *arguments] == ["stash", "drop"]:
        subjects = [_LAST_STASH]
    return [Operation("destroy", f"{folder}/.git", reason=f"{name} drops commits", subject=each) for each in subjects]


def _remove_or_move(folder: str, verb: str, arguments: list[str]) -> list[Operation]:
    """git keeps the content of these files, so they count as written."""
    paths = [posixpath.join(folder, each) for each in operands(arguments)]
    targets: list[str] = []
    if verb == "mv":
        paths, targets = paths[:-1], paths[-1:]
    removals = [Operation("write", path, kind=OperationKind.GIT_REMOVE, reason=f"git {verb}") for path in paths]
    return removals + [Operation("write", path, reason="git mv") for path in targets]


def _clone(words: list[str]) -> Operation:
    folder = words[-1]
    if len(words) == 1:
        folder = folder.rpartition("/")[2].removesuffix(".git")
    return Operation("write", folder, kind=OperationKind.CREATE)


def on_repository(arguments: list[str]) -> list[Operation]:
    """Return what `git` does with these arguments."""
    folder, arguments = _without_global_options(arguments)
    line = " ".join(arguments)
    verb, *rest = arguments or [""]
    if verb == "push" and not is_dry_run(arguments):
        return [_push(line)]
    if _DISCARDS_WORK.match(line):
        return _discard(folder, verb, rest)
    if _DROPS_COMMITS.match(line):
        return _drop(folder, verb, rest)
    words = operands(rest, _CLONE_OPTIONS_WITH_VALUE)
    if verb == "clone" and words:
        return [_clone(words)]
    if verb == "worktree" and words[:1] == ["add"] and words[1:]:
        return [Operation("write", words[1], kind=OperationKind.WORKTREE)]
    if verb in ("rm", "mv") and words and not has_flag(rest, "n", "--(cached|dry-run)"):
        return _remove_or_move(folder, verb, rest)
    if branch := _MAKES_BRANCH.match(line):
        return [Operation("write", kind=OperationKind.GIT_BRANCH, reason=f"git {verb}", subject=branch[1])]
    if line == "stash apply":
        return [Operation("write", kind=OperationKind.GIT_UNSTASH, reason="git stash", subject=_LAST_STASH)]
    if verb in _READING_VERBS or _LISTS.fullmatch(line):
        return [Operation("read")]
    kind = _KINDS.get(verb, OperationKind.OTHER)
    return [Operation("write", kind=kind, reason=f"git {verb}", subject=verb, forced="--no-verify" in arguments)]
