"""The public functions. Each command of `replay` is a few lines over one of them."""

from replay.agents.spec import AgentSpec, Limits, Model
from replay.api.failures import Reproduction, open_shell, reproduce
from replay.api.machine import Check, Cleaned, clean, doctor
from replay.api.runs import RunReport, Skip, demo, recover, solve
from replay.api.settings import Settings
from replay.api.stored import Shown, list_failures, show
from replay.api.tasks import TaskCheck, check_tasks, new_task
from replay.environment import Network
from replay.task import find_tasks

__all__ = [
    "AgentSpec",
    "Check",
    "Cleaned",
    "Limits",
    "Model",
    "Network",
    "Reproduction",
    "RunReport",
    "Settings",
    "Shown",
    "Skip",
    "TaskCheck",
    "check_tasks",
    "clean",
    "demo",
    "doctor",
    "find_tasks",
    "list_failures",
    "new_task",
    "open_shell",
    "recover",
    "reproduce",
    "show",
    "solve",
]
