"""From a YOPO checkpoint to a verified TensorRT engine to flight.

The names in `__all__` are the public API, described in docs/python.md. All else is private.
"""

from policy_trt.errors import CheckError, InputError, PolicyTrtError, UnavailableError
from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import DepthFrame, Odometry, Scan, Setpoint, State, Task
from policy_trt.geometry.camera import Camera
from policy_trt.policy.loading import load_policy
from policy_trt.policy.model import Policy
from policy_trt.profiles import make_pilot
from policy_trt.runtime.loading import load
from policy_trt.runtime.runner import Runner, TensorSpec
from policy_trt.settings import PilotSettings

__version__ = "0.3.0"
__all__ = [
    "Camera",
    "CheckError",
    "DepthFrame",
    "InputError",
    "Odometry",
    "Pilot",
    "PilotSettings",
    "Policy",
    "PolicyTrtError",
    "Runner",
    "Scan",
    "Setpoint",
    "State",
    "Task",
    "TensorSpec",
    "UnavailableError",
    "load",
    "load_policy",
    "make_pilot",
]
