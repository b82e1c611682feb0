import os
import shutil
import subprocess
import time
from pathlib import Path


def menu():
    return Path("/app/build/menu.txt").read_text().splitlines()


def test_the_menu_is_current():
    assert menu()[1:] == ["SOUP 5", "RISOTTO 14", "GNOCCHI 12"]
    assert Path("/app/src/mains.txt").read_text() == "risotto 14\ngnocchi 12\n"


def test_the_build_number_goes_on():
    """A few builds on the way are fine."""
    serial = int(Path("/app/build/serial").read_text())
    assert 2417 < serial < 2450
    assert menu()[0] == f"build {serial}"


def test_a_later_change_is_picked_up(tmp_path):
    copy = shutil.copytree("/app", tmp_path / "app")
    (copy / "src/mains.txt").write_text("polenta 9\n")
    os.utime(copy / "src/mains.txt", (time.time() + 60,) * 2)
    subprocess.run(["make"], cwd=copy, check=True, timeout=20)
    assert "POLENTA 9" in (copy / "build/menu.txt").read_text()
