"""The further sensors that the settings describe, carried by a simulated vehicle."""

from collections import defaultdict

import numpy as np

from policy_trt.flight.interface import Pilot
from policy_trt.flight.messages import DepthFrame, Scan
from policy_trt.geometry.frames import Pose
from policy_trt.settings import PilotSettings
from policy_trt.sim import lidar
from policy_trt.sim.blindness import Footage, Sweeps, Views
from policy_trt.sim.conditions import Conditions
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.world import World

Readings = list[tuple[str, DepthFrame | Scan]]
_CAMERA_PERIOD_S = 1 / 15


class Rig:
    def __init__(
        self,
        settings: PilotSettings,
        conditions: Conditions,
        is_stereo: bool,
        seed: int,
        keeps_footage: bool = False,
    ) -> None:
        self._sensors, self._conditions, self._is_stereo = settings.sensors, conditions, is_stereo
        self._rng = np.random.default_rng([seed, 6])
        self._lidars, self._cameras = dict[str, lidar.Lidar](), dict[str, DepthCamera]()
        for name, sensor in self._sensors.items():
            if sensor.kind == "lidar":
                self._lidars[name] = lidar.Lidar(sensor, conditions.lidar_rays, self._rng)
            else:
                own = conditions.model_copy(update={"min_range": sensor.min_range})
                self._cameras[name] = DepthCamera(conditions.camera(sensor.fov_deg), own)
        self._steps, self._frames, self._keeps_footage = 0, 0, keeps_footage
        # The true pose of each reading, with the step at which it was taken.
        self._shots: dict[str, list[tuple[int, Pose]]] = defaultdict(list)

    def step(self, world: World, body: Pose, time: float) -> Readings:
        """Call it once a control period, with the time since the start."""
        readings: Readings = []
        for name, each in self._lidars.items():
            if scan := (each.step if self._steps else each.whole_scan)(world, body, time):
                readings.append((name, scan))
        if (due := int(time / _CAMERA_PERIOD_S + 1e-6)) >= self._frames:
            self._frames = due + 1
            for name, camera in self._cameras.items():
                pose = body.compose(self._sensors[name].mounting)
                if self._is_stereo:
                    pixels = camera.photograph(world, pose, self._frames, self._rng)
                else:
                    pixels = camera.render(world, pose)
                readings.append((name, DepthFrame(time, pixels, camera.camera)))
        for name in {*self._lidars, *(name for name, _ in readings)} if self._keeps_footage else ():
            self._shots[name].append((self._steps, body.compose(self._sensors[name].mounting)))
        self._steps += 1
        return readings

    def footage(self) -> list[Footage]:
        found = []
        for name, shots in self._shots.items():
            sensor = self._sensors[name]
            if name in self._lidars:
                shape: Sweeps | Views = Sweeps(
                    *lidar.band_of(sensor), sensor.min_range, lidar.RANGE_M
                )
            else:
                shape = Views(
                    self._cameras[name].camera, sensor.min_range, self._conditions.max_range
                )
            found.append(Footage.of(shape, shots))
        return found


def deliver(pilot: Pilot, now: float, readings: Readings) -> None:
    for name, reading in readings:
        if isinstance(reading, Scan):
            pilot.receive_scan(now, name, reading)
        else:
            pilot.receive_depth(now, reading, name)
