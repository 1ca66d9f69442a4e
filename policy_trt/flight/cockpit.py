"""What a Pilot lends to each of its missions."""

from dataclasses import dataclass

from policy_trt.flight.evasion import Evasion
from policy_trt.flight.reference import Reference
from policy_trt.flight.settings import PilotSettings
from policy_trt.navigation.surroundings import Surroundings


@dataclass(frozen=True)
class Cockpit:
    settings: PilotSettings
    reference: Reference
    surroundings: Surroundings
    evasion: Evasion
    reach_m: float  # of the policy's paths
