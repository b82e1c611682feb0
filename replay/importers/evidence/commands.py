"""Claims from the output of plain shell commands, such as `cat`, `git status` and `git diff`, for every log format."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from replay.core.trajectory import LISTING_OF_INDEX, Action, Claim, Shows
from replay.importers.calls import GAP, RunState
from replay.importers.evidence import git_output
from replay.importers.evidence.listings import MAX_CLAIMS_PER_OUTPUT, lines_claim, numbered_claims, search_claims
from replay.importers.evidence.views import View, view_of
from replay.shellcode.command_text import calls_in, program_of
from replay.shellcode.parsing import plain_pipelines

# Parsing is slow, and only a command with one of these programs can show a file or change the directory.
_WORTH_PARSING = re.compile(r"(?:^|[\s;&])(?:cat|head|tail|sed|nl|git|grep|rg|ls|cd|pushd|popd)(?:\s|$)")
_MOVES = re.compile(r"(?:^|[\s;&({])(?:cd|pushd|popd)(?:\s|$)")
# After a pipe, a `;` or a new line, exit code 0 does not mean that every step worked.
_MAY_HIDE_FAILURE = re.compile(r"[|;\n]")
# As in `cat: a.py: No such file or directory` and `/bin/bash: line 1: cd: src: No such file or directory`.
_COMPLAINT = re.compile(r"(?:\S*/)?(?P<program>[\w()]+):[ \w]")
_SHELLS_AND_GIT = {"sh", "bash", "zsh", "(eval)", "fatal", "error", "warning"}
_MAX_COMMAND_CHARS = 20_000
_MAX_LISTED = 2000
# An agent's program that shortened an output says so, each in words of its own.
_CUT_NOTICE = re.compile(r"(?im)^\W.{0,80}\b(?:truncated|omitted|clipped|elided)\b.{0,200}$")
_KEEPS_OUTPUT_AS_IT_IS = ("codex", "mini-swe-agent")
# An output that was stripped may have lost this many blank lines, and so look like the end of the file.
_BLANK_LINES_LOST = 4
# A `cd` to `-`, `~` or a pattern does not spell out where it leads.
_VAGUE_DIRECTORY = re.compile(r"^[-~]|[*?\[{]")
# In `nl -ba a.py | grep -n x`, a line gets a second number in front of its own.
_NUMBER_OF_GREP = re.compile(r"(?m)^\d+[:-]")
_SHORT_STATUS_OPTION = re.compile("-b*s[sb]*|--short")
# This leaves out the columns that ls prints on a terminal, and hidden files, which a user's git settings often ignore.
_PLAIN_NAME = re.compile(r"(\./)?[\w@+][\w@+./-]*")
# As in `-rw-r--r-- 1 dev dev 120 Jan  6 09:00 a.py`.
_LONG_LISTING_ROW = re.compile(r"[-d]\S{9,10} +\d+ +\S+ +\S+ +\S+ +\w{3} +\d+ +[\d:]{4,5} (.+)")


class CommandEvidence:
    """Reads every action of a run in turn, since it has to follow the shell's directory."""

    def __init__(self, run: RunState) -> None:
        self._run = run
        self._directory: str | None = ""
        """None once the shell has gone somewhere that its commands do not spell out."""
        self._staged: set[str] = set()
        """Files that the index is known to hold as the working tree has them."""

    def claims(self, action: Action) -> list[Claim]:
        """Return what the action shows. The run's `count` must not yet include this action."""
        views = self._views(action)
        if views is None or any(view.may_write for view in views):
            self._staged.clear()
        has_clean_output = action.output is not None and action.job is None and action.exit_code == 0
        if not views or not has_clean_output:
            return []
        writing = [at for at, view in enumerate(views) if view.may_write]
        if not writing:
            return self._shown(action, views, views, self._run.count)
        # What is printed between two writes shows a state that the replay never stops in.
        before = self._shown(action, views, views[: writing[0]], self._run.count)
        after = self._shown(action, views, views[writing[-1] + 1 :], self._run.count + 1)
        return before + [replace(claim, is_result=True) for claim in after]

    def _views(self, action: Action) -> list[View] | None:
        """Return None unless the action is a list of plain pipelines."""
        if action.kind != "command":
            return None
        directory = action.cwd
        if directory is None:
            directory = self._directory
        pipelines = None
        if len(action.text) <= _MAX_COMMAND_CHARS and _WORTH_PARSING.search(action.text):
            pipelines = plain_pipelines(action.text)
        views = []
        for pipeline in pipelines or ():
            if pipeline[0].argv[0] in ("cd", "pushd", "popd"):
                directory = _after_move(pipeline[0].argv, directory)
            elif directory is None:
                views.append(View("other"))
            else:
                views.append(view_of(pipeline, directory))
        is_move_certain = pipelines is not None and action.exit_code == 0 and self._run.shell is not None
        if _MOVES.search(action.text) and not is_move_certain:
            directory = None
        if self._keeps_directory(action):
            self._directory = directory
        if not pipelines:
            return None
        return views

    def _keeps_directory(self, action: Action) -> bool:
        """Say whether the next command starts where this one ended."""
        if self._run.shell == "fresh" or action.aside:
            return False
        return action.cwd is None or self._run.shell == "directory"

    def _shown(self, action: Action, all_views: list[View], views: list[View], after: int) -> list[Claim]:
        """Return the claims of `views`, which are those that show the files as they are after this many actions."""
        output = action.output or ""
        if action.tty or self._run.shell == "commands":
            output = output.replace("\r\n", "\n")
        printing = [view for view in all_views if view.kind != "quiet"]
        is_verbatim = self._run.agent in _KEEPS_OUTPUT_AS_IT_IS and not action.tty
        claims: list[Claim] = []
        for view in views:
            if view.kind == "status" and _is_status_plain(printing):
                claims += self._status_claims(after, view, output)
            elif view.kind == "log" and _is_log_plain(view, printing):
                claims += git_output.log_claims(after, view.directory, _up_to_cut(output))
            elif printing == [view] and view.kind == "file" and _may_have_failed(action.text, output):
                claims += _doubtful_file_claims(after, view, action.text, output, only_reads=views == all_views)
            elif printing == [view]:
                claims += _sole_view_claims(after, view, output, is_verbatim=is_verbatim)
        diffs = [view for view in all_views if view.kind == "diff"]
        diff_claims = []
        if diffs and all(view in views for view in diffs) and not _prints_files(all_views):
            diff_claims = self._diff_claims(after, diffs, output)
        claims += diff_claims
        if views == all_views and not diff_claims:
            claims += _printed_claims(after, views)
        return claims

    def _status_claims(self, after: int, view: View, output: str) -> Iterator[Claim]:
        text = git_output.without_diffs(output)
        shown = _up_to_cut(text)
        from_root = any(option.startswith("--porcelain") for option in view.options)
        entries = _status_entries(shown, view, from_root=from_root)
        if entries is None:
            return
        self._staged = {each.path for each in entries if each.code[1] == " "}
        is_whole = not view.paths and view.has_every_line and shown == text
        yield from git_output.status_claims(after, view.directory, entries, from_root=from_root, is_whole=is_whole)

    def _diff_claims(self, after: int, diffs: list[View], output: str) -> list[Claim]:
        if len({view.directory for view in diffs}) > 1 or any(view.is_of_history for view in diffs):
            return []
        is_against_head = all(view.is_against_head for view in diffs)
        claims = git_output.diff_claims(after, diffs[0].directory, output, is_against_head=is_against_head)
        if any(view.is_of_index for view in diffs):
            return [claim for claim in claims if claim.path in self._staged]
        return claims


def _after_move(argv: list[str], directory: str | None) -> str | None:
    """Return None if the command does not spell out the new directory."""
    if argv[0] != "cd" or len(argv) != 2 or _VAGUE_DIRECTORY.search(argv[1]):
        return None
    if directory is None and not argv[1].startswith("/"):
        return None
    return posixpath.normpath(posixpath.join(directory or "", argv[1]))


def _up_to_cut(output: str) -> str:
    """Return the whole lines before the place where a long output was shortened."""
    head = output.partition(GAP)[0]
    if notice := _CUT_NOTICE.search(head):
        head = head[: notice.start()].removesuffix("\n")
    if head == output:
        return output
    return head.rpartition("\n")[0]


def _prints_files(views: list[View]) -> bool:
    return any(view.kind in ("file", "files", "other") for view in views)


def _is_status_plain(printing: list[View]) -> bool:
    """Say whether the lines of a status can be told from all else that the command prints."""
    kinds = [view.kind for view in printing]
    if kinds.count("status") > 1 or "diff" in kinds[: kinds.index("status")]:
        return False
    return not _prints_files(printing)


def _status_entries(output: str, view: View, *, from_root: bool) -> list[git_output.Entry] | None:
    if from_root or any(map(_SHORT_STATUS_OPTION.fullmatch, view.options)):
        return git_output.short_status(output)
    return git_output.long_status(output)


def _is_log_plain(log: View, printing: list[View]) -> bool:
    """Say whether the log begins at the newest commit, and no other line of the output can look like one of its."""
    others = [view for view in printing if view is not log]
    return log.first_line == 1 and all(view.kind in ("status", "summary", "echo") for view in others)


def _without_complaints(command: str, output: str) -> list[str]:
    """Return the lines of the output, less those at its ends in which a program of the command reports an error."""
    speakers = _SHELLS_AND_GIT | set(map(program_of, calls_in(command)))

    def is_complaint(line: str) -> bool:
        match = _COMPLAINT.match(line)
        return match is not None and match["program"] in speakers

    lines = output.splitlines()
    while lines and is_complaint(lines[0]):
        del lines[0]
    while lines and is_complaint(lines[-1]):
        del lines[-1]
    return lines


def _may_have_failed(command: str, output: str) -> bool:
    """Say whether a step may have failed unseen, so that the output is not the file which the command prints."""
    if not _MAY_HIDE_FAILURE.search(command.strip()):
        return False
    # With `2>/dev/null`, a missing file looks like an empty one.
    if not output.strip():
        return True
    return _without_complaints(command, output) != output.splitlines()


def _doubtful_file_claims(after: int, view: View, command: str, output: str, *, only_reads: bool) -> Iterator[Claim]:
    """Yield claims that check the file and can never restore it."""
    (path,) = view.paths
    shown = "\n".join(_without_complaints(command, _up_to_cut(output)))
    if not shown.strip():
        if only_reads:
            yield Claim(after, "printed", path, source="cat")
    elif view.is_numbered:
        yield from numbered_claims(after, path, shown, "cat")
    else:
        yield lines_claim(after, path, None, shown.split("\n"), "cat")


def _sole_view_claims(after: int, view: View, output: str, *, is_verbatim: bool) -> Iterator[Claim]:
    """Yield the claims of a view that printed all of the output."""
    if view.kind == "file":
        yield from _file_claims(after, view, output, is_verbatim=is_verbatim)
    elif view.is_numbered:
        picked = _NUMBER_OF_GREP.sub("", _up_to_cut(output))
        yield from numbered_claims(after, view.paths[0], picked, "grep")[:MAX_CLAIMS_PER_OUTPUT]
    elif view.kind == "search":
        only_file = next(iter(view.paths), None)
        yield from search_claims(after, view.directory, _up_to_cut(output), "grep", only_file)
    elif view.kind == "listing":
        yield from _listing_claims(after, view, output)


def _file_claims(after: int, view: View, output: str, *, is_verbatim: bool) -> Iterator[Claim]:
    (path,) = view.paths
    shown = _up_to_cut(output)
    if view.is_numbered:
        yield from numbered_claims(after, path, shown, "cat")
        return
    lines = shown.removesuffix("\n").split("\n")
    margin = 0
    first_line = view.first_line
    if not is_verbatim:
        margin = _BLANK_LINES_LOST
        # Blank lines that were stripped from the beginning would shift the numbers.
        first_line = None
    reaches_end = view.most_lines is None or len(lines) + margin < view.most_lines
    if shown == output and reaches_end and view.first_line in (1, None):
        yield Claim(after, "content", path, output, "cat", trimmed=not is_verbatim, verbatim=is_verbatim)
    elif shown.strip():
        yield lines_claim(after, path, first_line, lines, "cat")


def _listing_claims(after: int, view: View, output: str) -> Iterator[Claim]:
    names = _up_to_cut(output).split("\n")
    if "-l" in view.options:
        names = [row[1] for row in map(_LONG_LISTING_ROW.fullmatch, names) if row]
    names = [name for name in names if _PLAIN_NAME.fullmatch(name)]
    (folder,) = view.paths
    # Given a file, ls prints that file's name again.
    is_a_file = len(names) == 1 and f"/{folder}".endswith(f"/{names[0]}")
    if not names or is_a_file:
        return
    source = LISTING_OF_INDEX if view.is_of_index else "ls"
    yield Claim(after, "listing", folder, "\n".join(names[:_MAX_LISTED]), source)


def _printed_claims(after: int, views: list[View]) -> Iterator[Claim]:
    """Name the files in an output that cannot be taken apart, so that a difference in it can be traced to them."""
    if [view.kind for view in views] == ["file"]:
        return
    shown = [view for view in views if view.kind != "echo"]
    shows: Shows = "quoted"
    if all(map(_shows_working_tree, shown)):
        shows = "printed"
    for view in shown:
        if view.kind in ("file", "files"):
            yield from (Claim(after, shows, path, source="cat") for path in view.paths)
        elif shows == "printed":
            yield Claim(after, "printed", view.directory, source="cat")


def _shows_working_tree(view: View) -> bool:
    return view.kind in ("file", "files", "diff", "summary") and not view.is_of_index and not view.is_of_history
