"""Which settings bear on each reason to stop."""

from policy_trt.flight.states import State, Status

_STAMPS = ("max_stamp_offset", "use_stamps")
_SETTINGS = {
    State.BRAKING: ("clearance_margin", "speed"),
    State.BLOCKED: ("clearance_margin", "blocked_timeout"),
    State.PAUSED: ("speed",),
    State.DEPTH_LATE: ("depth_timeout", "resume_time"),
    State.DEPTH_FROZEN: ("use_stamps",),
    State.DEPTH_INVALID: ("min_valid_fraction", "open_air_height", "depth_scale"),
    State.DEPTH_STAMP: _STAMPS,
    State.ODOMETRY_LATE: ("odometry_timeout",),
    State.ODOMETRY_JUMP: ("max_odometry_jump", "max_odometry_reset"),
    State.ODOMETRY_STAMP: _STAMPS,
    State.INFERENCE_LATE: ("inference_timeout",),
    State.TRACKING_ERROR: ("max_tracking_error", "max_acceleration", "speed"),
    State.CLOCK_JUMP: ("clock_timeout",),
    State.CLOCK_PAUSED: ("clock_timeout",),
    State.FRAME_MISMATCH: ("odometry_source", "max_frame_offset", "max_frame_yaw_deg"),
    State.GOAL_REJECTED: ("min_height", "max_height", "flat_goals"),
}


def settings_behind(status: Status) -> list[str]:
    """None for a stop that was asked for, or that no setting would have prevented."""
    return list(status.bears_on or _SETTINGS.get(status.state, ()))
