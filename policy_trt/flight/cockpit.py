"""What a Pilot lends to each of its missions."""

from dataclasses import dataclass

from policy_trt.flight.control.reference import Reference
from policy_trt.flight.control.response_estimator import ResponseEstimator
from policy_trt.flight.planner.evasion import Evasion
from policy_trt.flight.planner.jobs import FrameWorker
from policy_trt.navigation.headroom import Headroom
from policy_trt.navigation.map import Surroundings
from policy_trt.settings import PilotSettings


@dataclass(frozen=True)
class Cockpit:
    settings: PilotSettings
    reference: Reference
    surroundings: Surroundings
    headroom: Headroom
    estimator: ResponseEstimator
    worker: FrameWorker
    evasion: Evasion
    reach_m: float  # of the policy's paths
