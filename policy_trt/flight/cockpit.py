"""What a Pilot lends to each of its missions."""

from dataclasses import dataclass

from policy_trt.flight.evasion import Evasion
from policy_trt.flight.jobs import FrameWorker
from policy_trt.flight.reference import Reference
from policy_trt.flight.response_estimator import ResponseEstimator
from policy_trt.flight.settings import PilotSettings
from policy_trt.navigation.headroom import Headroom
from policy_trt.navigation.surroundings import Surroundings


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
