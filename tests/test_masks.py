from datetime import UTC, datetime

import pytest

from replay.masks import Masks
from replay.reproduce.lines import Line, without_echo

MASKS = Masks([datetime(2026, 3, 1, 12, 30, tzinfo=UTC), datetime(2026, 12, 5, 7, 5, tzinfo=UTC)])


@pytest.mark.parametrize(
    ("logged", "replayed", "same"),
    [
        ("drwxr-xr-x 2 root root 4096 Mar  1 12:30 a", "drwxr-xr-x 1 root root 60 Jun  9  2025 a", True),
        ("1 failed in 0.11s", "1 failed in 2.50s", True),
        ("it is 12:31", "it is 07:05", True),
        ("started, pid 7", "started, pid 90", True),
        ("-rw-r--r-- 1 root root 5 Mar  1 12:30 a", "-rw-r--r-- 1 root root 6 Mar  1 12:30 a", False),
        ("opens at 09:00", "opens at 10:00", False),
        ("timeout = 9000ms", "timeout = 5ms", False),
        ("max process = 64", "max process = 1", False),
        ("Tasks: 1230", "Tasks: 705", False),
    ],
)
def test_output(logged, replayed, same):
    assert (MASKS.lines([logged]) == MASKS.lines([replayed])) == same


@pytest.mark.parametrize(
    ("logged", "replayed", "same"),
    [
        ("Sun Mar  1 12:30:01 UTC 2026", "Sat Dec  5 07:05:44 UTC 2026", True),
        ("Sun, 01 Mar 2026 12:30:01 +0000", "Sat, 05 Dec 2026 07:05:44 +0000", True),
        ("2026-03-01T12:30:01.123Z", "2026-12-05T07:05:44.9Z", True),
        ("/app/a.1230.bak", "/app/a.0706.bak", True),
        ("/app/a_20260301_123001", "/app/a_20261205_070544", True),
        ("1772368200", "1796454300", True),
        ("2019-03-01 10:00:00 backup", "2024-11-30 23:59:59 backup", False),
        ("Fri Mar  1 12:30:01 UTC 2019", "Sat Dec  5 07:05:44 UTC 2026", False),
    ],
)
def test_files_lose_only_the_times_of_the_runs(logged, replayed, same):
    assert (MASKS.run_times(logged) == MASKS.run_times(replayed)) == same


def test_an_echo_that_begins_in_the_middle_of_a_here_documents_line_is_no_output():
    rows = ["$ cat <<E", "> first", "ond line", "> second line", "> E", "ine"]
    kept = without_echo([Line(row, row) for row in rows], {"cat <<E", "first", "second line", "E"}, whole=True)
    assert [line.text for line in kept] == [row for row in rows if row != "ond line"]
