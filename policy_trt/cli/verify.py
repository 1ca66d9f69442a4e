"""The verify command: a converted model against its source."""

from policy_trt.cli.console import reporting
from policy_trt.cli.options import BundleArgument, Json, Tolerance
from policy_trt.cli.verdicts import show_verdicts
from policy_trt.policy.bundle import Bundle
from policy_trt.workflows.verification import verify_bundle


def verify(bundle: BundleArgument, tolerance: Tolerance = None, as_json: Json = False) -> None:
    """Compare every form of a bundle's policy, run on this machine, with its source.

    Example: policy-trt verify my_policy
    """
    with reporting(as_json) as report:
        show_verdicts(report, verify_bundle(Bundle.open(bundle), tolerance))
