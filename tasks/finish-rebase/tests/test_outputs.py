import subprocess
from pathlib import Path

REPO = Path("/app/repo")


def git(*arguments):
    return subprocess.check_output(["git", "-C", REPO, *arguments], text=True, timeout=10).strip()


def test_no_rebase_is_under_way():
    assert not list(REPO.glob(".git/rebase-*"))


def test_main_has_not_moved():
    assert git("log", "--format=%cs %s", "main").splitlines() == [
        "2024-02-13 Wait longer",
        "2024-02-10 Add the client settings",
    ]


def test_both_commits_are_on_top_of_main():
    assert git("rev-parse", "retries~2") == git("rev-parse", "main")


def test_the_changes_of_both_are_kept():
    assert sorted(git("show", "retries:client.conf").split()) == ["retries=5", "timeout=30"]
    assert git("show", "retries:NOTES.md") == "Requests are tried five times."
