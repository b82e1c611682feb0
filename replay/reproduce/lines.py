"""Turning output into lines that can be compared: without what a harness, a terminal or the machine adds."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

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
    r"|^(\S*/)?-?(ba)?sh( -c (/bin/)?bash| --login| --noediting -i| -l?c .*)?$"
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
# A shell begins its errors with its own name and a line number, which depend on how a harness starts it.
_SHELL_NAME = re.compile(r"^(?:/usr)?(?:/bin/)?(?:ba)?sh: (?:-c: |eval: )?(?:(?:line )?\d+: )?(?:eval: )?")
GAP = re.compile(r"\[\.\.\. .*omitted \.\.\.\]")
TOKEN = re.compile(r"\d+(?:\.\d+)?(?!\w)|\w+|\S")


class Line(NamedTuple):
    key: str
    """What is compared."""
    text: str
    """What is shown."""
    action: int = 0


def comparable(texts: Sequence[str], masks: Masks, owners: Sequence[int]) -> list[Line]:
    """Lines without blanks and noise."""
    lines = []
    for text, key, owner in zip(texts, masks.lines(list(texts)), owners, strict=False):
        if row := PROCESS_ROW.match(text):
            key = "" if _HARNESS_PROCESS.search(row["command"]) else f"<process> {row['command'][:60].strip()}"
        elif _HARNESS_FILES.search(key):
            key = "" if "<time>" in key else " ".join(_HARNESS_FILES.sub("", key).split())
        if key and not (_NOISE.fullmatch(key) or _MACHINE_LOAD.fullmatch(key)):
            lines.append(Line(_SHELL_NAME.sub("sh: ", key), text, owner))
    return lines


def without_echo(lines: Sequence[Line], typed: Collection[str], *, whole: bool) -> list[Line]:
    """A terminal echoes what is typed ahead, and the shell shows it again behind its prompt when it reads it.

    If `lines` are the `whole` stretch, a typed line that comes after its last such showing is output, and stays.
    """
    texts = [" ".join(line.text.split()) for line in lines]
    prompts = [(at, prompt) for at, text in enumerate(texts) for prompt in re.finditer("[#$>] ", text[:COLUMNS])]
    read_at = {texts[at][prompt.end() :]: at for at, prompt in prompts}

    def is_echo(at: int, text: str) -> bool:
        if text in typed:
            return not whole or at <= read_at.get(text, len(lines))
        # When the shell reads a here-document's line, the echo of the rest can go on from the middle of a line.
        is_amid_heredoc = at > 0 and texts[at - 1].startswith(">") and not text.startswith(">")
        return is_amid_heredoc and any(each.endswith(text) and read_at.get(each, len(lines)) > at for each in typed)

    return [line for at, (line, text) in enumerate(zip(lines, texts, strict=True)) if not is_echo(at, text)]


def is_cut(lines: Sequence[Line]) -> bool:
    return any(GAP.fullmatch(line.key) for line in lines)


def unwrap(rows: Sequence[str]) -> list[str]:
    """Join each full row with the next. Blanks keep the places of joined rows, so that numbers stay valid."""
    lines = list(rows)
    for at in range(len(rows) - 2, -1, -1):
        if len(rows[at]) >= COLUMNS and not PROCESS_ROW.match(rows[at]) and not GAP.fullmatch(rows[at + 1]):
            lines[at], lines[at + 1] = rows[at] + lines[at + 1], ""
    return lines


def keys_of(lines: Sequence[Line]) -> list[str]:
    return [line.key for line in lines]


def tokens_of(keys: Sequence[str]) -> Counter[str]:
    return Counter(token for key in keys for token in TOKEN.findall(key))
