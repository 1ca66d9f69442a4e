"""Flies a square and returns home, on a vehicle that obeys exactly over empty, level ground."""

from itertools import count

import numpy as np

from policy_trt import DepthFrame, Odometry, PilotSettings, Task, load_policy, make_pilot

SQUARE = [(8, 0, 2), (8, 8, 2), (0, 8, 2)]
OPEN_AIR = np.full((90, 160), 20, np.float32)
PERIOD_S = 0.02

with load_policy("demo", "onnx") as policy:
    pilot = make_pilot(policy, PilotSettings(speed=3))
    position, velocity, yaw = np.array([0, 0, 2.0]), np.zeros(3), 0.0
    clock = count(0, PERIOD_S)

    def fly(task: Task) -> None:
        """On a real vehicle, its sensors give the inputs and its controller takes the setpoint."""
        global position, velocity, yaw
        while task.outcome is None:
            now, attitude = next(clock), np.array([0, 0, np.sin(yaw / 2), np.cos(yaw / 2)])
            pilot.receive_odometry(now, Odometry(now, position, attitude, velocity))
            pilot.receive_depth(now, DepthFrame(now, OPEN_AIR))
            if job := pilot.take_job(now):
                job.run()
                pilot.finish_job(now, job)
            if setpoint := pilot.setpoint(now):
                position, velocity, yaw = setpoint.position, setpoint.velocity, setpoint.yaw
        print(f"{task.outcome}, at {position.round(1) + 0}")

    fly(pilot.start_mission(next(clock), SQUARE))
    fly(pilot.return_home(next(clock)))
