"""Prints blame: a chart of tests against actions, and the diff of each guilty action."""

from collections.abc import Sequence
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from replay.blame.chart import Row, best_in_words, broken_in_words, caveats, chart
from replay.blame.results import FAILS, PASSES, UNKNOWN, VARIES, Blamed, State
from replay.cli.console import inert, say, say_styled, width
from replay.core.escapes import visible
from replay.runs.blames import Blame, GuiltyAction

_ROWS = 20
_GUILTY_ACTIONS = 3
_DIFF_LINES = 24
_HEADING_CHARS = 160
_NAME_CHARS = 60
_FEWEST_NAME_CHARS = 20
_GAP = "  "
_MARKS = {PASSES: ("✓", "green"), FAILS: ("✗", "red"), VARIES: ("~", "yellow"), UNKNOWN: ("?", "dim")}
_DIFF_STYLES = {"+": "green", "-": "red"}

Column = tuple[str, int]
"""A heading, and the place of the first state that the column stands for."""


def show_blame(result: Blame) -> None:
    line = f"{result.failure} on {result.task}: {counted(result.actions, 'action')}"
    if result.cached:
        line += " (stored; --fresh grades again)"
    say(line)
    if result.exclusion:
        say(f"Not graded: {result.exclusion}. --force grades anyway.", "yellow")
        return
    if result.error:
        say(f"The blame is unknown. {result.error}", "yellow")
        return

    say(f"It took {_effort(result)}.\n")
    show_chart(result)
    for caveat in caveats(result):
        say(caveat, "yellow")
    for guilty in result.guilty[:_GUILTY_ACTIONS]:
        say()
        _show_guilty(guilty)
    if len(result.guilty) > _GUILTY_ACTIONS:
        say(f"\n`replay report` has {counted(len(result.guilty) - _GUILTY_ACTIONS, 'more guilty action')}.")
    if any(history.broken_between for history in result.histories.values()):
        say("\nSome breaks lie beside a state with no outcome, so no single action is blamed for them.")
    elif not result.guilty:
        say("\nNo action is to blame for a test that fails at the end.")
    say(f"\n{best_in_words(result)}", "bold")
    if result.best_state != result.actions:
        say(f"Look at it:    replay shell {result.failure} --at {result.best_state}")
        say(f"Start from it: replay recover {result.failure} --rollback best --model M")


def _effort(blamed: Blamed) -> str:
    counts = {"replay": blamed.replays, "grading": blamed.gradings, "recheck": blamed.regradings}
    return ", ".join(counted(count, noun) for noun, count in counts.items() if count)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def show_chart(blamed: Blamed, max_rows: int = _ROWS, *, counts_the_rest: bool = True) -> None:
    """Print a row for each test, and a column for each stretch of actions over which none of them changes."""
    drawn = chart(blamed, max_rows)
    columns = _columns(blamed.states, drawn.rows)
    free_chars = width() - max(len(row.verdict) for row in drawn.rows) - len(_GAP)
    hidden = 0
    # The end of a run says most about its failure, so the earliest columns go if there is no room.
    while len(columns) > 1 and _chars_of(columns) + _FEWEST_NAME_CHARS > free_chars:
        columns = columns[1:]
        hidden += 1
    max_name_chars = max(_FEWEST_NAME_CHARS, min(_NAME_CHARS, free_chars - _chars_of(columns)))
    names = [_end_of(visible(row.label), max_name_chars) for row in drawn.rows]
    corner = "after action"
    name_chars = max(map(cell_len, [corner, *names]))

    say(_GAP.join([corner.rjust(name_chars), *(heading for heading, _ in columns)]), "dim")
    for name, row in zip(names, drawn.rows, strict=True):
        cells = [inert(set_cell_size(name, name_chars))]
        for heading, at in columns:
            mark, style = _MARKS[row.history.outcomes[at]]
            cells.append(inert(mark.center(len(heading)), style))
        cells.append(inert(row.verdict, "bold red" if row.history.is_broken else "dim"))
        say_styled(Text(_GAP).join(cells))
    if drawn.left_out and counts_the_rest:
        say(drawn.left_out, "dim")
    if hidden:
        say(f"{counted(hidden, 'earlier column')} did not fit. `replay report` has all.", "dim")


def _columns(states: Sequence[State], rows: Sequence[Row]) -> list[Column]:
    columns = []
    for _, group in groupby(range(len(states)), key=lambda at: [row.history.outcomes[at] for row in rows]):
        places = list(group)
        first, last = states[places[0]], states[places[-1]]
        heading = str(first.action)
        if first.is_outside:
            heading += "+"
        if last.last_action > first.action:
            heading += f"-{last.last_action}"
        columns.append((heading, places[0]))
    return columns


def _chars_of(columns: Sequence[Column]) -> int:
    return sum(len(heading) + len(_GAP) for heading, _ in columns)


def _end_of(name: str, max_chars: int) -> str:
    """Tests of one file or class differ at the end of their names."""
    if len(name) <= max_chars:
        return name
    return f"…{name[1 - max_chars :]}"


def _show_guilty(guilty: GuiltyAction) -> None:
    heading = f"Action {guilty.action} broke {broken_in_words(guilty.tests)}: "
    say(one_line(heading + guilty.text, _HEADING_CHARS), "bold")
    lines = []
    for file in guilty.files:
        lines.append(f"{file.change} {file.path} {file.detail}".rstrip())
        lines += file.lines.splitlines()
    for line in lines[:_DIFF_LINES]:
        say(f"  {line}", _DIFF_STYLES.get(line[:1], "dim"))
    if len(lines) > _DIFF_LINES:
        say(f"  `replay report` has {counted(len(lines) - _DIFF_LINES, 'more line')}.", "dim")


def one_line(text: str, max_chars: int) -> str:
    """Return the text's beginning, so that it fits on a line."""
    joined = " ".join(text.split())
    if len(joined) <= max_chars:
        return joined
    return f"{joined[: max_chars - 1]}…"
