"""Finding secrets in text, and the placeholders that stand for them."""

import hashlib
import importlib
import re
from collections.abc import Callable, Iterator
from functools import cache

PLACEHOLDER = re.compile(r"REDACTED[0-9a-f]{8}x*")
_SHORTEST_PLACEHOLDER = 16
_DETECTORS = {
    "aws": "AWSKeyDetector",
    "azure_storage_key": "AzureStorageKeyDetector",
    "discord": "DiscordBotTokenDetector",
    "github_token": "GitHubTokenDetector",
    "gitlab_token": "GitLabTokenDetector",
    "mailchimp": "MailchimpDetector",
    "openai": "OpenAIDetector",
    "pypi_token": "PypiTokenDetector",
    "sendgrid": "SendGridDetector",
    "slack": "SlackDetector",
    "square_oauth": "SquareOAuthDetector",
    "stripe": "StripeDetector",
    "telegram_token": "TelegramBotTokenDetector",
}
# Shapes that detect-secrets lacks, or matches only in part.
_MORE_VENDORS = [
    r"sk-(?:ant-|proj-|(?=[\w-]{0,200}\d)(?![a-z]+-[a-z]+-[a-z]+-))[\w-]{20,}",
    r"(?:[rs]k_(?:live|test)|whsec|gsk|hf|npm|github_pat|gh[pousr]|dop_v1|shpat)_(?![a-z_]*\b)\w{20,}",
    r"AIza[\w-]{35}|ya29\.[\w-]{20,}|xai-[A-Za-z0-9]{40,}|(?:xox[a-z]|xapp)-\d[\w-]{10,}",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{4,}\.[\w-]*",
]
_MAX_WORD_CHARS = 8000
_WORD = re.compile(r"(?<![\w+/=.:-])[\w+/=.:-]{20,}", re.ASCII)
_REST_OF_KEY = re.compile(r"[\w-]*", re.ASCII)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----((?:[^-]|-(?!----)){0,20000})")
_KEY_LINE = re.compile(r"(?:(?<=\\n)|(?<![\\\w+/]))[A-Za-z0-9+/]{16,}={0,2}")
_IN_URL = re.compile(r"://[^\s:/@'\"]{0,100}:([^\s/@'\"]{4,200})@")
_VALUE = r"[^\s'\"`\\,;&|<>(){}\[\]]{6,500}"
_NAME_END = r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?)"
# Searched in lower case, where it is several times faster than with IGNORECASE.
_KEYWORD = re.compile(rf"""{_NAME_END}(?=[\\"'\] :=])|bearer |authorization|curl """)
_ASSIGNED = re.compile(
    rf"""(?i){_NAME_END}(?:\\?["'])?\]?(?: ?[:=]=?>? ?| = |(?P<flag> ))"""
    rf"""(?:\\?(?P<quote>["'])(?P<quoted>[^\s'"\\]{{6,500}})\\?(?P=quote)|(?P<bare>{_VALUE})(?![(\[]))"""
)
_SECRET_NAME = re.compile(
    r"(?i)(?:(?:api|access|secret|private|auth|signing|encryption|license|master|account|client|app|admin)[_.-]?key"
    r"|(?-i:[A-Z]_KEY)|pass(?:word|wd|phrase)|[_-](?:pass|pwd)|secret|token|credentials?)$"
)
_HEADER = re.compile(rf"(?i)(?:bearer|authorization\W{{1,6}}(?:basic|token)) +({_VALUE})")
_CURL_USER = re.compile(rf"curl [^\n]{{0,300}}?(?<= )(?:-u|--user) ?['\"]?[\w.@-]+:({_VALUE})")
_NO_SECRET = re.compile(
    r"(?i)^[$%/~*.]|^\w+://|redacted|\{\{|\$\{|your[_-]|x{6}|\*{3}|^\d{1,9}(\.\d+)?[a-z]{0,2}$|^[\d:.TZ+-]+$"
    r"|\.(pem|key|json|txt|ya?ml|crt|py|env)$"
)
_IDENTIFIER = re.compile(r"[A-Za-z_]\w*(\.[A-Za-z_]\w*)+|[A-Za-z]+\d{0,2}(_[A-Za-z]*\d{0,2})+|[A-Za-z_.:-]+")
_STAND_INS = {"password", "secret", "changeme", "required", "optional", "example", "string", "postgres", "unused"}

Span = tuple[int, int]


def placeholder(secret: str) -> str:
    """The same for the same secret, as long as it where it can be, and a plain word in any syntax."""
    digest = hashlib.sha256(secret.encode(errors="replace")).hexdigest()
    return f"REDACTED{digest[:8]}".ljust(max(len(secret), _SHORTEST_PLACEHOLDER), "x")


@cache
def _vendor_pattern() -> re.Pattern[str]:
    detectors = [
        getattr(importlib.import_module(f"detect_secrets.plugins.{module}"), name)
        for module, name in _DETECTORS.items()
    ]
    patterns = [each.pattern for detector in detectors for each in detector.denylist if "{0,20}" not in each.pattern]
    return re.compile("|".join(f"(?:{pattern})" for pattern in [*_MORE_VENDORS, *patterns]), re.ASCII)


def by_shape(text: str) -> Iterator[Span]:
    """Keys that say what they are, wherever they stand."""
    for word in _WORD.finditer(text):
        if word.end() - word.start() <= _MAX_WORD_CHARS and _may_be_key(word[0]):
            for match in _vendor_pattern().finditer(word[0]):
                start = match.start()
                # Inside base64 or a longer word, any shape turns up by chance.
                after_escape = start == 1 and text.endswith("\\", 0, word.start())
                if start == 0 or after_escape or not word[0][start - 1].isalnum():
                    rest = _REST_OF_KEY.match(word[0], match.end())
                    yield word.start() + start, word.start() + (rest or match).end()
    for block in _PRIVATE_KEY.finditer(text):
        for line in _KEY_LINE.finditer(text, *block.span(1)):
            if not line[0].startswith("REDACTED"):
                yield line.span()


def _may_be_key(word: str) -> bool:
    """A quick look that spares most paths and hashes the full pattern."""
    return any(mark in word for mark in ("-", "_", ":", "AKIA", "ASIA", "AIza", "eyJ", "Key=")) or not word.islower()


def by_context(text: str) -> Iterator[Span]:
    """Values that only their surroundings show to be secret: `PASSWORD=…`, a header, a URL."""
    for match in _IN_URL.finditer(text):
        if _is_plausible(match[1], certain=True):
            yield match.span(1)
    lowered = text.lower()
    for keyword in (
        _KEYWORD.finditer(lowered) if len(lowered) == len(text) else re.finditer(_KEYWORD.pattern, text, re.I)
    ):
        at = keyword.start()
        if sent := _HEADER.match(text, at) or _CURL_USER.match(text, at):
            if _is_plausible(sent[1], certain=sent.re is _CURL_USER):
                yield sent.span(1)
        elif (assigned := _ASSIGNED.match(text, at)) and (span := _assigned_value(text, assigned)):
            yield span


def _assigned_value(text: str, match: re.Match[str]) -> Span | None:
    group = "quoted" if match["quoted"] else "bare"
    before = re.split(r"[^\w.-]", text[max(0, match.start() - 40) : match.start()])[-1]
    name = before + re.split(r"\W", match[0], maxsplit=1)[0]
    is_path = text.endswith("/", 0, match.start() - len(before)) and ":" in match[0][: len(name) + 1]
    if is_path or not _SECRET_NAME.search(name) or (match["flag"] and not name.startswith("--")):
        return None
    # `PASSWORD=letters` is a value. In `password=letters`, the letters are as likely a variable.
    is_setting = name.isupper() and "=" in match[0] and " " not in match[0]
    is_password = "pass" in name.lower() and bool(match["quoted"] or match["flag"])
    return match.span(group) if _is_plausible(match[group], certain=is_setting or is_password) else None


def _is_plausible(value: str, *, certain: bool) -> bool:
    if _NO_SECRET.search(value) or value.lower() in _STAND_INS or re.fullmatch(r"[A-Z]+(_[A-Z0-9]+)+", value):
        return False
    is_random = len(value) >= 20 and len(re.findall(r"[a-z][A-Z]|[A-Z]{2}[a-z]", value)) > len(value) // 5
    return certain or is_random or (len(value) >= 8 and not _IDENTIFIER.fullmatch(value))


def replace_spans(text: str, spans: list[Span], replace: Callable[[str], str]) -> str:
    """Spans that overlap count as one."""
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    parts, done = [], 0
    for start, end in merged:
        parts += [text[done:start], replace(text[start:end])]
        done = end
    return "".join([*parts, text[done:]]) if merged else text


def redact_keys(text: str) -> str:
    return replace_spans(text, list(by_shape(text)), placeholder)


def redact(text: str) -> str:
    """For text that stands alone. A `Vault` also knows the secrets that earlier text gave away."""
    return replace_spans(text, [*by_shape(text), *by_context(text)], placeholder)
