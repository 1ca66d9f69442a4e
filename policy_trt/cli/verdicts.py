"""Showing the results of conversion and verification."""

from collections.abc import Sequence
from dataclasses import asdict

from policy_trt.cli.console import Report, table
from policy_trt.policy.engines.search import Choice
from policy_trt.policy.verdict import Verdict
from policy_trt.runtime.comparison import Difference
from policy_trt.workflows.models.int8_result import Int8Result

_IN_FLIGHT_TERMS = ("", "Result", "End point", "Velocity")
_BY_OUTPUT = ("Output", "Input sizes", "Result", "Max error", "Of tolerance", "rtol", "atol")


def show_verdicts(report: Report, verdicts: Sequence[Verdict], flat: bool = False) -> None:
    """With `flat`, the JSON lists only the differences, as `export` and `quantize` promise."""
    report.passed = all(verdict.status != "failed" for verdict in verdicts)
    report.data["passed"] = report.passed
    report.data["unverified"] = [v.subject for v in verdicts if v.status == "unverified"]
    differences = [difference for verdict in verdicts for difference in verdict.differences]
    report.data["verification"] = (
        list(map(asdict, differences)) if flat else [verdict.model_dump() for verdict in verdicts]
    )
    if differences:
        report.text.append(table(_BY_OUTPUT, list(map(_output_row, differences))))
    if frames := max((v.agreement.frames for v in verdicts if v.agreement), default=0):
        measured = (
            v.agreement for v in verdicts if v.agreement and v.agreement.score_error is not None
        )
        noun = next((agreement.chooses for agreement in measured), "")
        headings = [*_IN_FLIGHT_TERMS, *(f"Same {noun}", f"Cost of other {noun}") * bool(noun)]
        report.text.append(table(headings, [_flight_row(v)[: len(headings)] for v in verdicts]))
        cost = " Cost is a share of the spread of scores." * bool(noun)
        report.text.append(f"Worst of {frames} frames.{cost}")
    report.text += [
        f"{verdict.subject} {verdict.status}: {verdict.detail}"
        for verdict in verdicts
        if not (verdict.agreement and verdict.status == "passed")
    ]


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


def show_int8(report: Report, result: Int8Result) -> None:
    quantised = result.quantised
    report.data["int8"] = {
        "layers": quantised.int8_layers,
        "fp32_layers": quantised.fp32_layers,
        "share_of_weights": quantised.share_of_weights,
        "calibration_inputs": result.calibration_inputs,
        "fp32_ms": result.fp32_ms,
        "int8_ms": result.int8_ms,
        "faster": result.faster,
    }
    count = len(quantised.int8_layers)
    report.text += [
        f"{count} of {count + len(quantised.fp32_layers)} layers are INT8, with "
        f"{quantised.share_of_weights:.0%} of the weights. --json names them.",
        f"INT8 is {'faster' if result.faster else 'not faster'} here: {result.int8_ms:.3g} ms "
        f"against {result.fp32_ms:.3g} ms in FP32 ({result.runtime}, one thread).",
    ]


def _flight_row(verdict: Verdict) -> list[str]:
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


def _output_row(difference: Difference) -> list[str]:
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
