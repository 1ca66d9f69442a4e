"""The plan command."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import typer

from policy_trt.cli import options
from policy_trt.cli.console import Report, reporting, table
from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.flight.messages import DepthFrame
from policy_trt.geometry import path as paths
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.depth_image import read_depth_file, rescaled
from policy_trt.geometry.frames import Pose, is_rotation, norm, rotation_from_quaternion
from policy_trt.navigation.selection import Plan
from policy_trt.navigation.sight import LEGEND
from policy_trt.policy.loading import load_policy
from policy_trt.workflows.fly.single_frame import plan_frame, straight_stop

Vector = tuple[float, float, float]


def _vector(meaning: str) -> Any:
    return typer.Option(metavar="X Y Z", help=f"{meaning}, in the world frame.")


def plan(
    bundle: options.PolicyArgument,
    depth: Annotated[Path, typer.Argument(help="A 16-bit PNG or .npy; integers are millimetres.")],
    goal: Annotated[Vector, _vector("The goal")],
    position: Annotated[Vector, _vector("The start")] = (0, 0, 2),
    orientation: Annotated[
        tuple[float, float, float, float],
        typer.Option(metavar="X Y Z W", help="The body's attitude."),
    ] = (0, 0, 0, 1),
    velocity: Annotated[Vector, _vector("The start velocity")] = (0, 0, 0),
    acceleration: Annotated[Vector, _vector("The start acceleration")] = (0, 0, 0),
    speed: Annotated[float | None, typer.Option(help="In m/s. Default: the policy's own.")] = None,
    pitch: Annotated[
        float | None, typer.Option(metavar="DEG", help="The camera's tilt; negative is up.")
    ] = None,
    fov: Annotated[
        float | None,
        typer.Option(metavar="DEG", help="The image's horizontal field of view. Default: 90."),
    ] = None,
    upstream: options.Upstream = False,
    plot: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the result.")] = None,
    params: options.Params = None,
    camera: options.CameraPreset = None,
    node_name: options.NodeName = None,
    backend: options.BackendOption = None,
    config: options.Config = None,
    generation: options.Generation = None,
    as_json: options.Json = False,
) -> None:
    """Plan one trajectory from one depth image.

    Example: policy-trt plan demo depth.png --velocity 3 0 0 --goal 30 0 2 --plot plan.png
    """
    with reporting(as_json) as report:
        vectors = {
            "position": position,
            "velocity": velocity,
            "acceleration": acceleration,
            "goal": goal,
        }
        for name, vector in vectors.items():
            if not norm(np.array(vector)) < 1e7:
                raise InputError(
                    f"--{name} is non-finite or absurdly large. Give metres and seconds."
                )
        if not is_rotation(np.array(orientation)):
            raise InputError("--orientation is not a unit quaternion. Level is 0 0 0 1.")
        if plot:
            require("matplotlib", "--plot")
        settings = options.settings_from(
            params,
            camera,
            node_name,
            upstream=upstream,
            speed=speed,
            camera_pitch_deg=pitch,
            camera_fov_deg=fov,
            backend=backend,
        )
        pixels = read_depth_file(depth)
        start = np.array([position, velocity, acceleration], float)
        body = Pose(start[0], rotation_from_quaternion(orientation))
        with load_policy(bundle, settings.backend, config=config, generation=generation) as policy:
            if "speed" not in settings.model_fields_set:
                settings = settings.model_copy(update={"speed": policy.spec.training.default_speed})
            result = plan_frame(
                policy,
                settings,
                DepthFrame(0.0, pixels),
                body.rotation,
                start,
                np.array(goal, float),
            )
        _show(
            report,
            result,
            result.trajectory.path if result.trajectory else straight_stop(settings, start),
        )
        if plot:
            from policy_trt.workflows.fly import plots

            lens = Camera.from_fov(pixels.shape[1], pixels.shape[0], settings.camera_fov_deg)
            depth_m = rescaled(pixels, settings.depth_scale)
            pose = body.compose(settings.body_from_camera())
            plots.save(plots.draw_plan(result, depth_m, lens, pose, np.array(goal)), plot)
            report.text.append(f"Wrote {plot}")


def _show(report: Report, result: Plan, path: paths.Path) -> None:
    proposal, pieces = result.proposal, path.as_json()
    report.data.update(
        best_index=result.candidate,
        blocked=result.trajectory is None,
        duration=path.duration,
        pieces=pieces,
        accepted=proposal.order[: proposal.accepted],
        scores=proposal.costs.tolist(),
        verdicts=[
            verdict.name.lower()
            for _, verdict in sorted(zip(proposal.order, result.verdicts, strict=True))
        ],
        end_states=(proposal.knots[:, -1] + paths.at_rest(proposal.start[0])).tolist(),
    )
    report.data.update({name: row.tolist() for name, row in (proposal.own_figures or {}).items()})
    if not proposal.accepted:
        report.text.append("The network itself calls none of its paths clear.")
    if len(pieces) == 1:
        report.data.update(pieces[0])
    if result.trajectory is None:
        counts = ", ".join(
            f"{count} {LEGEND[verdict][0]}"
            for verdict, count in Counter(result.verdicts).most_common()
        )
        report.text.append(
            "Blocked: no path is both clear and within the limits, so the vehicle would brake. "
            f"The network's own choice is candidate {proposal.order[0]}. "
            f"The verdicts are {counts}; --plot shows them."
        )
        return
    way = "Straight to the goal" if result.candidate is None else f"Candidate {result.candidate}"
    x, y, z = path.points(2)[-1]
    report.text.append(
        f"{way} (the network ranks {proposal.order[0]} first): "
        f"to ({x:.2f}, {y:.2f}, {z:.2f}) in {path.duration:.2f} s"
    )
    for duration, coefficients in zip(path.durations, path.coefficients, strict=True):
        rows = [
            [axis, *(f"{value:.4f}" for value in row)]
            for axis, row in zip("xyz", coefficients, strict=True)
        ]
        report.text.append(table([f"{duration:.2f} s", "1", "t", "t^2", "t^3", "t^4", "t^5"], rows))
