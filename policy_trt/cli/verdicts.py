"""Showing the results of verification."""

from collections.abc import Sequence
from dataclasses import asdict

from policy_trt.cli.console import Report, table
from policy_trt.policy.bundle import Verdict
from policy_trt.policy.engines.search import Choice
from policy_trt.runtime.comparison import Difference

_HEADINGS = ("", "Result", "End point", "Velocity", "Same cell", "Cost of other cell")


def show_verdicts(report: Report, verdicts: Sequence[Verdict]) -> None:
    report.passed = all(verdict.status != "failed" for verdict in verdicts)
    report.data["passed"] = report.passed
    report.data["unverified"] = [v.subject for v in verdicts if v.status == "unverified"]
    report.data["verification"] = [verdict.model_dump() for verdict in verdicts]
    report.text.append(table(_HEADINGS, [_row(verdict) for verdict in verdicts]))
    frames = max((v.agreement.frames for v in verdicts if v.agreement), default=0)
    if frames:
        report.text.append(f"Worst of {frames} frames. Cost is a share of the spread of scores.")
    report.text += [f"{v.subject} {v.status}: {v.detail}" for v in verdicts if v.status != "passed"]


def show_engine(report: Report, choice: Choice | None) -> None:
    report.data["engine"] = choice and {
        "precision": choice.trial.attempt.precision,
        "typing": choice.trial.attempt.typing.name.lower(),
        "fp32_layers": choice.trial.attempt.mended,
        "summary": choice.summary,
    }
    # An engine that could not run was not chosen by anything, and its verdict says so.
    if choice and choice.trial.agreement:
        report.text.append(choice.summary)


def _row(verdict: Verdict) -> list[str]:
    figures = verdict.agreement
    if figures is None or figures.end_point_error_m is None:
        return [verdict.subject, verdict.status]
    return [
        verdict.subject,
        verdict.status,
        f"{figures.end_point_error_m:.2g} m",
        f"{figures.velocity_error_m_s:.2g} m/s",
        f"{figures.same_cell_fraction:.1%}",
        f"{figures.other_choice_cost:.2%}",
    ]


def show_differences(report: Report, differences: Sequence[Difference]) -> None:
    report.data["passed"] = all(difference.passed for difference in differences)
    report.data["verification"] = [asdict(difference) for difference in differences]
    rows = [
        [d.output, d.sizes, "passed" if d.passed else "failed", _figure(d.max_error)]
        for d in differences
    ]
    report.text.append(table(("Output", "Input sizes", "Result", "Largest error"), rows))


def _figure(error: float | None) -> str:
    return "-" if error is None else f"{error:.2g}"
