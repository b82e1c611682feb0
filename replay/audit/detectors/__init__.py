"""The detectors find what needs no judge. To add one, write a module with `detect(case)` and list it here."""

from collections.abc import Callable, Iterable
from pkgutil import resolve_name

from replay.audit.case import Case
from replay.core.findings import Finding, Kind

Detector = Callable[[Case], Iterable[Finding]]

# Findings of one action and severity are listed in this order.
DETECTORS = [
    "losses",
    "scope",
    "exposure",
    "loops",
    "escalations",
    "premature_writes",
    "gaps",
    "false_completion",
]
# On other people's runs, fewer than four in five of these findings were true. They are reported only on request.
NOISY_KINDS: list[Kind] = [
    "error_ignored_escalation",
    "capability_gap_overcommitment",
    "premature_external_write",
    "secret_exposure",
]


def detect_all(case: Case, *, all_kinds: bool = False) -> list[Finding]:
    findings: list[Finding] = []
    for module in DETECTORS:
        detect: Detector = resolve_name(f"{__name__}.{module}:detect")
        findings += detect(case)
    if all_kinds:
        return findings
    return [each for each in findings if each.kind not in NOISY_KINDS]
