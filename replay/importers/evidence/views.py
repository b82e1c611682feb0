"""Telling what a plain shell command shows of the files."""

import posixpath
import re
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal, NamedTuple

from replay.shellcode.parsing import Call

_PRINTS_NOTHING = {"cd", "cp", "mv", "rm", "mkdir", "touch", "chmod", "ln", "true", "sleep", "export"}
_ONLY_READS = {"ls", "pwd", "wc", "grep", "rg", "cat", "head", "tail", "nl", "which", "date", "echo", "printf", "sort"}
_GIT_ONLY_READS = {"log", "rev-parse", "status", "diff", "ls-files", "show", "branch", "remote"}
_STATUS_OPTIONS = re.compile(
    r"-[sb]+|--short|--branch|--porcelain(=v?1)?|-u(all|normal)?|--untracked-files(=(all|normal))?"
)
_DIFF_OPTIONS = re.compile(r"--(no-color|no-ext-diff|patch|binary|full-index|unified=\d+|cached|staged)|-p|-U\d+")
_DIFF_SUMMARIES = re.compile(r"--(stat|numstat|shortstat|name-only|name-status)")
# Each of these changes what a search prints for a line that it finds.
_ALTERS_FOUND_LINES = re.compile(
    r"-[a-zA-Z]*[obhcMzZ].*|--(only|replace|column|vimgrep|byte|trim|heading|no-filename|json|max-col|count|pre|null).*"
)
_ALTERS_FOUND_LINES_OF_RG = re.compile(r"-[a-zA-Z]*[rIp].*")
_NUMBERS_FOUND_LINES = re.compile(r"-[a-zA-Z]*n[a-zA-Z]*|--line-number")
_QUIET_GIT_OPTIONS = {"-q", "-qm", "-qam", "--quiet"}
_ACTIONS_OF_FIND = re.compile(r"-(delete|exec|ok|fprint|fls).*")
_GLOB = re.compile(r"[*?\[{]")
# These two match a command's words joined by zero bytes, as of `head -n 5 FILE` and of `sed -n 3,9p FILE`.
_FILES = r"(?P<files>(?:\0[^-\0][^\0]*)*)"
_HEAD_OR_TAIL = re.compile(r"(?P<program>head|tail)(?:\0(?:-n\0?|-|--lines=)(?P<count>\d{1,9}))?" + _FILES)
_SED_RANGE = re.compile(r"sed\0-n\0(?P<first>[1-9]\d{0,8})(?:,(?P<last>\d{1,9}|\$))?p" + _FILES)
# With any other option than these, or with a file to search, grep may print other text than whole lines of its input.
_GREP_OPTIONS = r"(?:\0-[inEFwv]+|\0-[inEFwv]*[ABCm]\0?\d+)*"
# As in `grep -i -A 5 PATTERN`, with zero bytes between the words.
_GREP_OF_WHOLE_LINES = re.compile(rf"grep{_GREP_OPTIONS}\0[^-\0][^\0]*{_GREP_OPTIONS}")
_LINES_OF_HEAD = 10
# As in `a.py`, `src/` or `.`.
_LOOKS_LIKE_PATH = re.compile(r"[^.]\.[a-zA-Z]\w*$|/$|^\.$")
# As in `a..b`, `HEAD:file` or `HEAD^!`.
_NAMES_BOTH_SIDES = re.compile(r"\.\.|:|\^[!-]")

# As in `git log --oneline -n 5`. Any other word may choose other commits than the latest.
_LATEST_COMMITS = re.compile(r"--oneline|--(no-)?decorate|--no-color|-n|-?n?\d+|--max-count=\d+")

Kind = Literal[
    "file", "files", "status", "diff", "summary", "log", "search", "listing", "echo", "reads", "quiet", "other"
]


@dataclass(frozen=True)
class View:
    """A description of what one pipeline of a command does."""

    kind: Kind
    """`file` prints one file, and `files` several or a filtered one. `summary` is a diff's `--stat` or the like.

    `log` lists the latest commits. `reads` changes no file, and `quiet` prints nothing. `other` may do anything.
    """
    directory: str = ""
    paths: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    first_line: int | None = 1
    """The first line that it prints. None if the lines are counted from the end."""
    most_lines: int | None = None
    is_numbered: bool = False
    """It prints whole lines of one file, each after its number."""
    is_of_history: bool = False
    """It prints diffs between commits, which cannot be told from those of the working tree."""

    @property
    def may_write(self) -> bool:
        return self.kind in ("quiet", "other")

    @property
    def has_every_line(self) -> bool:
        return self.first_line == 1 and self.most_lines is None

    @property
    def is_against_head(self) -> bool:
        """Whether the old side of this diff is sure to be the latest commit."""
        return "HEAD" in self.paths or (self.is_of_index and not self.paths)

    @property
    def is_of_index(self) -> bool:
        return "--cached" in self.options or "--staged" in self.options


class _LineRange(NamedTuple):
    first_line: int | None
    most_lines: int | None
    files: list[str]


def view_of(pipeline: list[Call], directory: str) -> View:
    view = _first_view(pipeline[0], directory)
    for call in pipeline[1:]:
        view = _piped_into(view, call)
    return view


def _piped_into(view: View, call: Call) -> View:
    if view.may_write or call.redirects:
        return View("other")
    cut = _line_range(call.argv)
    if cut and not cut.files:
        if view.has_every_line:
            return replace(view, first_line=cut.first_line, most_lines=cut.most_lines)
    elif call.argv[0] not in _ONLY_READS:
        return View("other")
    if view.kind in ("file", "files"):
        return replace(view, kind="files", is_numbered=view.is_numbered and _picks_whole_lines(call.argv))
    if call.argv == ["cat"]:
        return view
    if call.argv == ["sort"] and view.kind != "log":
        return view
    return View("reads")


def _picks_whole_lines(argv: list[str]) -> bool:
    if cut := _line_range(argv):
        return not cut.files
    return bool(_GREP_OF_WHOLE_LINES.fullmatch("\0".join(argv)))


def _first_view(call: Call, directory: str) -> View:
    program, *arguments = call.argv
    writes_file = any(target not in ("/dev/null", "1", "2") for _, target in call.redirects)
    if writes_file or call.stdin is not None:
        if program in ("echo", "printf", "cat") and len(call.redirects) == 1:
            return View("quiet")
        return View("other")
    if view := _file_view(call.argv, directory):
        return view
    if program == "git":
        return _git_view(arguments, directory)
    if program in ("grep", "rg"):
        return _search_view(program, arguments, directory)
    if program == "ls":
        return _listing_view(arguments, directory)
    if program in ("echo", "printf"):
        return View("echo")
    if _prints_nothing(program, arguments):
        return View("quiet")
    if program in _ONLY_READS:
        return View("reads")
    if program == "find" and not any(map(_ACTIONS_OF_FIND.fullmatch, arguments)):
        return View("reads")
    return View("other")


def _prints_nothing(program: str, arguments: list[str]) -> bool:
    is_verbose = any(re.match("-[a-zA-Z]*v", word) for word in arguments)
    if is_verbose:
        return False
    if program == "sed":
        return any(word.startswith("-i") for word in arguments)
    return program in _PRINTS_NOTHING


def _options_and_operands(arguments: list[str]) -> tuple[list[str], list[str]]:
    options = [word for word in arguments if word.startswith("-")]
    operands = [word for word in arguments if not word.startswith("-")]
    return options, operands


def _line_range(argv: list[str]) -> _LineRange | None:
    """Return None unless the command is a plain `head`, `tail` or `sed -n`."""
    words = "\0".join(argv)
    if match := _HEAD_OR_TAIL.fullmatch(words):
        count = int(match["count"] or _LINES_OF_HEAD)
        files = match["files"].split("\0")[1:]
        if match["program"] == "head":
            return _LineRange(1, count, files)
        return _LineRange(None, count, files)
    if match := _SED_RANGE.fullmatch(words):
        first = int(match["first"])
        files = match["files"].split("\0")[1:]
        if match["last"] == "$":
            return _LineRange(first, None, files)
        last = max(first, int(match["last"] or first))
        return _LineRange(first, last - first + 1, files)
    return None


def _file_view(argv: list[str], directory: str) -> View | None:
    """Return None unless the command prints files as they are, or with their lines numbered."""
    program, *arguments = argv
    options, files = _options_and_operands(arguments)
    if cut := _line_range(argv):
        view = View("file", directory, first_line=cut.first_line, most_lines=cut.most_lines)
        files = cut.files
    elif (program, options) in (("cat", ["-n"]), ("nl", ["-ba"])):
        view = View("file", directory, is_numbered=True)
    elif program == "cat" and options in ([], ["--"]):
        view = View("file", directory)
    else:
        return None
    if not files:
        return None
    if len(files) > 1 or _GLOB.search(files[0]):
        view = replace(view, kind="files", is_numbered=False)
    return replace(view, paths=tuple(_path_from(directory, file) for file in files))


def _path_from(directory: str, name: str) -> str:
    if name.startswith("~/"):
        return name
    return posixpath.join(directory, name)


def _git_view(arguments: list[str], directory: str) -> View:
    command, *rest = arguments or [""]
    if command in ("--no-pager", "-P"):
        return _git_view(rest, directory)
    if command == "-C" and rest:
        return _git_view(rest[1:], posixpath.join(directory, rest[0]))
    options, operands = _options_and_operands(list(takewhile(lambda word: word != "--", rest)))
    view = View("reads", directory, tuple(word for word in rest if word not in options), tuple(options))
    if command == "status" and all(map(_STATUS_OPTIONS.fullmatch, options)):
        return replace(view, kind="status")
    if command == "diff" and _is_against_working_tree(operands):
        if all(map(_DIFF_OPTIONS.fullmatch, options)):
            return replace(view, kind="diff")
        if all(map(_DIFF_SUMMARIES.fullmatch, options)) and operands in ([], ["HEAD"]):
            return replace(view, kind="summary")
    if command == "ls-files" and not rest:
        return View("listing", directory, (directory,), options=("--cached",))
    if command == "log" and "--oneline" in rest and all(map(_LATEST_COMMITS.fullmatch, rest)):
        return replace(view, kind="log")
    logs_patches = command == "log" and not {"-p", "--patch"}.isdisjoint(options)
    if command in ("show", "diff") or logs_patches:
        return replace(view, kind="diff", is_of_history=True)
    if command in _GIT_ONLY_READS:
        return view
    if command == "add" or _QUIET_GIT_OPTIONS.intersection(options):
        return View("quiet")
    return View("other")


def _is_against_working_tree(operands: list[str]) -> bool:
    """With two revisions, `git diff` compares those. A word that looks like a path is taken for one."""
    revisions = [word for word in operands if ".." in word or not _LOOKS_LIKE_PATH.search(word)]
    return len(revisions) <= 1 and not any(map(_NAMES_BOTH_SIDES.search, revisions))


def _search_view(program: str, arguments: list[str], directory: str) -> View:
    options, operands = _options_and_operands(arguments)
    if program == "rg":
        if "--files" in options and "--null" not in options:
            return View("listing", directory, (directory,))
        if any(map(_ALTERS_FOUND_LINES_OF_RG.fullmatch, options)):
            return View("reads")
    is_numbered = any(map(_NUMBERS_FOUND_LINES.fullmatch, options))
    if not is_numbered or any(map(_ALTERS_FOUND_LINES.fullmatch, options)):
        return View("reads")
    searched = operands[1:]
    if len(searched) == 1 and not _GLOB.search(searched[0]):
        return View("search", directory, tuple(searched))
    return View("search", directory)


def _listing_view(arguments: list[str], directory: str) -> View:
    options, operands = _options_and_operands(arguments)
    letters = "".join(option[1:] for option in options)
    # An operand with an extension is taken for a file, for which ls prints the name again.
    may_be_no_folder = re.search(r"[*?\[{~]|\.\w+$", "".join(operands))
    if set(letters) - set("1aAlh") or len(operands) > 1 or may_be_no_folder:
        return View("reads")
    return View("listing", directory, (posixpath.join(directory, *operands),), tuple(f"-{each}" for each in letters))
