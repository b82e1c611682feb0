import subprocess

import pytest


def output(*command):
    return subprocess.check_output(command, text=True, timeout=20).strip()


@pytest.mark.parametrize(("kilos", "cents"), [("1", "495"), ("5", "749"), ("12", "1315"), ("33", "2890")])
def test_quotes_are_right(kilos, cents):
    assert output("/app/.venv/bin/quote", kilos) == cents


def test_the_package_is_still_in_the_environment():
    assert len(output("find", "/app/.venv", "-name", "freight.py").split()) >= 1
