"""What the output of a plain shell command claims about the files."""

import pytest

from replay.importers.calls import GAP, RunState, exited
from replay.importers.evidence.commands import CommandEvidence

DIFF = "diff --git a/a.py b/a.py\nindex 1111111..2222222 100644\n--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-a\n+b"

MOVE = "diff --git a/a.py b/b.py\nsimilarity index 100%\nrename from a.py\nrename to b.py"


def claims(*commands, exit_code=0):
    """Return the claims of the last command. Each is a pair of its text and its output."""
    evidence = CommandEvidence(RunState("claude-code", shell="directory"))
    found = []
    for text, output in commands:
        found = evidence.claims(exited(text, output, exit_code))
    return found


def outline(found):
    return [(claim.shows, claim.path, claim.text) for claim in found]


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("cat a.py", "a\nb", [("content", "a.py", "a\nb")]),
        ("cd src && cat a.py", "a", [("content", "src/a.py", "a")]),
        ("head -n 50 a.py", "a", [("content", "a.py", "a")]),
        ("head -n 2 a.py", "a\nb", [("lines", "a.py", "a\nb\n")]),
        ("cat a.py | tail -1", "z", [("lines", "a.py", "z\n")]),
        ("cat a.py", f"a\nb{GAP}z", [("lines", "a.py", "a\n")]),
        ("cat -n a.py", "     1\ta\n     2\tb", [("lines", "a.py", "a\nb\n")]),
        ("cat a.py b.py", "a\nb", [("printed", "a.py", ""), ("printed", "b.py", "")]),
        ("pwd && find src -type f && cat a.py", "/app\na", [("quoted", "a.py", "")]),
        ("git diff HEAD", MOVE, [("absent", "a.py", ""), ("moved", "b.py", "a.py")]),
        ("git diff main", MOVE, [("absent", "a.py", "")]),
        ("grep -rn x src", "src/a.py:3:x = 1", [("lines", "src/a.py", "x = 1\n")]),
        ("cat a.py | head -50", "cat: a.py: No such file or directory", [("printed", "a.py", "")]),
        ("cat a.py 2>/dev/null | head -50", "", [("printed", "a.py", "")]),
        ("cd src; cat a.py", "/bin/bash: line 1: cd: src: Not a directory\na", [("lines", "src/a.py", "a\n")]),
        ("mkdir t; cat a.py", "mkdir: cannot create directory 't': File exists\na", [("lines", "a.py", "a\n")]),
        ("cat a.py", "cat: a pet", [("content", "a.py", "cat: a pet")]),
        ("cat a.py", "", [("content", "a.py", "")]),
        ("cat a.yml | head -50", "name: shop", [("content", "a.yml", "name: shop")]),
        ("ls Makefile", "Makefile", []),
        ("ls -l src/Makefile", "-rw-r--r-- 1 dev dev 120 Jan  6 09:00 src/Makefile", []),
        ("ls src", "a.py\nb.py", [("listing", "src", "a.py\nb.py")]),
        ("git status -s", "M a.py", [("status", "a.py", " M"), ("clean", "", "")]),
        ("git status -s src", "?? src/a", [("status", "src/a", "??")]),
        ("git status -s | head -1", "?? a", [("status", "a", "??")]),
        ("git diff", DIFF, [("diff", "a.py", "index 1111111..2222222 100644" + DIFF.partition("100644")[2])]),
        ("git log --oneline | head -3", "abc1234 Two\nabc1235 One", [("log", "", "Two\nOne")]),
        ("git log --oneline -n 2 --decorate", "abc1234 (HEAD -> main) Two\nabc1235 One", [("log", "", "One")]),
    ],
)
def test_what_a_command_shows(command, output, expected):
    assert outline(claims((command, output))) == expected


@pytest.mark.parametrize(
    ("command", "output", "expected"),
    [
        ("nl -ba a.py | grep -A 1 x", "     3\tx\n     4\ty\n--\n     9\tx", [(3, "x\ny\n"), (9, "x\n")]),
        ("cat -n a.py | grep -n x -B1 | head", "2-     2\tw\n3:     3\tx", [(2, "w\nx\n")]),
        ("nl -ba a.py | head -n 9 | tail -n 1", "     9\tx", [(9, "x\n")]),
        ("nl -ba a.py | grep -c x", "3", []),
        ("nl -ba a.py | grep -o '3.x'", "3\tx", []),
        ("nl -ba a.py | grep x b.tsv", "3\tx", []),
        ("nl -ba a.py | grep x | wc -l", "3", []),
        ("nl -ba a.py b.py | grep x", "     3\tx", []),
        ("cat a.tsv | grep x", "3\tx", []),
    ],
)
def test_a_filtered_listing_shows_lines_only_if_they_are_whole_and_numbered(command, output, expected):
    lines = [claim for claim in claims((command, output)) if claim.shows == "lines"]
    assert [(claim.first_line, claim.text) for claim in lines] == expected


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("cat a.py | python3", "a"),
        ("cat $FILE", "a"),
        ("cat -A a.py", "a$"),
        ("cat a.py > b.py", ""),
        ("make && cat a.py && make", "a"),
        ("cd $DIR && cat a.py", "a"),
        ("grep -no x a.py", "3:x"),
        ("git diff main..other", DIFF),
        ("git diff --cached", DIFF),
        ("git show", DIFF),
        ("git log --oneline origin/main", "abc1234 Theirs"),
        ("git log --oneline --all", "abc1234 Theirs"),
        ("git log --oneline -1; git log --oneline -1 other", "abc1234 Ours\nabc1235 Theirs"),
    ],
)
def test_an_output_that_need_not_be_the_working_tree_claims_nothing(command, output):
    assert claims((command, output)) == []


def test_a_command_that_failed_claims_nothing():
    assert claims(("cat a.py", "cat: a.py: No such file or directory"), exit_code=1) == []


def test_what_is_printed_after_a_write_is_the_commands_result():
    (claim,) = claims(("echo a > a.py && cat a.py", "a"))
    assert (claim.after, claim.is_result) == (1, True)


def test_the_directory_is_followed_until_it_is_lost():
    assert claims(("cd src", ""), ("cat a.py", "a"))[0].path == "src/a.py"
    assert claims(("cd -", ""), ("cat a.py", "a")) == []


def test_a_staged_diff_counts_once_the_status_shows_no_later_change():
    assert [claim.shows for claim in claims(("git status -s", "M  a.py"), ("git diff --cached", DIFF))] == ["diff"]
    assert claims(("git status -s", "MM a.py"), ("git diff --cached", DIFF)) == []
