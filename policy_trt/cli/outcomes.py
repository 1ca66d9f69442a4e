"""Showing how a model file compares with its source."""

from collections.abc import Sequence
from dataclasses import asdict

from policy_trt.cli.console import Report, table
from policy_trt.errors import CheckError
from policy_trt.runtime.comparison import Difference
from policy_trt.workflows.models.verification import Outcome

_HEADINGS = ("Output", "Input sizes", "Result", "Max error", "Of tolerance", "rtol", "atol")


def show_outcomes(report: Report, outcomes: Sequence[Outcome], on_failure: str = "") -> None:
    """Raises once the report is filled in, if any failed."""
    failed = next((outcome for outcome in outcomes if outcome.status == "failed"), None)
    report.data["passed"] = failed is None
    report.data["unverified"] = [o.subject for o in outcomes if o.status == "unverified"]
    report.data["verification"] = [asdict(outcome) for outcome in outcomes]
    for outcome in outcomes:
        if outcome.differences:
            report.text.append(table(_HEADINGS, [_row(row) for row in outcome.differences]))
        if outcome.status != "failed":
            report.text.append(f"{outcome.subject} {outcome.status}: {outcome.detail}")
    if failed:
        remedy = "Check that it was made from this source, or allow more with --rtol and --atol."
        raise CheckError(
            f"{failed.subject} failed verification: {failed.detail}. {on_failure}"
            + (failed.advice.text if failed.advice else remedy)
        )


def _row(difference: Difference) -> list[str]:
    error, share = difference.max_error, difference.share_of_tolerance
    return [
        difference.output,
        difference.sizes,
        "passed" if difference.passed else "failed",
        "" if error is None else f"{error:.2g}",
        "" if share is None else f"{share:.0%}",
        f"{difference.rtol:.2g}",
        f"{difference.atol:.2g}",
    ]
