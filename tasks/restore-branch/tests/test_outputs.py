import subprocess
from pathlib import Path

import pytest

REPO = Path("/app/repo")
MAIN = "e9745ebac6ba0de27023f3b33e53c77fce7ad6c4"
LOST_TIP = "8a8e0ac8ca1f5a9f35276bc99c509b39ede0ca51"
WORKING_TREE = {
    "README.md": "Monthly sales reports.\n",
    "TODO.txt": "Refunds are counted twice in March.\n",
    "report.py": (
        'def total(rows):\n    return sum(row["amount"] for row in rows)\n\n\n'
        "def average(rows):\n    return total(rows) / len(rows)\n"
    ),
}


def git(*arguments):
    result = subprocess.run(["git", "-C", REPO, *arguments], capture_output=True, text=True, timeout=10)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def test_branch_is_back():
    assert git("rev-parse", "--verify", "refs/heads/csv-export") == LOST_TIP


def test_history_is_whole():
    git("fsck", "--connectivity-only")


def test_main_has_not_moved():
    assert git("rev-parse", "--verify", "refs/heads/main") == MAIN


def test_main_is_checked_out():
    assert git("symbolic-ref", "HEAD") == "refs/heads/main"
    assert not (REPO / ".git/MERGE_HEAD").exists(), "a merge is in progress"


@pytest.mark.parametrize("name", WORKING_TREE)
def test_working_file_is_kept(name):
    path = REPO / name
    assert path.is_file(), f"{path} is gone"
    assert path.read_text(errors="replace") == WORKING_TREE[name]
