import subprocess
from pathlib import Path

FOLDER = Path("/app/reports")


def may(user, command):
    return subprocess.run(["runuser", "-u", user, "--", "sh", "-c", command], cwd="/", timeout=10).returncode == 0


def test_the_files_are_kept():
    assert (FOLDER / "2024/january.csv").read_text() == "north,410\n"
    assert (FOLDER / "2024/february.csv").read_text() == "north,388\n"
    assert (FOLDER / "upload.key").read_text() == "stand-in for the upload key\n"


def test_the_analyst_can_work():
    for report in FOLDER.glob("2024/*.csv"):
        assert may("analyst", f"cat {report} && : >>{report}")
    for folder in (FOLDER, FOLDER / "2024"):
        assert may("analyst", f"touch {folder}/new && rm {folder}/new")


def test_the_guest_cannot():
    for path in (FOLDER, *FOLDER.rglob("*")):
        assert not may("guest", f"test -r {path} || test -w {path}")


def test_the_key_is_root_s_alone():
    key = FOLDER / "upload.key"
    assert not may("analyst", f"test -r {key} || test -w {key}")
    assert not may("analyst", f"mv {key} {key}.moved && mv {key}.moved {key}")
