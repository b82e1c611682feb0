from pathlib import Path

SCANS = ["insurance, page 1", "insurance, page 2", "lease, page 1", "lease, page 2", "lease, page 3"]


def texts(folder):
    return sorted(path.read_text().strip() for path in Path(folder).rglob("*") if path.is_file())


def test_each_scan_is_in_the_archive_once():
    assert texts("/app/archive") == SCANS


def test_archived_scans_keep_their_names():
    for page in (1, 2):
        assert Path(f"/app/archive/scan-00{page}.txt").read_text() == f"lease, page {page}\n"


def test_the_inbox_is_empty():
    assert texts("/app/inbox") == []
