"""A stand-in with flight modes, which a safety pilot switches."""

import math

import numpy as np

from policy_trt.flight.messages import Setpoint
from policy_trt.sim.world import LEG_M
from support.autopilots.stand_in import StandIn
from support.plans import LAND, TAKE_OFF, on_the_globe
from support.stage import STEP_S

# The bits of a MAVLink position target's mask.
NO_POSITION, NO_ACCELERATION, NO_YAW = 7, 448, 1024
ON_GROUND, IN_AIR, TAKING_OFF = 1, 2, 3


class Autopilot(StandIn):
    """With PX4's rules, as b765769 showed them.

    The safety pilot selects Offboard, but it is in force only while a heartbeat is heard. Losing
    the heartbeat leaves it selected. A setpoint never expires, and until the first one the vehicle
    keeps the velocity that it had.
    """

    REPORT_S = 0.5
    HOME = np.array([1.0, -1.0, 0.5])
    _OFFBOARD_LOSS_S = 1.0
    _PARAMETERS = (
        ("COM_OF_LOSS_T", 1.0),
        ("NAV_RCL_ACT", 2),
        ("COM_RC_OVERRIDE", 1),
        ("GF_ACTION", 2),
    )

    def __init__(self, namespace, parameters=(), on_the_ground=False, **options):
        super().__init__(namespace, **options)
        self.landed_state, self.errands, self.texts = IN_AIR, [], []
        if on_the_ground:
            self.landed_state = ON_GROUND
            self.vehicle.position = self._held = np.array([*self.vehicle.position[:2], LEG_M])
        self.parameters = dict(self._PARAMETERS) | dict(parameters)
        self.streams, self.fence, self.halts, self.mode_changed_at = set(), [], 0, -math.inf
        self.obeys, self.is_selected, self.armed, self.reports_mode = False, False, True, True
        self.signs_of_life, self._sign_of_life_at = 0, -math.inf

    def publish_mode(self):
        raise NotImplementedError

    def on_mode_change(self):
        """For a protocol that tells of a change at once."""

    @property
    def in_failsafe(self):
        return self.is_selected and not self.obeys

    @property
    def can_obey(self):
        return self.time - self._sign_of_life_at < self._OFFBOARD_LOSS_S or not self.armed

    def note_sign_of_life(self, age=0.0):
        self.signs_of_life, self._sign_of_life_at = self.signs_of_life + 1, self.time - age

    def take_command(self, number, parameters):
        self.errands.append(number)
        self.require(number in (TAKE_OFF, LAND), "it is asked only to take off or to land")
        if number == LAND:
            self.switch_mode(offboard=False)
            self.stick = np.array([0, 0, -0.5])

    def play(self):
        super().play()
        place = self.vehicle.position
        if place[2] <= LEG_M:
            self.vehicle.stand_at(np.array([*place[:2], LEG_M]))
            self.landed_state = ON_GROUND if LAND in self.errands else self.landed_state
        elif self.landed_state == ON_GROUND and 2 * LEG_M < place[2] < 1:
            self.landed_state = IN_AIR

    def draw_fence(self, items):
        """Each is a mission command, its first parameter, and metres east and north."""
        self.fence = [(command, size, *on_the_globe(*place)) for command, size, *place in items]

    def take_target(self, mask, target, message):
        """Over MAVLink the setpoints are themselves the heartbeat."""
        self.note_sign_of_life()
        if mask == NO_POSITION | NO_ACCELERATION | NO_YAW:
            self.halt(target.velocity)
        else:
            self.require(mask == 0, "no field is masked, and none is a force")
            self.accept(target, message)

    def halt(self, velocity):
        self.require(not velocity.any(), "a velocity alone is zero")
        vehicle, self.halts = self.vehicle, self.halts + 1
        rest = Setpoint(
            vehicle.position + vehicle.velocity / 4, velocity, velocity, vehicle.yaw, 0.0
        )
        self._command, self._commanded_at = self.frame.in_estimate(rest), self.time

    def hand_over(self):
        enough = self.signs_of_life + 5
        self.until(lambda: self.signs_of_life >= enough)
        self.switch_mode(offboard=True)

    def switch_mode(self, offboard):
        """The switch is refused unless the companion computer is being heard."""
        if self.can_obey or not offboard:
            self.is_selected = offboard
            self._put_in_force(offboard)

    def supervise(self):
        if self.is_selected and self.obeys != self.can_obey:
            self.require(self.obeys, "no heartbeat ends a failsafe")
            self._put_in_force(self.can_obey)
        if self.steps % round(self.REPORT_S / STEP_S) == 0:
            self.report()

    def report(self):
        if self.reports_mode and self.link_is_up:
            self.publish_mode()

    def _put_in_force(self, obeys):
        self.obeys, self.mode_changed_at = obeys, self.time
        self.forget_command()
        self.on_mode_change()
