"""ArduPilot's rules, as Copter 4.6.0-dev showed them in its own simulator."""

import math

import numpy as np

from policy_trt.flight.messages import Setpoint
from policy_trt.geometry.frames import norm, shortened
from support.autopilots.autopilot import (
    IN_AIR,
    NO_ACCELERATION,
    NO_POSITION,
    NO_YAW,
    TAKING_OFF,
    Autopilot,
)
from support.plans import TAKE_OFF
from support.stage import STEP_S

_ZERO = np.zeros(3)


class Guided(Autopilot):
    """Guided needs no heartbeat and has no failsafe, and nothing is streamed until it is asked for.

    It integrates the last velocity and acceleration until GUID_TIMEOUT, and chases the result
    within its own limits. Any setpoint cancels a take-off, and a position beyond the fence is
    dropped.
    """

    can_obey = True
    _PARAMETERS = (
        *(("PSC_JERK_XY", 5.0), ("ATC_SLEW_YAW", 6000.0), ("WPNAV_ACCEL", 250.0)),
        *(("FENCE_ENABLE", 0), ("FENCE_TYPE", 7), ("FENCE_RADIUS", 150.0), ("FENCE_MARGIN", 2.0)),
        *(("FS_THR_ENABLE", 1), ("GUID_OPTIONS", 0), ("GUID_TIMEOUT", 0.2)),
    )

    def __init__(self, namespace, **options):
        super().__init__(namespace, **options)
        self.battery_is_low, self._takes_off_to = False, None
        self.forget_command()

    @property
    def in_failsafe(self):
        return self.battery_is_low

    def hand_over(self):
        self.switch_mode(offboard=True)

    def forget_command(self):
        estimate = self.frame.estimate(self.vehicle)
        yaw = self.vehicle.yaw + self.frame.yaw
        self._chaser = Setpoint(estimate.position, estimate.velocity, _ZERO, yaw, 0.0)
        self._asked = Setpoint(None, _ZERO, _ZERO, yaw, 0.0)

    def reset_estimator(self, frame):
        self._chaser = frame.in_estimate(self.frame.in_truth(self._chaser))
        self.frame = frame

    def take_target(self, mask, target, message):
        if not self.obeys:
            # The node may not have heard yet that Guided has ended.
            is_news = self.time - self.mode_changed_at < 3 * self.REPORT_S or not self.reports_mode
            self.require(is_news, "ArduPilot is made no offer")
            return
        self.require(self.landed_state == IN_AIR, "no setpoint cancels a take-off")
        position = None if mask & NO_POSITION else target.position
        is_fenced = position is not None and self.parameters["FENCE_ENABLE"]
        if is_fenced and norm(position[:2] - self.HOME[:2]) > self.parameters["FENCE_RADIUS"]:
            return
        acceleration = _ZERO if mask & NO_ACCELERATION else target.acceleration
        yaw = self._chaser.yaw if mask & NO_YAW else target.yaw
        self._asked = Setpoint(position, target.velocity, acceleration, yaw, target.yaw_rate)
        self.halts += bool(mask & NO_YAW)
        where = self._chaser.position if position is None else position
        self.accept(Setpoint(where, target.velocity, acceleration, yaw, target.yaw_rate), message)

    def take_command(self, number, parameters):
        super().take_command(number, parameters)
        if number == TAKE_OFF and self.obeys:
            self.landed_state, self._takes_off_to = (
                TAKING_OFF,
                self.vehicle.position[2] + parameters[6],
            )

    def _target(self):
        if not self.obeys:
            return super()._target()
        if self._takes_off_to:
            place = np.array([*self._held[:2], self._takes_off_to])
            if self.vehicle.position[2] > place[2] - 0.1 and self.speed < 0.3:
                self.landed_state, self._takes_off_to = IN_AIR, None
                self.forget_command()
            return Setpoint(place, _ZERO, _ZERO, self.vehicle.yaw, 0.0)
        self._held, asked, chaser = self.vehicle.position, self._asked, self._chaser
        if self.time - self._commanded_at > self.parameters["GUID_TIMEOUT"]:
            asked = Setpoint(asked.position, _ZERO, _ZERO, asked.yaw, 0.0)
        jerk, most = self.parameters["PSC_JERK_XY"], self.parameters["WPNAV_ACCEL"] / 100
        wanted = asked.velocity
        if asked.position is not None:
            way = asked.position - chaser.position
            wanted = wanted + shortened(way, math.sqrt(most * norm(way)))
        push = shortened(jerk / most * (wanted - chaser.velocity), most) + asked.acceleration
        push = chaser.acceleration + shortened(push - chaser.acceleration, jerk * STEP_S)
        self._chaser, self._asked = (
            _later(chaser, push, asked.yaw),
            _later(asked, asked.acceleration, asked.yaw),
        )
        return self.frame.in_truth(Setpoint(chaser.position, chaser.velocity, push, asked.yaw, 0.0))


def _later(motion, acceleration, yaw):
    step = (motion.velocity + acceleration * STEP_S / 2) * STEP_S
    position = None if motion.position is None else motion.position + step
    return Setpoint(position, motion.velocity + acceleration * STEP_S, acceleration, yaw, 0.0)
