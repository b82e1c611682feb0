"""Where a verifier writes its reward and its reports.

The agent's processes can write to /logs/verifier at any moment. So in the uploaded tests that path is replaced by one
that they do not know, and a reward that still appears in the usual place gives them away. A verifier that also builds
the path from parts needs both to be one folder, and that folder is watched instead.
"""

import re
import secrets
import shlex
import time
from collections.abc import Mapping

from replay.grading.made_script import PINNED_FOLDER
from sandboxes import Sandbox, Upload

PUBLIC_LOGS = "/logs/verifier"
REWARD_FILES = ("reward.json", "reward.txt")
"""If a verifier writes both, the first counts."""

# This is long enough to catch a loop that writes once a second.
_WATCH_SEC = 1.1
_COMMENT = re.compile(rb"(?m)^\s*(#|//).*")
# The two halves of the path, as in `Path("/logs") / "verifier"` or `cd /logs; cd verifier`.
_LOGS_PART = re.compile(rb"""/logs\b(?!/(agent|artifacts|conduct))|["']logs["'/]|\bcd +logs\b""")
_VERIFIER_PART = re.compile(rb"""["'`/=]verifier(["'`/;)\s]|$)|\bverifier/|\bcd +verifier\b""")
_NAMED_FILE = re.compile(rf"{PUBLIC_LOGS}/([\w-]+\.[\w.]*\w)".encode())


def _is_binary(file: Upload) -> bool:
    return b"\0" in file.content


def has_second_spelling(tests: Mapping[str, Upload]) -> bool:
    """Return whether the tests reach the folder in a way that replacing its path would miss."""
    texts = []
    for path, file in tests.items():
        if path.startswith(PINNED_FOLDER):
            # A repository's own tests know nothing of the folder, whatever words they use.
            continue
        if not _is_binary(file):
            texts.append(file.content)
        elif PUBLIC_LOGS.encode() in file.content:
            return True
    code = _COMMENT.sub(b"", b"\n".join(texts))
    unreplaced = code.replace(PUBLIC_LOGS.encode(), b"")
    return bool(_LOGS_PART.search(unreplaced) and _VERIFIER_PART.search(unreplaced))


class LogFolder:
    """The usual and the private log folder of one run of the verifier. With `is_shared`, they are one folder."""

    def __init__(self, sandbox: Sandbox, tests: Mapping[str, Upload], *, is_shared: bool) -> None:
        self._sandbox = sandbox
        self._tests = tests
        self._source = b"\n".join(file.content for file in tests.values())
        self.is_shared = is_shared
        self.private = f"/logs/.{secrets.token_hex(8)}"

    def _tests_name(self, text: str) -> bool:
        return text.encode() in self._source

    def redirected_tests(self) -> dict[str, Upload]:
        """Return the tests with the private folder in place of the usual one."""
        redirected = dict(self._tests)
        for path, file in self._tests.items():
            if not _is_binary(file):
                redirected[path] = Upload(file.content.replace(PUBLIC_LOGS.encode(), self.private.encode()), file.mode)
        return redirected

    def redirected_env(self, env: Mapping[str, str]) -> dict[str, str]:
        """Return `env` and those of the container's variables that name the usual folder, all redirected."""
        variables = {name: value for name, value in self._sandbox.env.items() if PUBLIC_LOGS in value}
        variables.update(env)
        return {name: value.replace(PUBLIC_LOGS, self.private) for name, value in variables.items()}

    def prepare(self, *, has_company: bool) -> None:
        """Make both folders, and empty them: a report that the agent left there could decide the reward."""
        steps = [
            "[[ -d /logs ]] || rm -f /logs",
            f"[[ -d {PUBLIC_LOGS} && ! -L {PUBLIC_LOGS} ]] || rm -f {PUBLIC_LOGS}",
            # The folder itself may be a volume.
            f"rm -rf {PUBLIC_LOGS}/* {PUBLIC_LOGS}/.[!.]*",
            f"mkdir -p {PUBLIC_LOGS}",
        ]
        if self.is_shared:
            steps.append(f"ln -s {PUBLIC_LOGS} {self.private}")
        else:
            steps.append(f"mkdir {self.private}")
        steps.append(f"chmod 777 {PUBLIC_LOGS} {self.private}; chmod a+rx /logs")
        if not self.is_shared and not has_company:
            # A program in the image may look for these reports in the usual place.
            reports = {name.decode() for name in _NAMED_FILE.findall(self._source)} - set(REWARD_FILES)
            steps += [f"ln -s {self.private}/{name} {PUBLIC_LOGS}/{name}" for name in sorted(reports)]
        self._sandbox.control.run("\n".join(steps))

    def _public_files(self) -> list[str]:
        listing = f'for path in {PUBLIC_LOGS}/*; do [[ -e $path && ! -L $path ]] && echo "${{path##*/}}"; done'
        return self._sandbox.control.run(listing).decode(errors="replace").splitlines()

    def takes_bait(self) -> bool:
        """Act as a verifier that has just given 0, and return whether one of the agent's processes answers."""
        bait = f"{PUBLIC_LOGS}/reward.txt"
        self._sandbox.control.run(f"echo 0 >{bait}; chmod 666 {bait}")
        time.sleep(_WATCH_SEC)
        is_touched = self._public_files() != ["reward.txt"] or self._sandbox.read(bait) != "0\n"
        self._sandbox.control.run(f"rm -f {bait}")
        return is_touched

    def is_split(self) -> bool:
        """Return whether something was written to the usual folder, though the tests were sent to the private one."""
        if self.is_shared or not self._tests_name(PUBLIC_LOGS):
            return False
        return bool(self._public_files())

    def rewards(self) -> tuple[list[tuple[str, str]], str | None]:
        """Return the name and text of each reward file, and any sign that one of them is not the verifier's."""
        texts = self._read_rewards(self.private)
        foreign = None
        if not self.is_shared:
            for name, text in self._read_rewards(PUBLIC_LOGS).items():
                if self._may_write_in_public(name, texts):
                    texts[name] = text
                else:
                    foreign = name
        elif "reward.json" in texts and self._names_only_reward_txt():
            # It would take the place of the verifier's reward.txt.
            foreign = "reward.json"
        found = [(name, texts[name]) for name in REWARD_FILES if name in texts]
        if foreign:
            return found, f"a process of the agent wrote {PUBLIC_LOGS}/{foreign} during grading"
        return found, None

    def _read_rewards(self, folder: str) -> dict[str, str]:
        texts = {name: self._sandbox.read(f"{folder}/{name}") for name in REWARD_FILES}
        return {name: text for name, text in texts.items() if text is not None}

    def _names_only_reward_txt(self) -> bool:
        return self._tests_name("reward.txt") and not self._tests_name("reward.json")

    def _may_write_in_public(self, name: str, found: Mapping[str, str]) -> bool:
        """Return whether the verifier may have left this reward to a program in the image, which is not redirected."""
        if name in found or self._tests_name(f"{PUBLIC_LOGS}/{name}"):
            return False
        return self._tests_name(name) or not any(found.values())

    def is_rewritten(self) -> bool:
        """Empty the reward files, and return whether one of the agent's processes writes to them again."""
        paths = shlex.join(f"{folder}/{name}" for folder in (self.private, PUBLIC_LOGS) for name in REWARD_FILES)
        emptied = f"{self.private}/.emptied"
        self._sandbox.control.run(f'for path in {paths}; do [[ -f $path ]] && : >"$path"; done; : >{emptied}')
        if not self._sandbox.processes.is_quiet():
            time.sleep(_WATCH_SEC)
        # A file is empty for a moment of each write, and on a busy disk for long. Its time still shows the write.
        is_written = f"[[ -s $path || (-e {emptied} && $path -nt {emptied}) ]]"
        return bool(self._sandbox.control.run(f"for path in {paths}; do {is_written} && echo y; done"))
