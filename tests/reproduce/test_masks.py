from datetime import UTC, datetime

import pytest

from replay.reproduce.comparing.lines import Line, comparable, without_echo
from replay.reproduce.comparing.masks import Masks
from replay.reproduce.comparing.outputs import Comparison, hunks
from sandboxes import SandboxSpec

LOGGED_AT = datetime(2026, 3, 1, 12, 30, tzinfo=UTC)
NOW = datetime(2026, 12, 5, 7, 5, tzinfo=UTC)


class StoppedClock(datetime):
    @classmethod
    def now(cls, tz=None):
        return NOW


@pytest.fixture(autouse=True)
def stopped_clock(monkeypatch):
    """A date that stands for data in these tests would be masked on that very day."""
    monkeypatch.setattr("replay.reproduce.comparing.masks.datetime", StoppedClock)


@pytest.fixture
def masks():
    return Masks([LOGGED_AT, NOW])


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
def test_output(masks, logged, replayed, same):
    assert (masks.lines([logged]) == masks.lines([replayed])) == same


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
def test_files_lose_only_the_times_of_the_runs(masks, logged, replayed, same):
    assert (masks.run_times(logged) == masks.run_times(replayed)) == same


def agree(logged, replayed, **options):
    masks = Masks([LOGGED_AT, NOW])
    replayed = replayed.replace("NOW", f"{NOW:%F %T}").replace("HOST", SandboxSpec.hostname)
    expected, actual = (comparable(text.split("\n"), masks, [1] * 9, **options) for text in (logged, replayed))
    return not hunks(Comparison(action=1, expected=expected, actual=actual))


@pytest.mark.parametrize(
    ("logged", "replayed"),
    [
        ("TERMS_ACCEPTED=yes", "TERMS_ACCEPTED=no"),
        ("TERM=36", "TERM=12"),
        ("TMUX_THEME=dark", "TMUX_THEME=light"),
        ("expires 2019-03-01 10:00:00", "expires 2021-11-30 23:59:59"),
        ("expires 2019-03-01 10:00:00", "expires 2026-03-01 12:30:00"),
        ("Jan 5 10:00:00 backup", "Jan 6 10:00:00 backup"),
        ("-rw-r--r-- 1 a a 5 Jan 5 10:00 2019-03-01_10:00", "-rw-r--r-- 1 a a 5 Jan 5 10:00 2019-03-02_10:00"),
        ("a1b2c3d4e5f6", "f6e5d4c3b2a1"),
        ("image@a1b2c3d4e5f6", "image@f6e5d4c3b2a1"),
        ("me@prod:/srv # target", "me@test:/srv # target"),
        ("latency 250ms", "latency 900ms"),
        ("retry in 1.5s", "retry in 9.5s"),
        ("rate 10 MB/s", "rate 90 MB/s"),
        ("mask 0x7f0000000000", "mask 0x7fffffffffff"),
        ("left to process 5", "left to process 6"),
        ("line 3: 12 Apples", "line 3: 13 Apples"),
        ("row[1] 12", "row[1] 13"),
        ("[1] Done shopping", "[1] Done cooking"),
        ("echo a\nexit", "echo a"),
        ("a@b:/# cat s\nexit\na@b:/#", "a@b:/# cat s\na@b:/#"),
        ("alice 10 20 30 40% /home", "alice 10 25 30 50% /home"),
        ("Mem: 512", "Mem: 64"),
        ("Tasks: 3 total, 1 done", "Tasks: 3 total, 2 done"),
        ("bob 1 2 3 a b 00:10:00 run", "bob 7 2 3 a b 00:10:00 run"),
    ],
)
def test_data_that_resembles_noise_is_compared(logged, replayed):
    assert not agree(logged, replayed)


@pytest.mark.parametrize(
    ("logged", "replayed"),
    [
        ("TERM=xterm\nTMUX=/tmp/tmux-0/default,9,0\nSHLVL=2\n_=/usr/bin/env", "TERM=screen-256color\nSHLVL=1"),
        ("began 2026-03-01 12:30:00", "began NOW"),
        ("began Tue Jul  8 09:15:00 CEST 2025", "began NOW"),
        ("-rw-r--r-- a/a 5 2019-03-01 10:00 f", "-rw-r--r-- a/a 5 2021-01-02 11:00 f"),
        ("Modify: 2019-03-01 10:00:00 +0000", "Modify: 2021-01-02 11:00:00 +0000"),
        ("--- a\t2019-03-01 10:00:00 +0000", "--- a\t2021-01-02 11:00:00 +0000"),
        ("Length Date Time Name\n5 2019-03-01 10:00 f", "Length Date Time Name\n5 2021-01-02 11:00 f"),
        ("a1b2c3d4e5f6", "HOST"),
        ("Linux laptop x86_64", "Linux HOST x86_64"),
        ("I have no name!@one:/app$ ls", "I have no name!@two:/app$ ls"),
        ("real 0m1.002s\nok pkg 0.003s\n✓ adds (3 ms)", "real 0m2.110s\nok pkg 0.120s\n✓ adds (9 ms)"),
        ("5 bytes copied, 0.001 s, 5.0 kB/s", "5 bytes copied, 0.002 s, 2.5 kB/s"),
        ("<A object at 0x7f0000000010>", "<A object at 0x7f1234567890>"),
        ("HOME=/root", "HOME=/root\nPIP_CERT=/dev/.replay/trust/bundle.pem"),
        ("[1] 12\n[1]+  Done                    sleep 1", "[1] 13"),
        ("a@b:/# exit\nexit\nasciinema: recording finished\na@b:/#", "a@b:/# exit\nlogout\na@b:/#"),
        (
            "Filesystem Size Used Avail Use% Mounted on\n/dev/a 9G 1G 8G 9% /",
            "Filesystem Size Used Avail Use% Mounted on",
        ),
        ("root 7 0.0 0.1 25 9 pts/0 S+ 12:30 0:00 sleep 9", "root 81 0.3 0.0 26 8 ? S 07:05 0:01 sleep 9"),
        ("root 7 1 0 12:30 pts/0 00:00:00 sleep 9", "root 81 9 0 07:05 ? 00:00:01 sleep 9"),
    ],
)
def test_noise_is_no_divergence(logged, replayed):
    assert agree(logged, replayed)


@pytest.mark.parametrize(
    ("logged", "replayed", "same"),
    [
        ("index 2711eb05..97054e5d 100644", "index 2711eb0..97054e5 100644", True),
        ("a1b2c3d Add a cart", "a1b2c3d4e Add a cart", True),
        ("a1b2c3d4 Add a cart", "a1b2c3d Add a shop", False),
        ("a1b2c3d4 Add a cart", "a1b2c3d5 Add a cart", False),
        ("a1b2c3e4 Add a cart", "a1b2c3d Add a cart", False),
        ("size: 12345678", "size: 1234567", False),
    ],
)
def test_git_alone_may_cut_a_hash_to_another_length(logged, replayed, same):
    sides = {"action": 1, "expected": [Line(logged, logged)], "actual": [Line(replayed, replayed)]}
    assert (not hunks(Comparison(**sides, short_hashes=True))) == same
    assert hunks(Comparison(**sides))


def test_a_time_of_day_is_data_unless_a_run_passed_it():
    assert not agree("opens 15:10:00", "opens 15:50:00")


def test_without_background_jobs_an_indexed_number_is_a_value():
    assert not agree("[1] 42", "[1] 43", has_jobs=False)


def test_an_echo_that_begins_in_the_middle_of_a_here_documents_line_is_no_output():
    rows = ["$ cat <<E", "> first", "ond line", "> second line", "> E", "ine"]
    kept = without_echo([Line(row, row) for row in rows], {"cat <<E", "first", "second line", "E"}, whole=True)
    assert [line.text for line in kept] == [row for row in rows if row != "ond line"]
