"""The doctor command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from policy_trt.cli import options
from policy_trt.cli.console import Report, reporting
from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.policy.bundle import DEMO, Bundle
from policy_trt.policy.spec import PolicySpec
from policy_trt.policy.yopo.upstream_config import read_config
from policy_trt.vehicle.node_settings import NodeSettings
from policy_trt.workflows.doctor.check import Check
from policy_trt.workflows.doctor.live import judge
from policy_trt.workflows.doctor.machine import check_machine

_DEFAULT_S, _SHORTEST_S, _LONGEST_S = 20.0, 1.0, 600.0


def _topic(default: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="TOPIC", help=f"Default: {default}.")
    return option


def doctor(
    live: Annotated[
        bool, typer.Option("--live", help="Check the camera and odometry, while you carry them.")
    ] = False,
    params: options.Params = None,
    camera: options.CameraPreset = None,
    node_name: options.NodeName = None,
    seconds: Annotated[
        float | None, typer.Option(help=f"How long to listen. Default: {_DEFAULT_S:g}.")
    ] = None,
    depth_topic: Annotated[str | None, _topic("depth/image")] = None,
    camera_info_topic: Annotated[str | None, _topic("depth/camera_info")] = None,
    odom_topic: Annotated[str | None, _topic("odom, or the autopilot's")] = None,
    external_odom_topic: Annotated[
        str | None,
        typer.Option(
            metavar="TOPIC",
            help="VINS or the like, to compare with the autopilot's odometry. Default: odom.",
        ),
    ] = None,
    policy: Annotated[
        str | None, typer.Option(metavar="BUNDLE", help="Whose view the camera should cover.")
    ] = None,
    use_sim_time: Annotated[
        bool, typer.Option("--use-sim-time", help="Compare stamps with /clock.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Say what this machine has and lacks or, with --live, whether its inputs are fit to fly on.

    Example: policy-trt doctor --live --params my_vehicle.yaml
    """
    with reporting(as_json) as report:
        if not live:
            topics_given = (depth_topic, camera_info_topic, odom_topic, external_odom_topic)
            given = (params, camera, node_name, seconds, policy, *topics_given)
            if use_sim_time or any(value is not None for value in given):
                raise InputError("Those options are for listening to a vehicle. Add --live.")
            _show(report, check_machine(), "No check failed.", "Failed")
            return
        seconds = _DEFAULT_S if seconds is None else seconds
        if not _SHORTEST_S <= seconds <= _LONGEST_S:
            raise InputError(f"--seconds is {seconds:g}. Give {_SHORTEST_S:g} to {_LONGEST_S:g}.")
        settings = options.settings_from(params, camera, node_name, policy=policy)
        spec = _spec(settings)
        # A bad mask should be refused before the walk, not after it.
        settings.depth_rules()
        require("rclpy", "doctor --live")
        from policy_trt.ros.tools.listening import Topics, listen

        topics = Topics(
            depth_topic or "depth/image",
            camera_info_topic or "depth/camera_info",
            odom_topic,
            external_odom_topic or "odom",
        )
        survey = listen(settings, topics, seconds, use_sim_time)
        _show(report, judge(survey, spec), "GO", "NO-GO")


def _spec(settings: NodeSettings) -> PolicySpec:
    if not Path(settings.policy).expanduser().is_file():
        return Bundle.open(settings.policy or DEMO).spec
    if not (settings.policy_config and settings.generation):
        raise InputError(
            f"{settings.policy} is a file, which holds no field of view. "
            "Give a bundle, or set policy_config and generation in --params."
        )
    config = Path(settings.policy_config).expanduser()
    return read_config(config, settings.generation)


def _show(report: Report, checks: list[Check], if_passed: str, if_not: str) -> None:
    unmet = [check.name for check in checks if not check.passed]
    report.passed = not unmet
    report.data = {"passed": report.passed, "checks": [asdict(check) for check in checks]}
    # Plain lines, since a table would fold the commands that are there to be pasted.
    width = max(len(check.name) for check in checks)
    for check in checks:
        status = check.status if check.passed else check.status.upper()
        report.text.append(f"{status:8} {check.name:{width}}  {check.finding}")
        if check.remedy:
            report.text.append(f"{'':8} {'':{width}}  {check.remedy}")
    report.text += ["", f"{if_not}: {', '.join(unmet)}" if unmet else if_passed]
