"""Defaults for options, and the mapping of tools, from replay.toml in the working directory."""

import difflib
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from replay.errors import BadInput

if TYPE_CHECKING:
    from replay.importers import ToolMap

CONFIG_FILE = Path("replay.toml")


def _options(command: Any) -> dict[str, Any]:
    """By name, those of a command or of all commands in a group."""
    own = {option.name: option for option in command.params if option.param_type_name == "option"}
    below = getattr(command, "commands", {}).values()
    return {name: option for each in below for name, option in _options(each).items()} if below else own


def _defaults(context: Any, command: Any, table: dict[str, Any], inherited: dict[str, Any]) -> dict[str, Any]:
    options, commands = _options(command), getattr(command, "commands", {})
    values = dict(inherited)
    for key, value in table.items():
        name = key.replace("-", "_")
        if name in commands and isinstance(value, dict):
            continue
        if name not in options:
            close = difflib.get_close_matches(name, [*options, *commands], n=1)
            fix = f"Did you mean `{close[0]}`?" if close else "Keys are the options of `replay COMMAND --help`."
            raise BadInput(f"{CONFIG_FILE}: `{key}` is no option here. {fix}")
        value = (
            [f"{old}={new}" for old, new in value.items()] if name == "image_map" and isinstance(value, dict) else value
        )
        values[name] = [value] if options[name].multiple and not isinstance(value, list) else value
        try:
            options[name].process_value(context, values[name])
        except typer.BadParameter as error:
            raise BadInput(f"{CONFIG_FILE}: `{key}`: {str(error).rstrip('.')}. Correct that value.") from error
    if commands:
        return {name: _defaults(context, each, table.get(name, {}), values) for name, each in commands.items()}
    return {name: value for name, value in values.items() if name in options}


def drop_overridden_agents(context: typer.Context, values: dict[str, Any]) -> None:
    """Agents on the command line replace all of the file's, so that `--agent nop` does not also pay for a model."""
    sources = {
        name: getattr(context.get_parameter_source(name), "name", None) for name in ("model", "agent", "agent_command")
    }
    if "COMMANDLINE" in sources.values():
        values |= {name: None for name, source in sources.items() if source == "DEFAULT_MAP"}


def read_defaults(context: typer.Context) -> dict[str, Any]:
    """Top-level keys apply to every command that has the option, and a table such as `[solve]` to that command."""
    options = {key: value for key, value in _read().items() if key != "tools"}
    return _defaults(context, context.command, options, {}) if options else {}


def _read() -> dict[str, Any]:
    if not CONFIG_FILE.is_file():
        return {}
    from replay.textfiles import read_toml

    return read_toml(CONFIG_FILE)


def read_tools() -> "ToolMap":
    from pydantic import ValidationError

    from replay.importers import ToolMap
    from replay.textfiles import invalid

    try:
        return ToolMap.model_validate(_read().get("tools", {}))
    except ValidationError as error:
        raise invalid(Path(f"{CONFIG_FILE} [tools]"), error) from error
