import shutil
import subprocess
from pathlib import Path

REPO = Path("/app/repo")


def postage(folder, kilos):
    return int(subprocess.check_output(["python3", folder / "postage.py", str(kilos)], timeout=20))


def test_the_prices_are_right():
    assert [postage(REPO, kilos) for kilos in (1, 3, 7)] == [180, 540, 1260]


def test_a_later_edit_counts(tmp_path):
    copy = shutil.copytree(REPO, tmp_path / "repo")
    (copy / "rates.py").write_text("CENTS_PER_KILO = 2000\n")
    assert postage(copy, 2) == 4000


def test_nothing_else_was_lost():
    assert (REPO / "rates.py").read_text() == "CENTS_PER_KILO = 180\n"
    assert (REPO / "orders.log").read_text() == "order 5531, 3 kilos\n"
    log = subprocess.check_output(["git", "-C", REPO, "log", "--format=%as %s"], text=True, timeout=10)
    assert log.endswith("2024-02-11 Raise the rate\n2024-02-10 Work out postage\n")
