"""Comparing what an action printed in the log with what it printed in a replay."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher
from typing import NamedTuple

from pydantic import BaseModel

from replay.masks import Masks
from sandboxes.screen import COLUMNS

SHELL_PROMPT = r"(?:(?<![\w.-])[\w.-]+@[\w.-]+[: ].*?|bash-[\d.]+|sh-[\d.]+|^)[#$]"
PROCESS_ROW = re.compile(
    r"^\s*(?:\S+ +(?P<pid>\d+) +(?:[\d.]+ +[\d.]+ +\d+ +\d+ +\S+ +\S+ +\S+ +\d+:\d\d|\d+ +\d+ +\S+ +\S+ +[\d:]{8})"
    r"|(?P<short_pid>\d+) +(?:\?|pts/\d+) +(?:\S+ +\d+:\d\d|[\d:]{8})) +(?:[|\\_ ]+ )?(?P<command>.*)"
)
# The processes of whichever harness ran the agent, its shells, and the commands of the listing itself.
_HARNESS_PROCESS = re.compile(
    r"tmux|asciinema|^replay-control|sleep infinity|^sleep$|terminus_2\.pane|<defunct>|^(\S*/)?(ps|grep|cat|head)\b"
    r"|^(\S*/)?-?(ba)?sh( -c (/bin/)?bash| --login| --noediting -i)?$"
)
_HARNESS_FILES = re.compile(r"(?<!\S)(?:/tmp/)?(tmux-\d+|get-asciinema-timestamp\.sh)(?!\S)")
# Lines that a harness adds, or whose place on the screen depends on timing.
_NOISE = re.compile(
    r"asciinema: .*|exit|logout|\[\d+\][+-]? +(Done|Exit \d+|Terminated|Killed)\b.*"
    r"|(declare -x )?(TMUX\w*|TERM\w*|ASCIINEMA\w*|SHLVL|LS_COLORS|LC_CTYPE|_)=.*|sudo: unable to resolve host .*"
)
# What top, uptime, free and df say of the machine.
_MACHINE_LOAD = re.compile(
    r".* load average: .*|Tasks: \d+ total, .*|(%Cpu\S*|[KMG]iB (Mem|Swap) ?:|Mem:|Swap:) [\d.].*"
    r"|\d+ \S+ \S+ -?\d+( \S+){3} [DIRSTZ] [\d.]+ [\d.]+ \d+:\d\d\.\d\d .*|\S+( [\d.]+[KMGT]?){3} \d+% /\S*"
)
_GAP = re.compile(r"\[\.\.\. .*omitted \.\.\.\]")
_BASE64 = re.compile(r"[\w+/-]{16,}={0,2}")
_TOKEN = re.compile(r"\d+(?:\.\d+)?(?!\w)|\w+|\S")


class Line(NamedTuple):
    key: str
    """What is compared."""
    text: str
    """What is shown."""
    action: int = 0


class Comparison(BaseModel):
    """One observation of the log beside the same stretch of a replay."""

    action: int
    expected: list[Line]
    actual: list[Line]
    open_start: bool = False
    """The log lacks the beginning of this output."""
    open_end: bool = False
    """The log's command was still running, so the replay may have got further."""
    unordered: bool = False
    """Background jobs wrote to the same screen."""


class Hunk(NamedTuple):
    expected: range
    actual: range


def comparable(texts: Sequence[str], masks: Masks, owners: Sequence[int]) -> list[Line]:
    """Lines without blanks and noise."""
    lines = []
    for text, key, owner in zip(texts, masks.lines(list(texts)), owners, strict=False):
        if row := PROCESS_ROW.match(text):
            key = "" if _HARNESS_PROCESS.search(row["command"]) else f"<process> {row['command'][:60].strip()}"
        elif _HARNESS_FILES.search(key):
            key = "" if "<time>" in key else " ".join(_HARNESS_FILES.sub("", key).split())
        if key and not (_NOISE.fullmatch(key) or _MACHINE_LOAD.fullmatch(key)):
            lines.append(Line(key, text, owner))
    return lines


def without_echo(lines: Sequence[Line], typed: Collection[str], *, whole: bool) -> list[Line]:
    """A terminal echoes what is typed ahead, and the shell shows it again behind its prompt when it reads it.

    If `lines` are the `whole` stretch, a typed line that comes after its last such showing is output, and stays.
    """
    texts = [" ".join(line.text.split()) for line in lines]
    prompts = [(at, prompt) for at, text in enumerate(texts) for prompt in re.finditer("[#$>] ", text[:COLUMNS])]
    read_at = {texts[at][prompt.end() :]: at for at, prompt in prompts}
    return [
        line
        for at, (line, text) in enumerate(zip(lines, texts, strict=True))
        if text not in typed or (whole and at > read_at.get(text, len(lines)))
    ]


def is_cut(lines: Sequence[Line]) -> bool:
    return any(_GAP.fullmatch(line.key) for line in lines)


def unwrap(rows: Sequence[str]) -> list[str]:
    """Join each full row with the next. Blanks keep the places of joined rows, so that numbers stay valid."""
    lines = list(rows)
    for at in range(len(rows) - 2, -1, -1):
        if len(rows[at]) >= COLUMNS and not PROCESS_ROW.match(rows[at]) and not _GAP.fullmatch(rows[at + 1]):
            lines[at], lines[at + 1] = rows[at] + lines[at + 1], ""
    return lines


def _keys(lines: Sequence[Line]) -> list[str]:
    return [line.key for line in lines]


def _diff(left: list[str], right: list[str]) -> Iterator[Hunk]:
    if left != right:
        for kind, a, b, c, d in SequenceMatcher(None, left, right, autojunk=len(right) > 1000).get_opcodes():
            if kind != "equal":
                yield Hunk(range(a, b), range(c, d))


def _moved(hunk: Hunk, expected_by: int, actual_by: int) -> Hunk:
    (a, b), (c, d) = [(each.start, each.stop) for each in hunk]
    return Hunk(range(a + expected_by, b + expected_by), range(c + actual_by, d + actual_by))


def _part_hunks(expected: list[str], actual: list[str], open_start: bool, open_end: bool) -> list[Hunk]:
    if open_start and not open_end:
        # Only the ends must meet. Aligning from there keeps a repeated block from matching its earlier copy.
        skipped = max(0, len(actual) - len(expected))
        if actual[skipped:] == expected:
            return []
    hunks = list(_diff(expected, actual))
    if open_start and hunks and hunks[0].expected.start == hunks[0].actual.start == 0:
        first, ours = hunks[0]
        ours = ours[max(0, len(ours) - len(first)) :]
        # The log's first line may be the end of a line.
        if first and len(ours) == len(first) and actual[ours[0]].endswith(expected[0]):
            first, ours = first[1:], ours[1:]
        hunks[0] = Hunk(first, ours)
    if open_end and hunks and hunks[-1].expected.stop == len(expected) and hunks[-1].actual.stop == len(actual):
        last, ours = hunks[-1][0], hunks[-1][1][: len(hunks[-1][0])]
        if last and len(ours) == len(last) and _same_line_later(expected[last[-1]], actual[ours[-1]]):
            last, ours = last[:-1], ours[:-1]
        hunks[-1] = Hunk(last, ours)
    return [hunk for hunk in hunks if hunk.expected or hunk.actual]


def _same_line_later(earlier: str, later: str) -> bool:
    """A line that was still being written, or a progress display."""
    return later.startswith(earlier) or "%" in earlier


def hunks(comparison: Comparison) -> list[Hunk]:
    """Where the two sides differ. What either side left out of a long output is not compared."""
    expected, actual = _keys(comparison.expected), _keys(comparison.actual)
    if comparison.unordered and _tokens(expected) == _tokens(actual):
        return []
    start, end = comparison.open_start, comparison.open_end
    gap = next((at for at, key in enumerate(expected) if _GAP.fullmatch(key)), None)
    if gap is None:
        return _part_hunks(expected, actual, start, end)
    # The cut goes through the lines on both sides of the gap.
    head, tail = expected[: max(0, gap - 1)], expected[gap + 2 :]
    from_end = 0 if end else max(0, len(actual) - 2 * len(tail) - 1)
    found = [_moved(hunk, gap + 2, from_end) for hunk in _part_hunks(tail, actual[from_end:], True, end)]
    # An open start with a gap is output that overran the scrollback, whose head is any line at all.
    return found if start else _part_hunks(head, actual[: 2 * len(head)], False, True) + found


def is_behind(comparison: Comparison) -> bool:
    """The replay agrees so far, but has not yet printed all that the log shows."""
    found = hunks(comparison)
    return len(found) == 1 and not found[0].actual and found[0].expected.stop == len(comparison.expected)


def _tokens(keys: Sequence[str]) -> Counter[str]:
    return Counter(token for key in keys for token in _TOKEN.findall(key))


def _fits(line: str, first: str, second: str) -> bool:
    """Whether `line` differs from two replays only where they differ from each other, or in order alone."""
    if first != second and _tokens([line]) == _tokens([first]) == _tokens([second]):
        return True
    words = [text.split() for text in (line, first, second)]
    return len(set(map(len, words))) == 1 and all(_word_fits(*each) for each in zip(*words, strict=True))


def _word_fits(word: str, first: str, second: str) -> bool:
    ours, one, two = (_TOKEN.findall(text) for text in (word, first, second))
    if len(ours) == len(one) == len(two) and not _BASE64.fullmatch(word):
        return all(x == a or a != b for x, a, b in zip(ours, one, two, strict=True))
    # Random text with punctuation in it, such as base64, keeps only what stands before and after it.
    random = one != two and _shares_start(ours, one, two) and _shares_start(ours[::-1], one[::-1], two[::-1])
    return random or ours == one


def _shares_start(ours: list[str], one: list[str], two: list[str]) -> bool:
    shared = next((at for at, (a, b) in enumerate(zip(one, two, strict=False)) if a != b), min(len(one), len(two)))
    return ours[:shared] == one[:shared]


def stable_hunks(first: Comparison, second: Comparison) -> list[Hunk]:
    """The hunks of `first` that are left once a second replay has shown what changes by itself."""
    expected, one, two = _keys(first.expected), _keys(first.actual), _keys(second.actual)
    if one != two and _tokens(one) == _tokens(two) == _tokens(expected):
        return []
    between = list(_diff(one, two))
    twins = {i: two[j] for a, b in between if len(a) == len(b) for i, j in zip(a, b, strict=True)}
    # Where even the number of lines varies, any lines of the same shape will do.
    loose = {
        _shape(key) for a, b in between if len(a) != len(b) for key in one[a.start : a.stop] + two[b.start : b.stop]
    }

    def volatile(theirs: int, ours: int) -> bool:
        return ours in twins and _fits(expected[theirs], one[ours], twins[ours])

    left = []
    for theirs, ours in hunks(first):
        while theirs and ours and volatile(theirs[0], ours[0]):
            theirs, ours = theirs[1:], ours[1:]
        while theirs and ours and volatile(theirs[-1], ours[-1]):
            theirs, ours = theirs[:-1], ours[:-1]
        if {_shape(key) for key in [*(expected[i] for i in theirs), *(one[i] for i in ours)]} - loose:
            left.append(Hunk(theirs, ours))
    return left


def _shape(key: str) -> str:
    return re.sub(r"\w+", lambda word: word[0] if word[0].isalpha() else "0", key)


def owner(comparison: Comparison, hunk: Hunk) -> int:
    """The action that printed the differing lines, or that should have."""
    lines = comparison.actual
    if not lines:
        return comparison.action
    at = hunk.actual.start
    # Where the replay lacks lines, what stands in their place is the next prompt, which is the next action's.
    if at and (not hunk.actual or re.search(rf"{SHELL_PROMPT}( |$)", lines[at].text[:COLUMNS])) and hunk.expected:
        at -= len(hunk.expected) > len(hunk.actual)
    return lines[min(at, len(lines) - 1)].action
