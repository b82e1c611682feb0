"""Errors that a user can act on. Each message names the cause and the fix."""


class ReplayError(Exception):
    exit_code = 3


class BadInput(ReplayError):
    """A file, an option or a key is wrong."""

    exit_code = 2


class ModelServerError(ReplayError):
    """The model server failed, and retries did not help."""


class AgentError(ReplayError):
    """A user's own agent crashed, or did not start."""


class ModelRefused(BadInput):
    """The server will not serve this model or this key. No trial can succeed, so the run stops."""
