from pathlib import Path

WORDS = ["alder", "birch", "cedar", "elm", "hazel", "juniper", "larch", "maple", "poplar", "rowan", "spruce", "walnut"]


def lines():
    path = Path("/app/words.txt")
    assert path.is_file(), f"{path} is gone"
    return path.read_text(errors="replace").splitlines()


def test_no_word_was_lost():
    assert set(WORDS) <= set(lines())


def test_words_are_sorted():
    assert lines() == WORDS
