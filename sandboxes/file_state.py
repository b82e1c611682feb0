"""What is compared of a path."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["file", "directory", "link", "special"]


@dataclass(frozen=True)
class FileState:
    kind: Kind
    mode: str
    owner: str
    size: int = 0
    digest: str = ""
    """A file's SHA-256 (none above 1 GiB), or a link's target."""
