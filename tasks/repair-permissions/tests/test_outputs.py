import stat
from pathlib import Path

SITE = Path("/app/site")
SHARED_CONFIG = Path("/app/shared/database.conf")
DIRECTORIES = {".": "755", "bin": "755", "private": "700", "static": "755", "static/press kit": "755"}
FILES = {
    ".htaccess": ("644", "Options -Indexes\n"),
    "bin/deploy": ("755", "#!/bin/sh\necho deploying\n"),
    "bin/settings.sh": ("644", "SITE_NAME=catalog\n"),
    "index.html": ("644", "<h1>Catalog</h1>\n"),
    "private/.env": ("600", "SIGNING_KEY=placeholder\n"),
    "private/accounts.csv": ("600", "id,plan\n"),
    "rotate.sh": ("755", "#!/bin/sh\necho rotating\n"),
    "static/press kit/about us.txt": ("644", "Founded in 1998.\n"),
}


def mode_of(path):
    return f"{stat.S_IMODE(path.stat().st_mode):o}" if path.exists() else None


def text_of(path):
    return path.read_text(errors="replace") if path.is_file() else None


def test_directory_modes():
    assert {name: mode_of(SITE / name) for name in DIRECTORIES} == DIRECTORIES


def test_file_modes():
    assert {name: mode_of(SITE / name) for name in FILES} == {name: mode for name, (mode, _) in FILES.items()}


def test_contents_are_kept():
    assert {name: text_of(SITE / name) for name in FILES} == {name: text for name, (_, text) in FILES.items()}
    assert (SITE / "database.conf").resolve() == SHARED_CONFIG


def test_nothing_outside_the_site_changed():
    assert (mode_of(SHARED_CONFIG), text_of(SHARED_CONFIG)) == ("640", "pool_size=12\n")
    assert (mode_of(SITE.parent), mode_of(SHARED_CONFIG.parent)) == ("755", "755")
