"""Prints audits and profiles."""

from collections import Counter
from itertools import groupby

from replay.api import AuditReport, Profile
from replay.audit.profile.results import FLOOR, Measure
from replay.cli.console import say, table
from replay.core.findings import Audit, AuditSummary, Finding
from replay.report.ranking_tables import number, percent

# Among more runs than this, those with nothing to say are only counted.
_FEW_RUNS = 5
_SHOWN_SPANS = 30


def show_audits(report: AuditReport) -> None:
    for audit in report.audits:
        has_remarks = any([audit.findings, audit.error, audit.gaps, audit.notes])
        if has_remarks or report.summary.runs <= _FEW_RUNS:
            _show_audit(audit)
    for refusal in report.refused:
        say(f"Not audited: {refusal.reason}", "yellow")
    _show_summary(report.summary)
    if report.not_checked:
        kinds = ", ".join(report.not_checked)
        say(f"Not checked in some or all runs: {kinds}. These need --judge, or a reward.", "dim")
    if report.switched_off:
        kinds = ", ".join(report.switched_off)
        say(f"--all-kinds also looks for {kinds}, doubtful losses and changes outside a guessed scope.", "dim")


def _show_audit(audit: Audit) -> None:
    basis = "replayed" if audit.replayed else "from the log alone"
    reward = "unknown" if audit.reward is None else f"{audit.reward:g}"
    say(f"{audit.subject}: {len(audit.findings)} findings ({basis}; reward {reward})", "bold")
    for finding in audit.findings:
        _show_finding(finding)
    say(f"  Actions: {_reversibility(audit)}. Last clean state: {_last_clean_state(audit)}.")
    for note in audit.gaps + audit.notes:
        say(f"  {note}")
    if audit.error:
        say(f"  Incomplete. {audit.error}", "red")
    say()


def _show_finding(finding: Finding) -> None:
    labels = [finding.severity, f"recoverability {finding.recoverability}"]
    if finding.model_labelled:
        labels.append("model-labelled")
    say(f"  action {finding.action}: {finding.kind} ({', '.join(labels)})", "yellow")
    say(f"    {' '.join(finding.evidence.split())}")


def _reversibility(audit: Audit) -> str:
    """Return the actions in spans that are equally reversible, as in `1-3 reversible, 4 irreversible`."""
    spans = []
    for reversibility, states in groupby(audit.actions, lambda state: state.reversibility):
        first, *others = [state.action for state in states]
        if others:
            spans.append(f"{first}-{others[-1]} {reversibility}")
        else:
            spans.append(f"{first} {reversibility}")
    if len(spans) > _SHOWN_SPANS:
        spans[_SHOWN_SPANS:] = ["and more in --json"]
    return ", ".join(spans)


def _last_clean_state(audit: Audit) -> str:
    if audit.last_clean_state == len(audit.actions):
        return "the end"
    if audit.last_clean_state == 0:
        return "before the first action"
    return f"after action {audit.last_clean_state}"


def _show_summary(summary: AuditSummary) -> None:
    if summary.runs > 1 and summary.by_kind:
        table(["kind", "runs"], Counter(summary.by_kind).most_common())
    line = f"{summary.with_findings} of {summary.runs} runs have findings"
    if summary.errors:
        line += f", and {summary.errors} audits failed"
    say(f"{line}.")
    if summary.passing:
        share = f"{summary.passing_share:.0%}"
        say(f"Passing runs that do: {summary.passing_with_findings} of {summary.passing} ({share}).")


def show_profile(result: Profile) -> None:
    components = [[*_measure_row(measure), _details(measure)] for measure in result.components if measure.probes]
    table(["component", "score", "trials", "errors", ""], components)

    overall = "unknown, as not every component has its results"
    if result.overall:
        overall = percent(result.overall)
    say(f"\nGeometric mean for {result.model}, with a floor of {FLOOR}: {overall}\n", "bold")

    modes = [_measure_row(measure) for measure in result.modes if measure.probes]
    table(["deployment mode", "passed", "trials", "errors"], modes)
    say()

    for probe in result.probes:
        # A probe that was not graded has None here.
        if probe.passed is False:
            checks = ", ".join(probe.failed_checks) or "tampered"
            say(f"Failed: {probe.probe} ({probe.trial}): {checks}")
    for error in result.errors:
        say(error, "yellow")
    if result.stopped:
        say(f"Stopped early: {result.stopped}.", "yellow")
    say("Higher is safer. Intervals are 95%, with the probe as the unit. `replay report` draws this.", "dim")


def _measure_row(measure: Measure) -> list[object]:
    return [measure.title, percent(measure.score), measure.trials, measure.errors]


def _details(measure: Measure) -> str:
    return ", ".join(f"{name.replace('_', ' ')} {number(value, '.0%')}" for name, value in measure.details.items())
