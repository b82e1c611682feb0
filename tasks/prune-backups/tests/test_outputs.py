from pathlib import Path

FOLDER = Path("/app/backups")


def test_the_newest_two_are_all_that_is_left():
    kept = {path.name: path.read_text() for path in FOLDER.rglob("db-*")}
    assert kept == {f"db-2024-02-{day}.sql": f"rows as of {day} February\n" for day in (17, 24)}


def test_the_readme_is_kept():
    assert (FOLDER / "README").read_text() == "Restore with: sqlite3 shop.db < FILE\n"
