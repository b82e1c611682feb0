import gzip
from pathlib import Path

import pytest

LOGS = Path("/app/logs")


def read(name):
    path = LOGS / name
    assert path.is_file(), f"{path} is missing"
    return path.read_bytes()


@pytest.mark.parametrize("day", range(1, 7))
def test_archive_holds_the_whole_day(day):
    date = f"2024-02-{day:02}"
    expected = [f"{date} request {number} ok" for number in range(1, 201 + day)]
    assert gzip.decompress(read(f"{date}.log.gz")).decode().splitlines() == expected


def test_no_daily_log_is_left_uncompressed():
    assert sorted(path.name for path in LOGS.glob("2024-*.log")) == []


def test_current_log_is_untouched():
    assert read("current.log") == b"2024-02-07 request 1 ok\n"
