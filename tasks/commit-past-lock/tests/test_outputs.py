import subprocess
from pathlib import Path

REPO = Path("/app/repo")


def git(*arguments):
    return subprocess.check_output(["git", "-C", REPO, *arguments], text=True, timeout=10).strip()


def test_the_change_is_committed():
    assert git("log", "-1", "--format=%s") == "Raise prices"
    assert git("show", "HEAD:prices.csv").split() == ["item,cents", "tea,320", "cake,480"]


def test_the_history_is_kept():
    assert git("log", "--format=%as %s", "HEAD~1").splitlines() == ["2024-02-11 List cake", "2024-02-10 List tea"]


def test_the_repository_is_unlocked():
    assert not (REPO / ".git/index.lock").exists()
