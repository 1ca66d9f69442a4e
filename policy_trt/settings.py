"""The Pilot's settings. ROS parameters, validation and docs/parameters.md come from here."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, model_validator

from policy_trt.documents import Document, Real, setting, validate
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.depth_image import read_mask_file
from policy_trt.geometry.field_of_view import FieldOfView
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.navigation.guard import EXACT, Guard
from policy_trt.navigation.lidar import Band
from policy_trt.navigation.limits import UNLIMITED, Limits, VehicleLimits, pack_zones
from policy_trt.navigation.map import Surroundings
from policy_trt.navigation.perception import DepthRules
from policy_trt.sensor_settings import MOST_SENSORS, Sensor, gathered

_LAST_STRETCH_M = 3.0
_LEAST_JERK = 1.0
NO_LEVEL_WAY = (
    "the camera is tilted too far to show the whole body a level way ahead; "
    "mount it more level, and set camera_pitch_deg to match"
)
AXES = ("x", "y", "z", "roll_deg", "pitch_deg", "yaw_deg")
ODOMETRY_FRAMES = ("odometry_frame", *(f"odometry_{axis}" for axis in AXES))
BOUNDS = ("min_height", "max_height", "fence_min_x", "fence_max_x", "fence_min_y", "fence_max_y")


class PilotSettings(Document):
    profile: Literal["default", "upstream"] = setting(
        "default", "`upstream` flies upstream's exact arithmetic: no guard, limits or failsafes."
    )
    speed: Real = setting(
        3.0,
        "The speed limit, flown where there is room. Can be changed in flight; 0 pauses.",
        "m/s",
        0,
        30,
    )
    control_rate: Real = setting(50.0, "How often a setpoint is sent.", "Hz", 10, 200)
    max_planning_rate: Real = setting(100.0, "Frames that come faster are skipped.", "Hz", 2, 200)
    plan_from: Literal["reference", "odometry"] = setting(
        "reference",
        "Where each plan starts. `odometry` suits a controller that uses only the acceleration: "
        "position and velocity then step at each plan.",
    )
    shadow: bool = setting(False, "Plan and draw, but send no setpoint. For carrying the vehicle.")

    max_acceleration: Real = setting(
        7.0, "The acceleration limit; three quarters of it are used to brake.", "m/s²", 0.5, 30
    )
    max_jerk: Real = setting(
        0.0,
        "The jerk that the vehicle can follow, 1 or more. Every path and stop keeps within it. "
        "0 is no limit. ArduPilot's own limit holds too.",
        "m/s³",
        0,
        1000,
    )
    max_yaw_rate_deg: Real = setting(
        90.0, "The yaw rate limit. ArduPilot's own holds too.", "°/s", 5, 360
    )
    height_reference: Literal["odometry", "ground"] = setting(
        "odometry",
        "What the height band and flat goals are measured from. "
        "`ground` is the one that the camera has seen, over hills and into valleys.",
    )
    min_height: Real = setting(
        0.5, "The lowest z. It and the next five can be changed in flight.", "m", -1e4, 1e4
    )
    max_height: Real = setting(30.0, "The highest z.", "m", -1e4, 1e4)
    fence_min_x: Real = setting(-1e4, "The least x, in the odometry frame.", "m", -1e7, 1e7)
    fence_max_x: Real = setting(1e4, "The greatest x.", "m", -1e7, 1e7)
    fence_min_y: Real = setting(-1e4, "The least y.", "m", -1e7, 1e7)
    fence_max_y: Real = setting(1e4, "The greatest y.", "m", -1e7, 1e7)

    flat_goals: bool = setting(
        False, "Ignore each goal's z and keep the present height, for RViz's 2D Goal Pose."
    )
    goal_tolerance: Real = setting(0.3, "How near the goal counts as arrived.", "m", 0.05, 5)
    waypoint_tolerance: Real = setting(
        0.7, "How near a waypoint the vehicle turns for the next.", "m", 0.2, 10
    )
    blocked_timeout: Real = setting(
        8.0,
        "How long to try without getting nearer the goal or anywhere new, beyond one plan's "
        "duration, before reporting `blocked`.",
        "s",
        1,
        600,
    )
    assist: Literal["route", "none"] = setting(
        "route",
        "With `route` the policy is aimed along a route through the map, which is flown slowly "
        "where none of its paths passes. With `none` it is aimed at the goal and flies alone.",
    )
    assist_speed: Real = setting(1.5, "The speed limit while the route is flown.", "m/s", 0.2, 5)
    max_detour: Real = setting(
        30.0,
        "How much farther from the goal the route may lead than the vehicle has been.",
        "m",
        1,
        1000,
    )
    give_way: bool = setting(
        True, "Move out of the way of something that comes at the vehicle, even while holding."
    )

    guard: bool = setting(
        True, "Check each path against the depth images. If false, the last 3 m are flown blind."
    )
    vehicle_radius: Real = setting(0.2, "From the centre to a propeller's tip.", "m", 0.02, 2)
    clearance_margin: Real = setting(
        0.15, "Added to the radius for tracking and depth errors. No path comes nearer.", "m", 0, 2
    )
    comfort_margin: Real = setting(
        0.2, "Further room, preferred over a better score where some path has it.", "m", 0, 5
    )

    camera_x: Real = setting(
        0.0, "How far the camera is ahead of the body's centre.", "m", -0.5, 0.5
    )
    camera_y: Real = setting(0.0, "How far the camera is to the left.", "m", -0.5, 0.5)
    camera_z: Real = setting(0.0, "How far the camera is above.", "m", -0.5, 0.5)
    camera_roll_deg: Real = setting(0.0, "Positive lowers the camera's right side.", "°", -180, 180)
    camera_pitch_deg: Real = setting(0.0, "Positive looks down, negative up.", "°", -60, 60)
    camera_yaw_deg: Real = setting(0.0, "Positive looks left.", "°", -180, 180)
    check_mounting: bool = setting(
        True, "Measure the camera's angles in flight, and stop if one is over 6 degrees off."
    )
    camera_fov_deg: Real = setting(
        90.0,
        "The camera's horizontal field of view. CameraInfo replaces it, "
        "but the room at handover is announced by it.",
        "°",
        20,
        150,
    )
    depth_scale: Real = setting(
        0.0,
        "The metres in one unit of a pixel. 0 reads integers as millimetres and floats as metres.",
        "m",
        0,
        10,
    )
    depth_stamp_delay: Real = setting(
        0.0, "How much older a depth image is than its stamp says.", "s", -0.2, 0.5
    )
    depth_min_range: Real = setting(0.3, "The nearest the camera can measure.", "m", 0.01, 2)
    depth_trusted_range: Real = setting(
        8.0, "How far the camera is believed. Speed is capped to stop inside it.", "m", 2, 20
    )
    depth_mask: str = setting(
        "", "A PNG of the camera's view, white where it shows the vehicle itself."
    )
    max_hole_deg: Real = setting(
        8.0, "A hole up to this tall is taken to be part of the surface under it.", "°", 0, 45
    )
    trust_enclosed_holes: bool = setting(
        False,
        "Take a large hole in a wall for part of that wall, and not for a dark thing before it.",
    )
    min_valid_fraction: Real = setting(
        0.05,
        "A frame with a smaller share of readings is used only if they are of far ground.",
        "",
        0,
        1,
    )
    open_air_height: Real = setting(
        1e4,
        "Above this z, a view with no readings is open air, though a covered lens looks the same.",
        "m",
        -1e4,
        1e4,
    )

    sensors: dict[str, Sensor] = Field(
        default={},
        max_length=MOST_SENSORS,
        description="Lidars and further depth cameras, by name. Each has [its own](#each-sensor).",
    )
    use_camera: bool = setting(
        True, "If false, the policy's image is drawn from the first lidar, and `depth` is ignored."
    )

    odometry_frame: Literal["enu", "ned"] = setting(
        "enu", "With `ned`, odometry has z down, in its world and in its body."
    )
    odometry_x: Real = setting(
        0.0,
        "How far the sensor whose pose odometry reports is ahead of the body's centre.",
        "m",
        -2,
        2,
    )
    odometry_y: Real = setting(0.0, "How far it is to the left.", "m", -2, 2)
    odometry_z: Real = setting(0.0, "How far it is above.", "m", -2, 2)
    odometry_roll_deg: Real = setting(0.0, "Its roll on the body, as the camera's.", "°", -180, 180)
    odometry_pitch_deg: Real = setting(0.0, "Its pitch on the body.", "°", -90, 90)
    odometry_yaw_deg: Real = setting(0.0, "Its yaw on the body.", "°", -180, 180)

    depth_timeout: Real = setting(
        0.25,
        "Brake after this long without a usable frame. Paths are checked that much farther.",
        "s",
        0.05,
        1,
    )
    odometry_timeout: Real = setting(0.25, "Brake after this long without odometry.", "s", 0.05, 5)
    inference_timeout: Real = setting(0.25, "Brake if one plan takes longer.", "s", 0.05, 5)
    clock_timeout: Real = setting(
        0.25, "Brake if the clock stands still or skips for longer.", "s", 0.05, 5
    )
    resume_time: Real = setting(
        2.0, "The goal is dropped if its inputs are missing for longer.", "s", 0, 60
    )
    use_stamps: bool = setting(
        True, "Pair frames with poses by their stamps. If false, by when they arrive."
    )
    max_stamp_offset: Real = setting(
        0.5, "A message stamped farther from the present is not used.", "s", 0.05, 5
    )
    max_odometry_jump: Real = setting(
        0.5, "A step in position this far beyond the velocity's is a fault.", "m", 0.05, 100
    )
    max_odometry_reset: Real = setting(
        0.5,
        "The flight goes on through resets that the estimator reports, until they add up to this. "
        "0 stops at each.",
        "m",
        0,
        100,
    )
    max_tracking_error: Real = setting(
        1.0, "A vehicle this far from its setpoint is a fault.", "m", 0.1, 100
    )
    correct_velocity_bias: bool = setting(
        True,
        "With PX4's own odometry: if its velocity disagrees with its positions, add the difference "
        "to each setpoint's velocity, up to 1 m/s.",
    )
    slow_when_lagging: bool = setting(
        True, "Fly slower as the vehicle's distance from its setpoint nears `max_tracking_error`."
    )

    @model_validator(mode="before")
    @classmethod
    def _gather_the_sensors(cls, values: Any) -> Any:
        return gathered(values, cls.model_fields) if isinstance(values, dict) else values

    @model_validator(mode="after")
    def _check_together(self) -> "PilotSettings":
        for low, high in (
            ("min_height", "max_height"),
            ("fence_min_x", "fence_max_x"),
            ("fence_min_y", "fence_max_y"),
        ):
            if getattr(self, low) + 0.1 > getattr(self, high):
                raise ValueError(f"`{high}` should be at least 0.1 m more than `{low}`")
        if self.height_reference == "ground" and not self.is_guarded:
            raise ValueError("`height_reference` should be odometry without the guard and its map")
        if self.sensors and not self.is_guarded:
            raise ValueError("`sensors` should be empty without the guard, whose map they feed")
        if not (self.use_camera or self.first_lidar):
            raise ValueError("`use_camera` should be true unless `sensors` has a lidar")
        if 0 < self.max_jerk < _LEAST_JERK:
            raise ValueError(f"`max_jerk` should be at least {_LEAST_JERK:g}, or 0 for the default")
        if self.max_planning_rate * self.depth_timeout < 2:
            raise ValueError("`max_planning_rate` should allow two plans within `depth_timeout`")
        if 30 < abs(self.camera_roll_deg) < 150:
            raise ValueError("`camera_roll_deg` should be within 30 of upright or of upside down")
        if self.guard and self.guard_radius + 1.5 > self.depth_trusted_range:
            raise ValueError(
                "`depth_trusted_range` should be at least 1.5 m more than "
                "`vehicle_radius` and `clearance_margin` together"
            )
        return self

    @property
    def guard_radius(self) -> float:
        return self.vehicle_radius + self.clearance_margin

    @property
    def is_assisted(self) -> bool:
        """Whether the route may be flown where none of the policy's paths is clear."""
        return self.assist == "route" and self.guard and not self.shadow

    @property
    def control_period(self) -> float:
        return 1 / self.control_rate

    def near_distance(self, speed: float) -> float:
        """Within this of a goal, there is little time left to turn towards it."""
        return min(max(_LAST_STRETCH_M, 1.8 * speed), self.depth_trusted_range)

    def arrival_distance(self, speed: float) -> float:
        """From how far the straight way to the goal is tried before the network's."""
        # Without the guard nothing checks that way, so it is kept short.
        return self.near_distance(speed) if self.guard else _LAST_STRETCH_M

    def field_of_view(self, camera: Camera | None = None) -> FieldOfView:
        """Until the `camera` is known, it is taken to be `camera_fov_deg` wide and of 16 by 9."""
        if not self.use_camera:
            return self.lidars_field_of_view()
        typed, mounting = Camera.from_fov(160, 90, self.camera_fov_deg), self.body_from_camera()
        announced, real = (
            FieldOfView.of(each, mounting, self.depth_min_range, self.vehicle_radius)
            for each in (typed, camera or typed)
        )
        return replace(real, room=max(announced.room, real.room))

    @property
    def is_guarded(self) -> bool:
        return self.guard and self.profile == "default"

    @property
    def first_lidar(self) -> str:
        return next((name for name, each in self.sensors.items() if each.kind == "lidar"), "")

    def bands(self) -> dict[str, Band]:
        return {
            name: Band(each.mounting, each.min_elevation_deg, each.max_elevation_deg)
            for name, each in self.sensors.items()
            if each.kind == "lidar"
        }

    def lidars_field_of_view(self) -> FieldOfView:
        """That of the first, straight ahead."""
        least = self.sensors[self.first_lidar].min_range
        return self.bands()[self.first_lidar].field_of_view(least, self.vehicle_radius)

    def body_from_camera(self) -> Pose:
        angles = np.radians([self.camera_roll_deg, self.camera_pitch_deg, self.camera_yaw_deg])
        position = np.array([self.camera_x, self.camera_y, self.camera_z])
        return Pose(position, rotation_from_euler(*angles))

    def body_from_odometry(self) -> Pose:
        angles = self.odometry_roll_deg, self.odometry_pitch_deg, self.odometry_yaw_deg
        position = np.array([self.odometry_x, self.odometry_y, self.odometry_z])
        return Pose(position, rotation_from_euler(*np.radians(angles)))

    def limits(self, speed: float, vehicle: VehicleLimits = UNLIMITED) -> Limits:
        """The limits at `speed`, or at the most that the camera's range allows."""
        limits = Limits(
            speed,
            self.max_acceleration,
            min(self.max_jerk or math.inf, vehicle.jerk),
            (self.fence_min_x, self.fence_min_y, max(self.min_height, vehicle.min_height)),
            (self.fence_max_x, self.fence_max_y, min(self.max_height, vehicle.max_height)),
            self.depth_timeout,
            min(math.radians(self.max_yaw_rate_deg), vehicle.yaw_rate),
            vehicle.speeding_up,
            pack_zones(vehicle.zones),
        )
        room = self.depth_trusted_range - self.guard_radius
        return replace(limits, speed=limits.fastest_stop_within(room)) if self.guard else limits

    def guard_over(
        self, around: Surroundings, response: tuple[Any, ...] = EXACT, margin: float = 0.0
    ) -> Guard:
        radius = self.vehicle_radius + self.clearance_margin + margin
        margins = radius, radius + self.comfort_margin, self.vehicle_radius
        return Guard(around.voxels, around.map_from_world, around.view, *margins, response)

    def depth_rules(self) -> DepthRules:
        return DepthRules(
            self.depth_min_range,
            self.depth_trusted_range,
            self.max_hole_deg,
            self.trust_enclosed_holes,
            self.body_from_camera(),
            self.vehicle_radius,
            read_mask_file(Path(self.depth_mask).expanduser()) if self.depth_mask else None,
            self.open_air_height,
            self.min_valid_fraction,
        )


def checked_speed(speed: float) -> float:
    """Raises InputError for a speed that the settings would refuse."""
    return validate(PilotSettings, {"speed": speed}, "set_speed").speed
