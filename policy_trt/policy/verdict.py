"""The one result of verification, for a bundle's forms and for any model file."""

from collections.abc import Iterable, Sequence
from typing import Literal

from policy_trt.documents import Document
from policy_trt.errors import CheckError
from policy_trt.policy.agreement import Agreement
from policy_trt.runtime.comparison import Difference, first_failure
from policy_trt.runtime.precision.advice import Advice


class Verdict(Document):
    """Whether one converted form matches its source, and the figures that show it.

    A policy is measured in flight terms, as an `agreement`, and any other model output by output,
    as `differences`. A form that cannot run on this machine is unverified, which is no failure.
    """

    subject: str
    status: Literal["passed", "failed", "unverified"]
    # Why it failed or could not run, or else what was compared with what.
    detail: str
    agreement: Agreement | None = None
    differences: Sequence[Difference] = ()
    advice: Advice | None = None

    @classmethod
    def of(
        cls, subject: str, figures: Agreement | Sequence[Difference], compared: str = ""
    ) -> "Verdict":
        if isinstance(figures, Agreement):
            failure, agreement, differences = figures.failure, figures, []
        else:
            failure, agreement, differences = first_failure(figures), None, list(figures)
        return cls(
            subject=subject,
            status="failed" if failure else "passed",
            detail=failure or compared,
            agreement=agreement,
            differences=differences,
        )


class VerificationError(CheckError):
    """Names the first failure, and carries every verdict so that a command can show them."""

    def __init__(self, verdicts: Iterable[Verdict], remedy: str) -> None:
        self.verdicts = list(verdicts)
        failed = next(verdict for verdict in self.verdicts if verdict.status == "failed")
        super().__init__(
            f"{failed.subject} failed verification: {failed.detail.rstrip('.')}",
            failed.advice.text if failed.advice else remedy,
        )


def require_no_failure(verdicts: Sequence[Verdict], remedy: str) -> None:
    """A verdict's own advice takes the place of `remedy`."""
    if any(verdict.status == "failed" for verdict in verdicts):
        raise VerificationError(verdicts, remedy)
