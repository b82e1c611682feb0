"""A plain list of shell commands, as text or as a JSON list. One command may take several lines."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from replay.importers.builder import Builder, Imported
from replay.importers.calls import Call, Result
from replay.importers.source import Source
from replay.importers.tools import NO_MAPPING

_MAX_COMMAND_LINES = 2000
_SAMPLE_LINES = 200
_HISTORY_PREFIX = re.compile(r"\A(\$ |: \d{10}:\d+;)")
_OPENS_HEREDOC = re.compile(r"""(?<!<)<<(-?) *(['"]?)\\?([A-Za-z_][\w.-]*)\2""")
_PROGRAMS = (
    "alias|apt|apt-get|awk|bash|cargo|cat|cd|chmod|chown|cp|curl|cut|dd|diff|docker|echo|env|exit|export|false|find"
    "|git|go|grep|gzip|head|jq|kill|ln|ls|make|mkdir|mv|node|nohup|npm|npx|pip3?|printf|ps|pwd|pytest|python3?|rm"
    "|rmdir|rsync|sed|seq|set|sh|sleep|sort|source|sqlite3|sudo|tail|tar|tee|touch|tr|true|truncate|umask|unset|uv"
    "|wc|wget|yarn"
)
_SYNTAX = r"\.{1,2}/|/(usr|bin|opt)/|\w+=\S|(for|if|while) .*; *(do|then)\b|\w+\(\) *\{"
_LOOKS_LIKE_SHELL = re.compile(rf"\s*(({_PROGRAMS})(\s|;|$)|{_SYNTAX})")


def _is_whole(text: str) -> bool:
    import tree_sitter
    import tree_sitter_bash

    if not re.search(r"""["'`({\\<|&]|\b(do|then|for|while|until|if|case|select|function)\b""", text):
        return True
    parser = tree_sitter.Parser(tree_sitter.Language(tree_sitter_bash.language()))
    return not parser.parse(f"{text}\n".encode()).root_node.has_error


def _command_at(lines: list[str], start: int) -> int:
    """How many lines it takes. One that never becomes whole is a mistake, and stands alone."""
    code, at = "", start
    while at < min(len(lines), start + _MAX_COMMAND_LINES):
        line, at = lines[at], at + 1
        # Here-documents are passed over, as their text is no shell code.
        for strips_tabs, _, end in _OPENS_HEREDOC.findall(line):
            ends = (n for n in range(at, len(lines)) if (lines[n].lstrip("\t") if strips_tabs else lines[n]) == end)
            at = next(ends, at - 1) + 1
        code += _OPENS_HEREDOC.sub("</dev/null", line)
        if _is_whole(code):
            return at - start
        code += "\n"
    return 1


def split(lines: list[str]) -> Iterator[str]:
    at = 0
    while at < len(lines):
        if not lines[at].strip() or lines[at].lstrip().startswith("#"):
            at += 1
            continue
        lines[at] = _HISTORY_PREFIX.sub("", lines[at])
        count = _command_at(lines, at)
        yield "\n".join(lines[at : at + count])
        at += count


def is_script(source: Source) -> bool:
    """By its name or its first line."""
    is_named = source.path.name.removesuffix(".gz").endswith((".sh", ".bash", "history"))
    return is_named or bool(re.match(r"#!.*sh\b", next(source.lines(), "")))


def recognises(source: Source) -> bool:
    opening = next(source.blocks(), "").split("\n")[:_SAMPLE_LINES]
    commands = list(islice(split(opening), _SAMPLE_LINES))
    return bool(commands) and 2 * sum(bool(_LOOKS_LIKE_SHELL.match(each)) for each in commands) >= len(commands)


def is_list(document: Any) -> bool:
    return isinstance(document, list) and bool(document) and all(isinstance(each, str) for each in document)


def read(commands: Iterable[str], source: Source) -> Iterator[Imported]:
    builder = Builder(source, NO_MAPPING, "commands", "unknown", "lasting")
    for command in filter(str.strip, commands):
        turn = builder.say("agent", "")
        builder.call(Call("bash", {"command": command}, result=Result("")))
        turn.actions[0].output = None
    yield builder.finish()
