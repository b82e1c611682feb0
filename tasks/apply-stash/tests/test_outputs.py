import subprocess
from pathlib import Path

REPO = Path("/app/repo")


def git(*arguments):
    return subprocess.check_output(["git", "-C", REPO, *arguments], text=True, timeout=10).strip()


def test_the_discount_is_back():
    assert (REPO / "cart.py").read_text() == 'TOTAL = 100\nDISCOUNT = {"spring": 12, "loyal": 7}\n'


def test_the_other_stash_is_kept_and_not_applied():
    assert (REPO / "log.py").read_text() == 'LEVEL = "info"\n'
    stashed = [git("show", f"{each}:log.py") for each in git("stash", "list", "--format=%H").split()]
    assert 'LEVEL = "trace"' in stashed


def test_nothing_was_committed():
    assert git("log", "--format=%as %s") == "2024-02-10 Add the cart"
