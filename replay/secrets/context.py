"""Finds the secrets that only their surroundings give away: `PASSWORD=…`, a header, a URL or a command's option."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from replay.secrets.shapes import Span

_IN_URL = re.compile(r"://(?:[^\s:/@'\"]{0,100}:(?P<password>[^\s/'\"]{4,200})|(?P<token>[\w-]{20,200}))@")
_VALUE = r"[^\s'\"`\\,;&|<>(){}\[\]\x1b]{6,500}+"
_COLOUR = r"(?:\x1b\[[\d;]{0,12}[mK]){0,4}"
_NAME_END = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?)"
# This finds the end of a name and its value, as in `DB_PASSWORD=x`, `"token": "x"` or `--password x`.
_ASSIGNED = re.compile(
    rf"""(?i)(?P<name>{_NAME_END}(?P<suffix>(?-i:_[A-Z0-9]{{1,12}}))?){_COLOUR}(?:\\?["'])?\]?"""
    rf"""(?:(?:: \w{{1,12}}(?= =))?[ \t]{{0,30}}[:=]=?>?[ \t]{{0,30}}|(?P<flag> )){_COLOUR}"""
    rf"""(?:\\?(?P<quote>["'])(?P<quoted>[^\n'"\\]{{6,500}}+)\\?(?P=quote)|(?P<bare>{_VALUE})(?![(\[]))"""
)
_SECRET_NAME = re.compile(
    r"(?i)(?:(?:api|access|secret|private|auth|signing|encryption|license|master|account|client|app|admin)[_.-]?key"
    r"|pass(?:word|wd|phrase)|[_-](?:pass|pwd)|secret|token|credentials?)$"
)
# Each pattern is listed under the word that it begins with, and says whether any value that it finds is a secret.
_GIVEN = {
    "bearer ": (rf"bearer +({_VALUE})", False),
    "authorization": (rf"authorization\W{{1,6}}(?:basic|token) +({_VALUE})", False),
    "cookie: ": (rf"cookie: [\w.-]+=({_VALUE})", False),
    '"auth"': (r'"auth": ?"([\w+/=]{16,})"', False),
    "curl ": (rf"curl [^\n]{{0,300}}?(?<= )(?:-u|--user) ?['\"]?[\w.@-]+:({_VALUE})", True),
    "mysql": (rf"mysql\w* [^\n|;&]{{0,200}}?(?<= )(?-i:-p)['\"]?({_VALUE})", True),
    "sshpass ": (rf"sshpass -p ?['\"]?({_VALUE})", True),
    "redis-cli ": (rf"redis-cli [^\n|;&]{{0,200}}?(?<= )-a ['\"]?({_VALUE})", True),
    "docker login": (rf"docker login [^\n|;&]{{0,200}}?(?<= )-p ['\"]?({_VALUE})", True),
    "identified by": (r"identified by '([^'\n]{6,200})'", True),
    "machine ": (rf"machine \S{{1,100}}\s+login \S{{1,100}}\s+password ({_VALUE})", True),
}
_GIVEN_PATTERNS = {word: (re.compile(pattern, re.IGNORECASE), certain) for word, (pattern, certain) in _GIVEN.items()}
# This is searched for in lower case, where it is several times faster than with IGNORECASE.
_KEYWORD = re.compile(rf"""{_NAME_END}(?=[\\"'\] \t:=_\x1b])|{"|".join(_GIVEN)}""")
# This finds variables, templates, dates, file names and values that are hidden already.
_NO_SECRET = re.compile(
    r"(?i)^\$[a-z_(]|^[%~*.<]|^\w+://|redacted|\{\w*[{}]|\$\{|your[_ -]|x{6}|\*{3}|\?\.|^\d{4}-\d\d-[\d:.TZ+-]+$"
    r"|\.(pem|key|json|txt|ya?ml|crt|py|env)$|^(?-i:[A-Z]+(_[A-Z0-9]+)+)$"
)
_IDENTIFIER = re.compile(
    r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+|[A-Za-z]+\d{0,2}(_[A-Za-z]*\d{0,2})+|[A-Za-z_]+[-+*/%]+\d{1,3}"
)
_STAND_INS = {"password", "secret", "changeme", "required", "optional", "example", "string", "postgres", "unused"}

_NAME_OF_NO_SECRET = re.compile("_(ID|NAME|FILE|PATH|URL|SHA|HASH|FINGERPRINT)$")
_SHORT_WORD = re.compile("[a-z]{1,10}")
_QUANTITY = re.compile(r"[\d.]{1,12}\w{0,2}")
_CHANGE_OF_CHARACTER_CLASS = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=[A-Z][a-z]|[0-9])|[0-9](?=[A-Za-z])")
_MAX_NAME_CHARS = 40


def by_context(text: str) -> Iterator[Span]:
    """Yield the places of values that their surroundings show to be secret."""
    yield from _in_urls(text)
    for keyword in _KEYWORD.finditer(_lowered(text)):
        if keyword[0] in _GIVEN_PATTERNS:
            pattern, certain = _GIVEN_PATTERNS[keyword[0]]
            given = pattern.match(text, keyword.start())
            if given and _is_plausible(given[1], certain=certain):
                yield given.span(1)
        elif match := _ASSIGNED.match(text, keyword.start()):
            assignment = _assignment(text, match)
            if _holds_secret(assignment):
                yield assignment.span


def _in_urls(text: str) -> Iterator[Span]:
    for url in _IN_URL.finditer(text):
        if url["password"]:
            if _is_plausible(url["password"], certain=True):
                yield url.span("password")
        elif _is_plausible(url["token"], certain=False):
            yield url.span("token")


def _lowered(text: str) -> str:
    """Return the text in lower case, with every character in its place."""
    lowered = text.lower()
    if len(lowered) == len(text):
        return lowered
    # A few capitals, such as the Turkish dotted I, become two characters.
    return "".join(character.lower()[0] for character in text)


@dataclass(frozen=True, slots=True)
class _Assignment:
    """A name that speaks of a secret, and the value beside it."""

    name: str
    operator: str
    """What stands between the name and the value, without quotes."""
    quote: str | None
    value: str
    span: Span
    is_option: bool
    """Only a space stands between the name and the value."""
    is_path: bool
    """The name is the end of a path, as in `/etc/passwd: ...`."""

    @property
    def is_setting(self) -> bool:
        """Whether it has the form `NAME=value`. In `name=letters`, the letters are as likely a variable."""
        return self.name.isupper() and self.operator == "=" and not self.value.startswith("/")

    @property
    def is_password(self) -> bool:
        """Whether the name says password, and the value is written out."""
        is_literal = bool(self.quote) or self.is_option or self.is_setting
        return is_literal and "pass" in self.name.lower()


def _assignment(text: str, match: re.Match[str]) -> _Assignment:
    group = "quoted" if match["quoted"] else "bare"
    # The pattern has found only the last word of the name.
    before = text[max(0, match.start() - _MAX_NAME_CHARS) : match.start()]
    without_colours = re.sub(r"\x1b\[[\d;]*[mK]", "", before)
    name_start = re.split(r"[^\w.-]", without_colours)[-1]
    follows_slash = text.endswith("/", 0, match.start() - len(name_start))
    return _Assignment(
        name=name_start + match["name"],
        operator=text[match.end("name") : match.start(group)].strip("\\'\""),
        quote=match["quote"],
        value=match[group],
        span=match.span(group),
        is_option=bool(match["flag"]),
        is_path=follows_slash and text.startswith(":", match.end("name")),
    )


def _holds_secret(given: _Assignment) -> bool:
    if given.is_path:
        return False
    if given.is_option and not _takes_a_value(given):
        return False
    if _is_test_report(given) or _names_a_provider(given):
        return False
    if not _SECRET_NAME.search(given.name):
        return _holds_secret_under_vague_name(given)
    # A value with spaces is more often a label or a prompt.
    if " " in given.value and not _is_passphrase(given):
        return False
    is_set_to_text = given.is_setting and not _QUANTITY.fullmatch(given.value)
    return _is_plausible(given.value, certain=given.is_password or is_set_to_text)


def _takes_a_value(given: _Assignment) -> bool:
    """Tell `--password x` and SQL's `PASSWORD 'x'` from two words of prose."""
    is_sql = given.name == "PASSWORD" and given.quote == "'"
    return is_sql or given.name.startswith("--")


def _is_test_report(given: _Assignment) -> bool:
    """Tell a line such as Go's `--- PASS: TestName`, whose long name in camel case looks random."""
    return given.name == "PASS" and given.operator.startswith(":")


def _names_a_provider(given: _Assignment) -> bool:
    """Tell a setting such as `FORCE_TOKEN=github`. Machines make tokens, so a short word is none."""
    return given.name.upper().endswith("TOKEN") and bool(_SHORT_WORD.fullmatch(given.value))


def _holds_secret_under_vague_name(given: _Assignment) -> bool:
    """Judge by the value, since names such as SORT_KEY and TOKEN_PROD hold a secret only sometimes."""
    if not given.name.isupper() or _NAME_OF_NO_SECRET.search(given.name):
        return False
    return _is_random(given.value) and not _NO_SECRET.search(given.value)


def _is_passphrase(given: _Assignment) -> bool:
    if not given.is_password or given.value.endswith((" ", ".", ":")):
        return False
    return given.is_setting or bool(re.search(r"\d", given.value))


def _is_random(value: str) -> bool:
    if len(value) < 20:
        return False
    return len(_CHANGE_OF_CHARACTER_CLASS.findall(value)) > len(value) // 5


def _is_plausible(value: str, *, certain: bool) -> bool:
    """Tell whether the value can be a secret. It is `certain` if its place allows nothing but a secret or a dummy."""
    if _NO_SECRET.search(value) or value.lower() in _STAND_INS:
        return False
    if certain or _is_random(value):
        return True
    if len(value) < 8 or value.startswith("/") or _IDENTIFIER.fullmatch(value):
        return False
    has_letter = re.search("[A-Za-z]", value)
    has_digit_or_sign = re.search(r"[\d!@#$^]", value)
    return bool(has_letter and has_digit_or_sign)
