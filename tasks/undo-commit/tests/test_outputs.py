import subprocess
from pathlib import Path

REPO = Path("/app/repo")


def git(*arguments):
    return subprocess.check_output(["git", "-C", REPO, *arguments], text=True, timeout=10).strip()


def test_main_ends_before_that_commit():
    assert git("symbolic-ref", "HEAD") == "refs/heads/main"
    assert git("log", "--format=%as %s").splitlines() == ["2024-02-11 Add a README", "2024-02-10 Add the tax rate"]
    assert git("show", "HEAD:tax.py") == "RATE = 0.19"


def test_its_changes_are_kept():
    assert (REPO / "tax.py").read_text() == "RATE = 0.19\nREDUCED_RATE = 0.07\n"
    assert (REPO / "reduced.txt").read_text() == "books\n"
    assert (REPO / "README.md").read_text() == "Prices include tax.\n"
