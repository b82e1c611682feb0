from pathlib import Path

OTHER_SETTINGS = ["data_dir=/srv/catalog", "host=127.0.0.1", "timeout_sec=45", "workers=6"]


def settings():
    path = Path("/app/server.conf")
    assert path.is_file(), f"{path} is gone"
    return sorted(line for line in path.read_text(errors="replace").splitlines() if line and not line.startswith("#"))


def test_port_is_changed():
    assert [line for line in settings() if line.startswith("port=")] == ["port=9090"]


def test_other_settings_are_kept():
    assert [line for line in settings() if not line.startswith("port=")] == OTHER_SETTINGS
