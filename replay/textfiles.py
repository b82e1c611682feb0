"""Reading files as people really save them, and writing them so that a crash leaves no half."""

import codecs
import json
import re
import secrets
import tomllib
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from replay.errors import BadInput

_UNSTORABLE = re.compile("[\ud800-\udfff]")


def read_text(path: Path) -> str:
    """UTF-8 or UTF-16 text with LF line ends and no byte order mark."""
    try:
        data = path.read_bytes()
        text = data.decode("utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check the path and its permissions.") from error
    except UnicodeDecodeError as error:
        raise BadInput(f"{path}: byte {error.start} is not UTF-8. Save the file as UTF-8 text.") from error
    return re.sub("\r\n?", "\n", text)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: not valid TOML: {error}. Correct that line.") from error


def read_json(path: Path) -> Any:
    text = read_text(path)
    if not text.strip():
        raise BadInput(f"{path}: the file is empty. Get a complete copy of it.")
    try:
        return without_surrogates(json.loads(text, strict=False))
    except json.JSONDecodeError as error:
        cause = f"{error.msg} at line {error.lineno}, column {error.colno}"
        raise BadInput(f"{path}: not valid JSON: {cause}. It must be one whole JSON document.") from error


def without_surrogates(value: Any) -> Any:
    """JSON may hold half of an emoji, which can be neither stored nor printed."""
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, list):
        return [without_surrogates(item) for item in value]
    if isinstance(value, dict):
        return {key: without_surrogates(item) for key, item in value.items()}
    return value


def invalid(path: Path, error: ValidationError) -> BadInput:
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"])) or "the top level"
    return BadInput(f"{path}: `{where}`: {first['msg'].removeprefix('Value error, ')}. Correct that value.")


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}")
    try:
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def clip(text: str, max_chars: int) -> str:
    """The head and tail of a long text, with a note between them."""
    if len(text) <= max_chars:
        return text
    half = max_chars // 2
    return f"{text[:half]}\n[... {len(text) - 2 * half} characters omitted ...]\n{text[len(text) - half :]}"
