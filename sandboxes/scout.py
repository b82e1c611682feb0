"""The host's side of scout.pl, a helper of the control shell that needs no new process for an answer."""

from sandboxes.control import TITLE, Control, script

# An agent that kills every process gets a new scout a few times. A fault that comes back each time must not.
_MAX_STARTS = 5


class Scout:
    """Starts while its maker goes on. Whatever it answers, a function of control.sh can answer too, more slowly."""

    def __init__(self, control: Control) -> None:
        self._control = control
        self._starts = 0
        self._start()

    def ask(self, *words: str, may_restart: bool = True) -> list[str] | None:
        """Return the fields of the answer, or None if no scout can give one.

        A restart takes a new process, for which a container at its limit would keep the control shell waiting.
        """
        if self._is_running and (fields := self._call("scout", *words)) is not None:
            return fields
        if not may_restart or not self._start():
            return None
        return self._call("scout", *words)

    def _start(self) -> bool:
        self._is_running = False
        if self._starts == _MAX_STARTS:
            return False
        self._starts += 1
        self._is_running = self._call("start_scout", TITLE, script("scout.pl")) is not None
        return self._is_running

    def _call(self, *words: str) -> list[str] | None:
        fields = self._control.call(*words)
        if fields[-1:] != ["end"]:
            return None
        return fields[:-1]
