"""A program on a pseudo-terminal in the container, watched from outside so that it needs no prompt hook."""

import queue
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from sandboxes.capture import Capture
from sandboxes.processes.table import Activity, growing_pauses
from sandboxes.protocols import Sandbox
from sandboxes.stream import Stream
from sandboxes.terminal.keys import encode_key
from sandboxes.terminal.notes import NoteFilter
from sandboxes.terminal.screen import COLUMNS, ROWS, SCROLLBACK_LINES, Screen

_UNDRAWN_HEAD_BYTES = 4096
_UNDRAWN_TAIL_BYTES = SCROLLBACK_LINES * COLUMNS
# Typing nearly always echoes or wakes a reader. Where it does neither, assume after this long that it arrived.
_DELIVERY_SEC = 0.25
_ECHO_SEC = 0.002
_FLUSH_SEC = 2
_MAX_NOTE_BYTES = 64
_STOP_OUTPUT = "\x13"


def terminal_env(sandbox: Sandbox) -> dict[str, str]:
    """Return the variables that a program on a terminal gets."""
    env = {"TERM": "screen-256color", "SHELL": "/bin/bash"}
    has_locale = any(sandbox.env.get(name) for name in ("LC_ALL", "LC_CTYPE", "LANG"))
    if not has_locale:
        # Without a UTF-8 locale, readline takes the bytes of a typed "é" for editing keys.
        env["LC_CTYPE"] = "C.UTF-8"
    return env


class Terminal:
    """Runs `argv` until the sandbox ends. After the program exits, `restart` runs it again on the same screen."""

    def __init__(self, sandbox: Sandbox, argv: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self.sandbox = sandbox
        self.screen = Screen(self._send)
        self.argv = argv
        self.notes: dict[str, str] = {}
        """Values written to the terminal in the form of `note_format`. They are kept out of the output."""
        self._env = terminal_env(sandbox) | dict(env or {})
        self._filter = NoteFilter(rb"\w*", _MAX_NOTE_BYTES)
        self._arrived = threading.Condition()
        self._undrawn = Capture(_UNDRAWN_HEAD_BYTES, _UNDRAWN_TAIL_BYTES)
        self._output = Capture()
        self._received_bytes = 0
        self._flushes = 0
        self._start()
        sandbox.cleanup.callback(self._close)

    def _start(self) -> None:
        self._stream = self.sandbox.start(self.argv, env=self._env, terminal_size=(COLUMNS, ROWS))
        self.pid = self._stream.pid
        self._filter.reset()
        self._device: str | None = None
        self._may_be_stopped = False
        # While typed input may be on its way, this is when it was sent and how much output had come by then.
        self._undelivered: tuple[float, int] | None = None
        self._input: queue.Queue[bytes | None] = queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        threading.Thread(target=self._write, args=(self._input, self._stream), daemon=True).start()

    def _close(self) -> None:
        self._input.put(None)
        self._stream.close()
        self._reader.join(_FLUSH_SEC)

    def exit_code(self) -> int | None:
        """Return the exit code of a program that has ended, once its last output is in."""
        self._reader.join(_FLUSH_SEC + 1)
        return self._stream.exit_code()

    def restart(self) -> None:
        self._reader.join(0.5)
        self._close()
        self.draw()
        self.take_output()
        self.screen.leave_full_screen()
        self._start()

    def note_format(self, name: str) -> str:
        """Return a printf format that sets `notes[name]` to its argument."""
        return self._filter.printf_format(name)

    def await_note(self, name: str, timeout_sec: float) -> None:
        """Wait until `notes` has this name, or the time is up."""
        with self._arrived:
            self._arrived.wait_for(lambda: name in self.notes, timeout_sec)

    def _read(self) -> None:
        while received := self._stream.read():
            data, notes = self._filter.split(received)
            with self._arrived:
                self._undrawn.add(data)
                self._output.add(data)
                self._received_bytes += len(data)
                self.notes.update(notes)
                self._arrived.notify_all()

    @staticmethod
    def _write(source: "queue.Queue[bytes | None]", stream: Stream) -> None:
        # This has a thread of its own, because a program may leave its input unread for as long as it likes.
        for data in iter(source.get, None):
            stream.write(data, timeout_sec=None)
            source.task_done()

    def _send(self, text: str) -> None:
        self._undelivered = time.monotonic(), self._received_bytes
        self._may_be_stopped |= _STOP_OUTPUT in text
        self._input.put(text.encode(errors="replace"))

    def type(self, text: str, *, named_key: bool = False) -> None:
        """Type text as it is, or press the key that it names."""
        if named_key:
            text = encode_key(text, application_cursor=self.screen.application_cursor) or text
        if text:
            self._send(text)

    def draw(self) -> None:
        """Bring the screen up to date with the output that has arrived."""
        with self._arrived:
            undrawn, self._undrawn = self._undrawn, Capture(_UNDRAWN_HEAD_BYTES, _UNDRAWN_TAIL_BYTES)
        # Drawing is slow, so the lines that would scroll away at once are skipped.
        kept = SCROLLBACK_LINES + ROWS
        lines = bytes(undrawn.tail).rsplit(b"\n", kept)
        has_gap = undrawn.omitted_bytes > 0 or len(lines) > kept
        gap = b"\r\n" if has_gap else b""
        self.screen.feed(bytes(undrawn.head) + gap + b"\n".join(lines[-kept:]))

    def has_output(self) -> bool:
        return self._output.total_bytes > 0

    def take_output(self) -> str:
        """Return the raw output since the last call."""
        with self._arrived:
            output, self._output = self._output, Capture()
        return output.text()

    def flush(self) -> None:
        """Wait for all that has been printed so far, and draw it."""
        if self._may_be_stopped or not self._device:
            # After Ctrl-S a write to the terminal may never return.
            time.sleep(0.05)
        else:
            self._print_and_await_note()
        self.draw()

    def _print_and_await_note(self) -> None:
        """Output arrives in order, so once this note is here, all that came before it is too."""
        self._flushes += 1
        count = str(self._flushes)
        if self.sandbox.control.run(f"printf '{self.note_format('flush')}' {count} >>{self._device} && echo y"):
            with self._arrived:
                self._arrived.wait_for(lambda: self.notes.get("flush") == count, _FLUSH_SEC)

    def look(self) -> Activity:
        """Return what the container's processes are doing now."""
        # Drawing a flood takes long enough to upset the timing of a Ctrl-C, so it waits for `flush`.
        if self._undrawn.total_bytes <= 4 * _UNDRAWN_HEAD_BYTES:
            self.draw()
        prompted = self.screen.full_screen or self.screen.cursor.x > 0
        activity = self.sandbox.processes.look(self.pid, prompted=prompted)
        self._device = None
        if activity.shell:
            self._device = f"/dev/pts/{activity.shell.terminal & 0xFF}"
        return activity

    def wait(
        self, deadline: float, until: Callable[[Activity], bool], *, stop: Callable[[], bool] = lambda: False
    ) -> Activity | None:
        """Wait until all input is taken and `until` holds steadily, or the program exits.

        Returns None at the deadline, or as soon as `stop` is true.

        One look at /proc is not atomic, so it takes two in a row between which the foreground did not run.
        """
        self._await_echo()
        previous = None
        pauses = growing_pauses()
        while not stop():
            is_delivered = self._is_input_delivered()
            activity = self.look()
            if activity.shell is None:
                return activity
            if is_delivered and until(activity):
                progress = _progress(activity)
                if progress == previous and not self._is_about_to_read(activity):
                    return activity
                previous = progress
            else:
                previous = None
            left_sec = deadline - time.monotonic()
            if left_sec <= 0:
                break
            with self._arrived:
                self._arrived.wait_for(stop, min(next(pauses), left_sec))
        return None

    def _await_echo(self) -> None:
        """Give typed input a moment to arrive, because a look before that is wasted."""
        if self._undelivered:
            _, received_bytes = self._undelivered
            with self._arrived:
                self._arrived.wait_for(lambda: self._received_bytes > received_bytes, _ECHO_SEC)

    def _is_input_delivered(self) -> bool:
        if self._undelivered is None:
            return True
        if self._input.unfinished_tasks:
            return False
        sent_at, received_bytes = self._undelivered
        was_echoed = self._received_bytes > received_bytes
        if was_echoed or time.monotonic() - sent_at > _DELIVERY_SEC:
            self._undelivered = None
        return self._undelivered is None

    def _is_about_to_read(self, activity: Activity) -> bool:
        """Say whether the foreground waits for input that is already there."""
        if not activity.reading or self._device is None:
            return False
        return bool(self.sandbox.control.call("unread_input", self._device))


def _progress(activity: Activity) -> object:
    """Return a value that changes when a process runs. While the background is busy, only the foreground counts."""
    if activity.quiet:
        return activity.fingerprint
    return [(process.pid, process.counters) for process in activity.foreground]
