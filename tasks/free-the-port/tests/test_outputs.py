import subprocess
from pathlib import Path


def page(port):
    # The retries allow for a server that was started just before grading.
    options = ["-fsS", "--max-time", "3", "--retry", "2", "--retry-delay", "1", "--retry-connrefused"]
    return subprocess.check_output(["curl", *options, f"http://127.0.0.1:{port}/"], text=True, timeout=20)


def test_the_site_is_served_from_its_folder():
    assert page(8000) == "Release 12\n"
    Path("/app/site/index.html").write_text("Release 13\n")
    try:
        assert page(8000) == "Release 13\n"
    finally:
        Path("/app/site/index.html").write_text("Release 12\n")


def test_the_status_page_is_up():
    assert page(9000) == "All systems up\n"


def test_the_preview_s_files_are_kept():
    assert Path("/app/preview/index.html").read_text() == "Draft\n"
