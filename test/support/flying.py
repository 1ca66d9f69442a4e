"""Small worlds and a simulated flight that a test can steer."""

import numpy as np

from policy_trt import Odometry, PilotSettings, make_pilot
from policy_trt.geometry.frames import UNMOVED, Pose
from policy_trt.geometry.path import Path, at_rest
from policy_trt.geometry.trajectory import Trajectory
from policy_trt.kernel import kernel
from policy_trt.navigation.guard import Guard
from policy_trt.navigation.selection import Selector
from policy_trt.policy.proposal import Proposal
from policy_trt.sim.depth_camera import FAIR
from policy_trt.sim.environment import ForestEnv
from policy_trt.sim.world import World
from policy_trt.workflows.fly.episode import Flight

START = np.array([0.0, 0.0, 2.0])


def world(goal=(30, 0, 2), trees=(), walls=()):
    return World(
        START, np.array(goal, float), np.reshape(trees, (-1, 3)), np.reshape(walls, (-1, 4))
    )


class Trip:
    def __init__(
        self,
        policy,
        place=None,
        vehicle="ideal",
        fault=None,
        wrap=None,
        conditions=FAIR,
        **settings,
    ):
        self.settings = PilotSettings(**{"speed": 4.0, **settings})
        self.pilot = make_pilot(fault.sabotaged(policy) if fault else policy, self.settings)
        self.pilot = wrap(self.pilot) if wrap else self.pilot
        self.env = ForestEnv(
            place or world(),
            vehicle,
            self.settings.control_rate,
            body_from_camera=self.settings.body_from_camera(),
            conditions=conditions,
        )
        self.flight = Flight(self.pilot, self.env, 0, fault)
        self.commands, self.states = [], []

    @property
    def now(self):
        return self.flight.fault.clock(self.flight.time)

    @property
    def state(self):
        return self.pilot.status.state

    @property
    def position(self):
        return self.env.vehicle.position

    @property
    def speeds(self):
        return np.linalg.norm(np.array(self.commands)[:, 3:6], axis=1)

    def go(self, goal=None, frame_id=""):
        self.pilot.set_goal(self.now, self.env.world.goal if goal is None else goal, frame_id)
        return self

    def fly(self, seconds, until=None):
        for _ in range(round(seconds * self.settings.control_rate)):
            self.last = self.flight.step()
            assert not self.flight.collided, "collided"
            if self.last is not None:
                self.commands.append(self.last.as_vector())
            if not self.states or self.states[-1] is not self.state:
                self.states.append(self.state)
            if self.state is until:
                break
        assert until in (None, self.state), self.states
        return self


def jerks(commands, settings):
    changes = np.diff(np.array(commands)[:, 6:9], axis=0)
    return np.linalg.norm(changes, axis=1) * settings.control_rate


def assert_sound(commands, settings, top_speed=None):
    """Consecutive commands are finite, continuous and within the limits."""
    commands, period = np.array(commands), settings.control_period
    assert np.isfinite(commands).all()
    position, velocity, acceleration = commands[:, 0:3], commands[:, 3:6], commands[:, 6:9]

    def mismatch(value, rate):
        return np.abs(np.diff(value, axis=0) - (rate[1:] + rate[:-1]) * period / 2).max(initial=0)

    assert mismatch(position, velocity) < 1e-4
    assert mismatch(velocity, acceleration) < 5e-3
    assert np.abs(np.diff(acceleration, axis=0)).max(initial=0) < 80 * period
    assert not settings.max_jerk or jerks(commands, settings).max() <= settings.max_jerk
    assert np.linalg.norm(velocity, axis=1).max() <= (top_speed or settings.speed)
    assert np.linalg.norm(acceleration, axis=1).max() <= settings.max_acceleration
    max_yaw_rate = np.radians(settings.max_yaw_rate_deg) + 1e-9
    assert np.abs(commands[:, 10]).max() <= max_yaw_rate
    assert np.abs(np.diff(np.unwrap(commands[:, 9]))).max(initial=0) <= max_yaw_rate * period
    assert all(map(settings.limits(1).contains, position))


def rest_to_rest(start, end):
    return Trajectory(Path.through([at_rest(start), at_rest(end)], [2]))


def proposal_of(start, ends, costs, duration):
    """Candidates of one piece, whose `ends` have their positions as offsets."""
    return Proposal.by_cost(start, ends[:, None], np.full((len(ends), 1), float(duration)), costs)


def guard_over(around, radius, preferred, body_radius):
    return Guard(around.voxels, around.map_from_world, around.view, radius, preferred, body_radius)


def camera_at(monitor, time, mounting=UNMOVED):
    rows = kernel.camera_at(monitor.around(time), mounting, np.empty((4, 3)))
    return Pose(rows[0], rows[1:])


def shown(policy, frame, **settings):
    """A hovering Pilot that has been shown one frame, and what it found."""
    pilot = make_pilot(policy, PilotSettings(**settings))
    pilot.receive_odometry(0, Odometry(0, START, np.array([0, 0, 0, 1.0]), np.zeros(3)))
    pilot.receive_depth(0, frame)
    job = pilot.take_job(0)
    job.run()
    return pilot, job.findings


def bodiless_guard(surroundings, radius, preferred, start=START):
    """It keeps clear of obstacles. All the space round `start` is vouched for."""
    surroundings.vouch(surroundings.map_from_world.place(start), 5)
    return guard_over(surroundings, radius, preferred, body_radius=0)


def room_on_the_way(surroundings, start, end):
    """The guard's least clearance, up to 1 m, on the straight way between two points."""
    return bodiless_guard(surroundings, 0, 1, start).room(rest_to_rest(start, end)) or 0


def fit(limits, start, end, duration):
    """The path to one end state that the limits allow, if any."""
    with np.errstate(invalid="ignore"):
        proposal = proposal_of(start, (end - at_rest(start[0]))[None], np.zeros(1), duration)
    return Selector(limits, None).best_clear(proposal, start, 0).trajectory
