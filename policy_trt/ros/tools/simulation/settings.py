"""The parameters of `sim_node`."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import model_validator

from policy_trt.documents import Document, Real, Whole, setting, validate
from policy_trt.errors import InputError
from policy_trt.ros.command_line import parameter_sources
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.layouts import Layout, generate_world
from policy_trt.sim.vehicles import VehicleKind
from policy_trt.sim.world import World
from policy_trt.sim.worlds_file import read_worlds
from policy_trt.vehicle.mavlink.port import why_not_a_url
from policy_trt.vehicle.node_settings import NODE_NAME, NodeSettings
from policy_trt.vehicle.parameter_files import values_for
from policy_trt.vehicle.plan_file import PlanFile
from policy_trt.workflows.fly.rehearsal import for_the_plan, wood_for

FRAME_ID = "odom"
# Takes the pixels and their stamp in nanoseconds.
PublishDepth = Callable[[np.ndarray, int], None]


class SimSettings(Document):
    layout: Layout | Literal[""] = setting("", "The kind of seeded world. Empty is sparse.")
    seed: Whole = setting(0, "Of the world; with `worlds`, the index of the one to fly.", "", 0)
    worlds: str = setting("", "A JSON file of worlds, in place of a seeded one.")
    vehicle: VehicleKind = setting("ideal", "`realistic` adds lag, drag and stereo flaws.")
    autopilot: Literal["none", "px4", "mavlink", "mavros"] = setting(
        "none", "The link to an autopilot's simulator. That is then the vehicle, with our camera."
    )
    camera_url: str = setting(
        "tcp:127.0.0.1:5763", "With `mavlink`: a port of that simulator's for the camera alone."
    )
    publish_clock: bool = setting(False, "Publish /clock, for a node with `use_sim_time`.")
    send_goal: bool = setting(True, "Send the world's goal once the policy node is ready.")
    start_yaw_deg: Real = setting(0.0, "The heading at the start.", "°", -360, 360)
    image_width: Whole = setting(
        160, "Of the depth image, and as wide in view as the node expects.", "px", 16, 1280
    )
    image_height: Whole = setting(90, "Of the depth image.", "px", 16, 720)
    twist_frame: Literal["", "body", "world"] = setting(
        "", "The frame of odometry's velocity. Empty is the one that the node expects."
    )
    node_arguments: str = setting(
        "", "The policy node's `--params-file` and `-p` arguments, which describe the sensors."
    )

    @model_validator(mode="after")
    def _check_the_link(self) -> "SimSettings":
        if reason := why_not_a_url(self.camera_url):
            raise ValueError(f"`camera_url` {reason}")
        if self.layout and self.worlds:
            raise ValueError("`layout` should be left out, since `worlds` gives the world")
        if self.autopilot == "mavros" and self.publish_clock:
            raise ValueError(
                "`publish_clock` should be false with mavros, whose stamps are its own"
            )
        return self

    def world(self, mission: str = "") -> World:
        """`mission` is the path of a plan to be flown in it."""
        plan = PlanFile(Path(mission).expanduser()) if mission else None
        layout, rng = self.layout or "sparse", np.random.default_rng([self.seed, 0])
        if not self.worlds:
            return wood_for(plan, layout, rng) if plan else generate_world(layout, rng)
        stored = read_worlds(Path(self.worlds).expanduser())
        if self.seed >= len(stored):
            raise InputError(f"{self.worlds} holds {len(stored)} worlds. Lower `seed`.")
        return for_the_plan(stored[self.seed], plan) if plan else stored[self.seed]

    def of_the_node(self, namespace: str) -> NodeSettings:
        sources = parameter_sources(["--ros-args", *shlex.split(self.node_arguments)])
        typed = values_for(f"{namespace.rstrip('/')}/{NODE_NAME}", sources)
        return validate(NodeSettings, typed, "In the parameters")

    def conditions(self, flown: NodeSettings) -> Conditions:
        size = {"image_width": self.image_width, "image_height": self.image_height}
        return Conditions(**size).matching(flown)
