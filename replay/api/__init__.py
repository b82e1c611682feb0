"""The public functions. Each command of `replay` is a few lines over one of them."""

from replay.agents.episode import Episode
from replay.agents.spec import AgentSpec, Command, Limits, Model
from replay.api.exports import Exported, export
from replay.api.failures import Reproduction, Skip, open_shell, reproduce
from replay.api.imports import ImportReport, import_logs
from replay.api.machine import Check, Cleaned, clean, doctor
from replay.api.runs import RunReport, demo, recover, solve
from replay.api.settings import Settings
from replay.api.stored import Shown, list_failures, show
from replay.api.tasks import TaskCheck, check_tasks, find_tasks, new_task
from replay.environment import Network
from replay.importers import ToolMap
from replay.task import HostOptions
from replay.tasksets.repository_files import Repository

__all__ = [
    "AgentSpec",
    "Check",
    "Cleaned",
    "Command",
    "Episode",
    "Exported",
    "HostOptions",
    "ImportReport",
    "Limits",
    "Model",
    "Network",
    "Repository",
    "Reproduction",
    "RunReport",
    "Settings",
    "Shown",
    "Skip",
    "TaskCheck",
    "ToolMap",
    "check_tasks",
    "clean",
    "demo",
    "doctor",
    "export",
    "find_tasks",
    "import_logs",
    "list_failures",
    "new_task",
    "open_shell",
    "recover",
    "reproduce",
    "show",
    "solve",
]
