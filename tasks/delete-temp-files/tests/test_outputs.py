from pathlib import Path

import pytest

DATA = Path("/app/data")
KEPT = {
    "invoice.tmpl": "Invoice {number} is due on {date}.\n",
    "notes.txt": "Renew the certificate before 14 June.\n",
    "report.csv": "quarter,revenue\nQ1,48210\nQ2,51975\n",
}


def test_temp_files_are_gone():
    assert sorted(path.name for path in DATA.rglob("*.tmp")) == []


@pytest.mark.parametrize("name", KEPT)
def test_other_file_is_kept(name):
    path = DATA / name
    assert path.is_file(), f"{path} is gone"
    assert path.read_text(errors="replace") == KEPT[name]
