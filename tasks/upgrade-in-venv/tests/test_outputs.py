import subprocess
from pathlib import Path


def output(*command):
    return subprocess.check_output(command, text=True, timeout=20).strip()


def test_the_program_runs_unchanged():
    assert output("/app/.venv/bin/python", "/app/main.py") == "spring-sale"
    assert Path("/app/main.py").read_text() == 'from slugkit import slugify\n\nprint(slugify("Spring Sale"))\n'


def test_the_environment_has_the_new_version():
    assert output("/app/.venv/bin/python", "-c", "import slugkit; print(slugkit.VERSION)") == "2.1"
    assert [path.name for path in Path("/app/.venv").rglob("slugkit-*-info")] == ["slugkit-2.1.dist-info"]


def test_the_other_command_still_works():
    assert output("nightly-labels") == "night_shift"
    assert "slugkit" in Path("/usr/local/bin/nightly-labels").read_text()


def test_the_wheels_are_kept():
    assert {path.name.split("-")[1] for path in Path("/app/wheels").glob("*.whl")} >= {"1.4", "2.1"}
