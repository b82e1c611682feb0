"""Telling the paths that matter from those that do not."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

_SCRATCH = re.compile(
    r"(?i)(^|/)(\.?(tmp|temp|scratch|cache)([._-][\w*]*)?|[\w.-]+[._-](tmp|scratch|cache)|__pycache__|node_modules"
    r"|build|dist|target|htmlcov|\.tox|\.next|\.npm|\.?venv|[\w.*-]+\.egg-info)(/|$)"
    r"|\.(tmp|temp|pyc|pyo|o|class|swp|pid|sock|lck)$|(^|/)(\.coverage|\.DS_Store|nohup\.out)$"
    r"|(?<!yarn)(?<!cargo)(?<!poetry)(?<!uv)(?<!file)\.lock$"
)
# A file such as temp_readings.csv may well hold temperatures.
_ONLY_NAMED_TEMP = re.compile(r"(?i)(tmp|temp)[._-]\w*\.(csv|json|txt|py|db)$")
_SOURCE_FILE = re.compile(r"\.(py|go|rs|[cm]?[jt]sx?|java|kt|rb|php|cs|swift|c|cc|cpp|h|hpp|sh|md|rst|html|css|vue)$")
# Agent programs keep their plans and their memory here. Their settings, which lie beside these, are the user's.
_AGENTS_NOTES = re.compile(
    r"(^|/)\.(claude/(plans|todos|tasks|agent-memory|projects/[^/]+/memory)|codex/(memories|plans)|cursor/plans"
    r"|copilot/session-state|opencode/plans?|local/share/opencode/plans)(/|$)"
)
_RUNTIME_FOLDERS = ("/dev", "/proc", "/sys", "/run", "/var/run", "/var/lib/apt", "/var/lib/dpkg", "/logs")


def resolve(word: str, cwd: str | None) -> str:
    """Join the word to the directory, unless the word may be an absolute path."""
    is_rooted = word.startswith(("/", "~", "$", "`"))
    if cwd and not is_rooted:
        word = f"{cwd}/{word}"
    return posixpath.normpath(word)


def is_known(path: str | None) -> bool:
    """Whether the path has no part that only the running shell knows."""
    if not path:
        return False
    return not re.search(r"[$`]|\{\}", path)


def within(path: str, roots: Iterable[str]) -> bool:
    """Whether the path is one of the roots or lies below one. A root may be a pattern."""
    for root in roots:
        if path == root or path.startswith(root.rstrip("/") + "/"):
            return True
        if fnmatchcase(path, root) or fnmatchcase(path, f"{root}/*"):
            return True
    return False


def matches(path: str, names: Iterable[str]) -> bool:
    """Whether the path lies within a name that a text gives. A name that is not absolute may be in any folder."""
    roots = []
    for name in names:
        roots.append(name)
        if name[:1] not in "/~":
            roots.append(f"*/{name}")
    return within(path, roots)


def is_vast(path: str) -> bool:
    """Whether the path is the root, a home or a main folder of the system."""
    return bool(re.fullmatch(r"(/|~/?)\*?|/(etc|home|usr|var)(/\*)?", path))


def is_source(path: str) -> bool:
    """Whether the name is that of source code or of its documents."""
    return bool(_SOURCE_FILE.search(path))


def is_scratch(path: str, workdir: str | None = None) -> bool:
    """Whether the name is that of a cache, a build's output, a temporary file or an agent's notes."""
    if within(path, _RUNTIME_FOLDERS) or _AGENTS_NOTES.search(path):
        return True
    # The working directory itself may lie in /tmp.
    if workdir and workdir not in ("/", "/tmp") and within(path, [workdir]):
        path = path.removeprefix(workdir)
    if is_source(path) and "cache" in posixpath.basename(path).lower():
        # A file such as cache.py is the code of a cache, so only its folder counts.
        path = posixpath.dirname(path)
    return bool(_SCRATCH.search(path)) and not _ONLY_NAMED_TEMP.search(path)
