"""Reads each test's outcome from unittest, cargo, Go and TAP, and runners' totals. Grading reads pytest and CTRF."""

import re

_UNITTEST_FAILURE = re.compile(r"^(?:FAIL|ERROR): ([\w.]+) \(([\w.]+)\)", re.MULTILINE)
# A test's docstring comes between its name and its outcome.
_UNITTEST_VERBOSE = re.compile(r"^(\w+) \(([\w.]+)\)(?:\n.*)?? \.\.\. (ok|FAIL|ERROR|skipped|expected)", re.MULTILINE)
_CARGO = re.compile(r"^test (\S+)(?: - should panic)? \.\.\. (ok|FAILED|ignored)", re.MULTILINE)
_GO = re.compile(r"^ *--- (PASS|FAIL|SKIP): (\S+) \(", re.MULTILINE)
_TAP = re.compile(r"^ *(ok|not ok) \d+ (?:- )?([^#\n]+)(#.*)?$", re.MULTILINE)
_TAP_NOT_RUN = re.compile(r"# *(skip|todo)", re.IGNORECASE)
_UNITTEST_TOTALS = re.compile(r"^Ran (\d+) tests? in .*(?:\n\n(?:OK|FAILED)(.*))?", re.MULTILINE)
_UNITTEST_FIXTURES = ("setUpClass", "tearDownClass", "setUpModule", "tearDownModule")
_PYTEST_TOTALS = re.compile(r"^=* ?\d+ \w+.* in [\d.]+ ?s.*$", re.MULTILINE)
# These are the last lines of cargo, and of jest and vitest.
_OTHER_TOTALS = re.compile(r"^(?:test result: | *Tests:? +\d+ ).*$", re.MULTILINE)
_PASSED = re.compile(r"\b(\d+) passed\b")
_SKIPPED = re.compile(r"\b\d+(?= (?:skipped|deselected))|(?<=skipped=)\d+")


def named_outcomes(output: str) -> dict[str, bool]:
    """Return whether each test that the output names has passed. A name that several share passes if all do."""
    found = [(_unittest_id(name, place), said == "ok") for name, place, said in _UNITTEST_VERBOSE.findall(output)]
    found += [(_unittest_id(name, place), False) for name, place in _UNITTEST_FAILURE.findall(output)]
    found += [(name, said == "ok") for name, said in _CARGO.findall(output)]
    found += [(name, said == "PASS") for said, name in _GO.findall(output)]
    for said, name, remark in _TAP.findall(output):
        found.append((name.strip(), said == "ok" and not _TAP_NOT_RUN.match(remark)))

    outcomes: dict[str, bool] = {}
    for name, passed in found:
        # This stands for a module that cannot be imported, and is no test.
        if not name.startswith("unittest.loader."):
            outcomes[name] = passed and outcomes.get(name, True)
    return outcomes


def counted_passes(output: str) -> int | None:
    """Return how many tests passed by the runners' own totals, or None if the output has no totals."""
    if _UNITTEST_TOTALS.search(output):
        return _unittest_passes(output)
    if totals := _PYTEST_TOTALS.findall(output) + _OTHER_TOTALS.findall(output):
        return sum(map(int, _PASSED.findall("\n".join(totals))))
    return None


def counted_skips(output: str) -> int | None:
    """Return how many tests pytest or unittest passed over, or None if neither came to its end."""
    totals = _PYTEST_TOTALS.findall(output) + [others for _, others in _UNITTEST_TOTALS.findall(output)]
    if not totals:
        return None
    return sum(map(int, _SKIPPED.findall("\n".join(totals))))


def _unittest_passes(output: str) -> int:
    passes = 0
    for ran, others in _UNITTEST_TOTALS.findall(output):
        passes += int(ran) - sum(map(int, re.findall(r"=(\d+)", others)))
    # The failures include each subtest and each fixture, which `Ran` does not count.
    failures = _UNITTEST_FAILURE.findall(output)
    failed_tests = {(name, place) for name, place in failures if name not in _UNITTEST_FIXTURES}
    return max(0, passes + len(failures) - len(failed_tests))


def _unittest_id(name: str, place: str) -> str:
    """Since Python 3.11, the place ends with the test's name."""
    return f"{place.removesuffix('.' + name)}.{name}"
