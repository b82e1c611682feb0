"""What a verifier's files and output say."""

import json
import math
import re
from dataclasses import dataclass

from sandboxes.screen import plain_text

_OUTCOMES = "PASSED|FAILED|ERROR|XFAIL|XPASS"
_SUMMARY_LINE = re.compile(rf"^({_OUTCOMES}) (\S+?\.py::.+?)(?: - .*)?$", re.MULTILINE)
_VERBOSE_LINE = re.compile(rf"^(\S+?\.py::.+?) ({_OUTCOMES}|SKIPPED)\b", re.MULTILINE)
_TESTS_RAN = re.compile(r"\b[1-9]\d* (passed|failed)\b|^Ran [1-9]\d* tests?|^(not )?ok \d+", re.MULTILINE)
_RUNNERS = {"uv", "uvx", "pytest", "py.test", "pip", "pip3", "python", "python3", "curl", "wget", "npm", "npx", "node"}
_NOT_FOUND = re.compile(r"^(.*?)(?<![\w.+-])([\w.+-]+): (?:command )?not found$", re.MULTILINE)
_NO_RUNNER = re.compile(r"No module named '?(pytest|pip)\b|(?:/tests/.*/)(pytest|uvx?|python3?): No such file")
_NO_MODULE = re.compile(r"No module named \S+|Cannot find module \S+")
_NO_NETWORK = re.compile(
    r"Could not resolve|Temporary failure (in name resolution|resolving)|Network is unreachable|dns error"
    r"|Name or service not known|EAI_AGAIN|ENOTFOUND|No matching distribution found"
)
_LAST_LINES = 5


def parse_reward(name: str, text: str) -> float:
    """The reward in reward.json or reward.txt. Raises ValueError."""
    text = text.lstrip("\ufeff").strip()
    if not text:
        raise ValueError(f"{name} is empty")
    try:
        rewards = json.loads(text) if name.endswith(".json") else {"reward": float(text)}
        values = list(rewards.values())
        valid = all(type(value) in (int, float) and math.isfinite(value) for value in values)
    except (ValueError, AttributeError, OverflowError):
        valid = False
    if not valid:
        raise ValueError(f"{name} holds {text[:80]!r}, where finite numbers belong")
    if "reward" not in rewards and len(values) != 1:
        raise ValueError(f"{name} has no key `reward`, only {sorted(rewards)}")
    return float(rewards.get("reward", values[0]))


def _test_name(node_id: str) -> str:
    """Without the directory, which depends on where pytest started."""
    file, separator, rest = node_id.partition("::")
    return file.rpartition("/")[2] + separator + rest


def parse_tests(output: str, ctrf: str | None = None) -> dict[str, str]:
    """Outcomes by test name, from pytest's `-rA` or `-v` output, or else from a CTRF report."""
    text = plain_text(output)
    found = _VERBOSE_LINE.findall(text) + [(name, outcome) for outcome, name in _SUMMARY_LINE.findall(text)]
    if not found and ctrf:
        try:
            found = [(str(test["name"]), str(test["status"])) for test in json.loads(ctrf)["results"]["tests"]]
        except (ValueError, LookupError, TypeError):
            return {}
    return {_test_name(name): outcome.lower() for name, outcome in found}


@dataclass(frozen=True)
class SetupFailure:
    evidence: str
    needs_network: bool
    certain: bool = True
    """False if what is missing may be something that the agent had to provide."""


def setup_failure(output: str, instruction: str = "") -> SetupFailure | None:
    """Whether a verifier that gave 0 broke before it could run a test."""
    text = plain_text(output).strip()
    if _TESTS_RAN.search(text) or parse_tests(text):
        return None
    offline = bool(_NO_NETWORK.search(text))
    commands = [match for match in _NOT_FOUND.finditer(text) if match[2] in _RUNNERS or match[1].startswith("/tests/")]
    tools = [match[0] for match in commands if match[2] in _RUNNERS or match[2] not in instruction]
    tools += [match[0] for match in _NO_RUNNER.finditer(text)]
    if tools:
        return SetupFailure(tools[-1].strip(), offline)
    if others := [match[0] for match in commands] + _NO_MODULE.findall(text):
        return SetupFailure(others[-1].strip(), offline, certain=offline)
    # A download that failed early and did not stop the checks is no reason to doubt them.
    last = [line for line in text.splitlines()[-_LAST_LINES:] if _NO_NETWORK.search(line)]
    return SetupFailure(last[-1].strip(), True) if last else None
