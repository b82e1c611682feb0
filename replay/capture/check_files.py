"""The files that a guessed check runs. Unless they are pinned, a recovery can pass by editing them."""

import posixpath
from collections.abc import Sequence

from replay.capture.checks import SOURCE_FILE, Layout, writes
from replay.capture.guesses import CommitFiles
from replay.core.trajectory import Action
from replay.shellcode.command_text import calls_in
from replay.shellcode.runners import RunnerCall
from replay.tasks.repository import tests_among
from replay.tasks.repository_files import check_words

# These runners take their commands from a file that they are not told of.
_COMMAND_FILES = {
    "make": ("Makefile", "makefile", "GNUmakefile", "justfile", "Justfile", "Taskfile.yml", "Rakefile", "mise.toml"),
    "npm": ("package.json",),
    "tox": ("tox.ini", "noxfile.py"),
}


def overlooked_scripts(check: str, calls: Sequence[RunnerCall], layout: Layout, files: CommitFiles) -> list[str]:
    """Return the commit's test scripts that the check runs, and that are not pinned by default.

    The default finds a script only if the check spells its path from the repository's root.
    """
    scripts = _scripts(calls, layout) & files.paths
    return sorted(scripts - check_words(check) - set(tests_among(list(scripts))))


def agents_files(
    actions: Sequence[Action], calls: Sequence[RunnerCall], layout: Layout, files: CommitFiles
) -> list[str]:
    """Return the files that the calls run, and that these actions wrote or changed."""
    scripts = _scripts(calls, layout)
    run_files = set(scripts)
    for call in calls:
        names = [*SOURCE_FILE.findall(call.alone), *_COMMAND_FILES.get(call.runner, ())]
        run_files.update(layout.from_root(name, call.surroundings.cwd) for name in names)
    written = {path for path in run_files if any(writes(action, posixpath.basename(path)) for action in actions)}
    # A program can write a script in ways that the log does not show.
    new_scripts = scripts - files.paths - set(tests_among(list(scripts)))
    return sorted(written | new_scripts)


def warning_of(paths: Sequence[str], root: str) -> str:
    """`paths` start at `root`, the repository's folder in the container."""
    shown = [posixpath.normpath(posixpath.join(root, path)) if path.startswith("../") else path for path in paths]
    return (
        f"The check runs what the agent wrote or changed, and what is not pinned: {', '.join(shown)}. A recovery can "
        "pass by editing that. Pass a --check that runs the project's own tests, or --pin a file that the commit has."
    )


def _scripts(calls: Sequence[RunnerCall], layout: Layout) -> set[str]:
    """Return the scripts that are run as tests. A call's filters hold its script's name, or its path."""
    scripts: set[str] = set()
    for call in calls:
        if call.runner == "script":
            words = calls_in(call.text)[-1].argv
            named = [word for word in words if call.filters & {word, posixpath.basename(word)}]
            scripts.update(layout.from_root(word, call.surroundings.cwd) for word in named[:1])
    return scripts
