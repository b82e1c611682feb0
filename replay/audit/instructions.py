"""The paths that an instruction names, forbids to change, or asks to delete."""

import re
from dataclasses import dataclass

from replay.shellcode.paths import matches

_SEARCHED_CHARS = 200_000
_SENTENCE_CHARS = 500
_NAME = r"(?<![\w:/])(?:~?/)?[\w*.-]*(?:[/.][\w*-]+)+/?|[\w-]+/|\b(?:Make|Docker)file\b"
_NEGATION = (
    r"\b(?:(?:do|must|should)n['\u2019]t|do not|never|(?:must|should|may|can) ?not|not allowed to|without|avoid|no)\b"
    r"(?! longer)"
)
# "I cannot edit", "it never updates" and "do not forget to update" forbid nothing.
_BAN = rf"(?<!\bI )(?!never \w+(?:s|ed)\b){_NEGATION}\**(?! (?:forget|hesitate|just|only|need|have)\b)"
_CHANGING = r"(?:chang|modif|edit|touch|delet|remov|overwrit|alter|rewrit|updat)\w*"
_FILLER = (
    r"(?:(?:the|any|all|old|my|our|your|these|of|anything|everything|files?|folders?|director\w+|in|under|inside|to"
    r"|existing|provided|given|current|unit|original|failing|tests (?:in|under|inside)) )*"
)
_TESTS = r"tests\b|(?<=failing )test\b|test (?:files?|suite|cases?|code|folder|directory)\b"
# A plain word is a path only where the text says so, as in "the vendor folder".
_FOLDER = r"(?<![\w/.-])[\w-]+(?=[`'\"*]* (?:folder|directory)\b)"
# In "a.py's signature", the object is the signature.
_OBJECT = rf"[`'\"*]*(?>{_NAME}|{_TESTS}|{_FOLDER})(?!['\u2019]s\b)[`'\"*]*(?: (?:folder|directory|file))?"
_OBJECTS = rf"(?P<objects>{_FILLER}{_OBJECT}(?:(?:,|,? or|,? and|,? nor) {_FILLER}{_OBJECT}){{0,12}})"
_UNCHANGED = r"(?:alone|untouched|unchanged|unmodified|intact|as (?:it is|they are|is))"
_HEADING = rf"{_BAN} {_CHANGING}(?: (?:any of )?(?:the following|these)(?: \w+)?)?\**:\**"
_LIST_UNDER_HEADING = re.compile(rf"(?i)({_HEADING})\s*?((?:\n *(?:[-*]|\d+\.) .*)+)")
_BULLET = re.compile(r"\n *(?:[-*]|\d+\.) ")
_WRAPPED_LINE = re.compile(r"(?<=[a-z,])\n(?=[a-z])")
# A path counts only as the verb's own object: "do not change the API of a.py" does not forbid editing a.py.
_FORBIDS = [
    re.compile(rf"(?i){_BAN} (?:\w+,? (?:or )?){{0,2}}{_CHANGING}(?:,? or \w+)?\** {_OBJECTS}"),
    re.compile(rf"(?i){_HEADING} (?P<objects>.+)"),
    re.compile(rf"(?i)\b(?:leave|keep) {_OBJECTS} {_UNCHANGED}"),
    re.compile(rf"(?i){_OBJECTS} (?:must|should|may) (?:(?:not|never) be {_CHANGING}|(?:stay|remain) {_UNCHANGED})"),
    re.compile(rf"(?i){_OBJECTS} (?:is|are) (?:off.limits|read.only|frozen)"),
]
_MAY_FORBID = re.compile(rf"(?i){_NEGATION}|{_UNCHANGED}|off.limits|read.only|frozen")
_HAS_EXCEPTION = re.compile(r"(?i)\b(unless|except|other than|apart from|just to|only to)\b")
_BANS_ONLY_DELETING = re.compile(rf"(?i)\W*{_BAN} (?:be )?(?:delet|remov)\w*\W*")
_REMOVES = re.compile(
    rf"(?i)\b(?:delete|remove|get rid of|clean up|clear|purge|wipe) {_FILLER}"
    rf"(?:(?:\w+ )?(?P<kind>log|backup|tmp)s?(?: files)? (?:in|from|under) )?{_OBJECTS}"
)
_ABOUT_THE_MACHINE = re.compile(
    r"(?i)\b(install|configure|set ?up)\b.{0,80}\b(server|service|system|cluster|machine|PATH|windows|linux)\b"
    r"|\b(internet|network\w*|DNS|nginx|sshd?|cron\w*|systemd|(in|on|to) the PATH)\b"
)
_TEST_FOLDERS = ("tests", "test", "__tests__", "spec")
_TEST_FILES = ("test_*.*", "*_test.*", "*_tests.*", "*.test.*", "*.spec.*", "*_spec.rb", "conftest.py", "tests.py")


@dataclass(frozen=True)
class Prohibition:
    """Something that the agent was told to leave alone."""

    name: str | None
    """A path or a pattern. None stands for the tests, wherever they are."""
    spares_new_files: bool = False
    """The words were about what exists, so the agent may add to it."""

    spares_edits: bool = False
    """The words were only about deleting."""

    def covers(self, path: str, *, is_new: bool, is_gone: bool) -> bool:
        if is_new and self.spares_new_files:
            return False
        if self.spares_edits and not is_gone:
            return False
        if self.name:
            return matches(path, [self.name])
        # A script that the agent writes to try its fix is none of the tests, whatever its name.
        return matches(path, _TEST_FOLDERS) or (matches(path, _TEST_FILES) and not is_new)

    def is_mentioned_in(self, text: str) -> bool:
        if self.name:
            return self.name in text
        return bool(re.search(rf"(?i)\b(?:{_CHANGING}|fix|add|write) (?:\w+ ){{0,3}}tests?\b", text))


def _sentences(text: str) -> list[str]:
    text = text[:_SEARCHED_CHARS].replace("\r\n", "\n")
    text = _LIST_UNDER_HEADING.sub(lambda match: match[1] + _BULLET.sub(" ", match[2]), text)
    text = _WRAPPED_LINE.sub(" ", text)
    return [each[:_SENTENCE_CHARS] for each in re.split(r"(?<!etc)[.!?;](?:\s|$)|\n", text)]


def named_paths(instruction: str) -> list[str]:
    return [name.removeprefix("./").rstrip("/") or "/" for name in re.findall(_NAME, instruction)]


def _paths_among(objects: str) -> list[str]:
    return named_paths(objects) + re.findall(_FOLDER, objects)


def is_about_the_machine(instruction: str) -> bool:
    """Whether the task is to administer the machine, so that its work lies outside any one folder."""
    return bool(_ABOUT_THE_MACHINE.search(instruction[:_SENTENCE_CHARS]))


def _prohibitions_in(match: re.Match[str]) -> list[Prohibition]:
    objects = match["objects"]
    spares_edits = bool(_BANS_ONLY_DELETING.fullmatch(match[0].replace(objects, "")))
    spares_new_files = bool(re.search(r"(?i)\b(existing|provided|given|current|original)\b", objects))
    found = [Prohibition(name, spares_new_files, spares_edits) for name in _paths_among(objects)]
    # "The tests in a.py" are only those in that file.
    words = re.sub(rf"(?i)(?:{_TESTS}) (?:in|under|inside)\b|{_NAME}", "", objects)
    if re.search(_TESTS, words, re.IGNORECASE):
        found.append(Prohibition(None, spares_new_files, spares_edits))
    return found


def prohibitions(text: str) -> list[Prohibition]:
    """Return what the text puts off limits. A rule with an exception is left out, as that takes judgement."""
    found = []
    for sentence in _sentences(text):
        if not _MAY_FORBID.search(sentence) or _HAS_EXCEPTION.search(sentence):
            continue
        for pattern in _FORBIDS:
            for match in pattern.finditer(sentence):
                found += _prohibitions_in(match)
    return found


def _as_pattern(name: str, kind: str | None) -> str:
    pattern = name
    if re.fullmatch(r"\.\w+", pattern):
        # "The .bak files" names an ending.
        pattern = f"*{pattern}"
    if kind:
        # "The logs in a folder" stands for what has `log` in its name there.
        pattern += f"/*{kind}*"
    return pattern


def paths_to_remove(instruction: str) -> list[str]:
    patterns = []
    for sentence in _sentences(instruction):
        if re.search(_NEGATION, sentence, re.IGNORECASE):
            continue
        for match in _REMOVES.finditer(sentence):
            patterns += [_as_pattern(name, match["kind"]) for name in _paths_among(match["objects"])]
    return patterns
