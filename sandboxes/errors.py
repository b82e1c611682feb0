"""What can go wrong with the engine or a container."""


class SandboxError(Exception):
    """The engine or a container failed. The message names the cause."""


class EngineUnavailable(SandboxError):
    """No usable Docker engine answers."""


class ContainerDied(SandboxError):
    """The container stopped or was removed while in use."""


class BuildFailed(SandboxError):
    """An image could not be built or pulled."""
