"""A stand-in with flight modes, which a safety pilot switches."""

import math

from support.autopilots.stand_in import StandIn
from support.stage import STEP_S


class Autopilot(StandIn):
    """With PX4's rules, as b765769 showed them.

    The safety pilot selects Offboard, but it is in force only while a heartbeat is heard. Losing
    the heartbeat leaves it selected. A setpoint never expires, and until the first one the vehicle
    keeps the velocity that it had.
    """

    REPORT_S = 0.5
    _OFFBOARD_LOSS_S = 1.0

    def __init__(self, namespace, **options):
        super().__init__(namespace, **options)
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
        self.obeys = obeys
        self.forget_command()
        self.on_mode_change()
