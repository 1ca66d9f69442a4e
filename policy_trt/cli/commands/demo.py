"""The demo command."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from policy_trt.cli import options
from policy_trt.cli.console import reporting
from policy_trt.extras import require
from policy_trt.policy.bundle import DEMO, Bundle


def demo(
    bundle: options.BundleArgument = DEMO,
    speed: Annotated[float, typer.Option(help="In m/s.")] = 4.0,
    seed: Annotated[int, typer.Option(min=0, help="Of the forest.")] = 0,
    backend: options.BackendOption = None,
    plot: Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the flight.")] = None,
    as_json: options.Json = False,
) -> None:
    """Fly the real ROS 2 node through a simulated forest, with DDS kept on this host.

    Example: policy-trt demo my_policy --plot flight.png
    """
    with reporting(as_json) as report:
        settings = options.settings_from(speed=speed, backend=backend)
        Bundle.open(bundle)
        for module in ("rclpy", "gymnasium", *["matplotlib"] * bool(plot)):
            require(module, "The demo")
        from policy_trt.ros.tools.demo import fly_demo
        from policy_trt.ros.tools.simulation.settings import SimSettings

        parameters = {"policy": bundle, "speed": settings.speed, "backend": settings.backend}
        flight = fly_demo(parameters, SimSettings(seed=seed))
        report.data = figures = flight.summary()
        report.passed = figures["arrived"]
        outcome = "arrived" if figures["arrived"] else f"did not arrive ({figures['state']})"
        headline = outcome + " after {time_s:.1f} s, {goal_distance_m:.2f} m from the goal".format(
            **figures
        )
        report.text += [
            f"Flight:           {headline}",
            f"Least clearance:  {figures['least_clearance_m']:.2f} m",
            f"Setpoint rate:    {figures['setpoint_rate_hz']:.1f} Hz",
            f"Latency:          {figures['frame_to_setpoint_ms']:.1f} ms, median, "
            "from a frame's stamp to its first setpoint, in simulated time",
            f"Backend:          {figures['backend']}",
        ]
        if plot:
            from policy_trt.workflows.fly import plots

            plots.save(
                plots.draw_flights([(flight.world, np.array(flight.path), outcome, headline)]), plot
            )
            report.text.append(f"Wrote {plot}")
