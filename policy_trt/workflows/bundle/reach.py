"""Testing a config's reach against a YOPO network's own scores.

A network scores the paths that it was trained to mean. Drawn at any other size, they come near
other trees, and its scores no longer tell which of them are dangerous.
"""

import math
from typing import NamedTuple

import numpy as np

from policy_trt.errors import CheckError
from policy_trt.geometry.camera import Camera
from policy_trt.geometry.frames import Pose, rotation_from_euler
from policy_trt.policy.model import Cases, Policy
from policy_trt.policy.proposal import Situation
from policy_trt.policy.yopo.minco import yopo_proposer
from policy_trt.policy.yopo.spec import YopoSpec
from policy_trt.sim.depth_camera import DepthCamera
from policy_trt.sim.layouts import generate_world
from policy_trt.sim.scenes import random_pose

# Each reach that is tried, as a share of the config's. The middle one is 1.
_SHARES = 2.0 ** (np.arange(-12, 13) / 6)
_SCENES, _FIRST_SCENES, _PATH_POINTS, _DANGER_M = 200, 24, 24, 0.4
# These are rank correlations. Under the first, no reach fits.
_TELLING, _CLEARLY_BETTER = 0.5, 0.07
_SAME_REACH = 1.3


class ReachCheck(NamedTuple):
    key: str
    given: float
    likely: float | None  # None if the scores tell nothing
    given_fit: float
    best_fit: float

    @property
    def is_contradicted(self) -> bool:
        is_another = self.likely and not 1 / _SAME_REACH < self.likely / self.given < _SAME_REACH
        return bool(is_another) and self.best_fit > self.given_fit + _CLEARLY_BETTER

    def __str__(self) -> str:
        typed = f"{self.key} {self.given:g}"
        if self.likely is None:
            return f"The network's scores say nothing of its reach, so {typed} is unchecked."
        if not self.is_contradicted:
            return f"The network's scores agree with {typed} (correlation {self.given_fit:.2f})."
        return (
            f"The config has {typed}, but the network's scores fit about {self.likely:.2g} "
            f"(correlation {self.best_fit:.2f} against {self.given_fit:.2f})."
        )

    def require(self) -> None:
        if self.is_contradicted:
            raise CheckError(
                f"{self} Give the config that it was trained with, or if this is that config, "
                "add --keep-reach. Nothing was written."
            )


def check_reach(policy: Policy, spec: YopoSpec) -> ReachCheck:
    rng = np.random.default_rng(0)
    scenes = _Scenes(policy, spec, rng)
    fits = scenes.fits_after(_FIRST_SCENES)
    if fits.max() > _TELLING / 2:
        fits = scenes.fits_after(_SCENES)
    best, reach = int(fits.argmax()), spec.geometry.reach_m
    key, given = ("tail_radio_max", reach) if spec.corridor else ("radio_range", reach / 2)
    likely = given * float(_SHARES[best]) if fits[best] > _TELLING else None
    return ReachCheck(key, given, likely, float(fits[len(fits) // 2]), float(fits[best]))


class _Scenes:
    def __init__(self, policy: Policy, spec: YopoSpec, rng: np.random.Generator) -> None:
        self._policy, self._spec, self._rng = policy, spec, rng
        self._proposer, view = yopo_proposer(spec, as_upstream=True), spec.geometry
        sizes = view.image_width, view.image_height, view.horizontal_fov_deg, view.vertical_fov_deg
        self._camera = DepthCamera(Camera.from_fov(*sizes))
        self._costs: list[np.ndarray] = []
        self._dangers: list[np.ndarray] = []

    def fits_after(self, count: int) -> np.ndarray:
        """For each share, how well the costs rank the dangers, beyond what their cell explains."""
        while len(self._costs) < count:
            self._add()
        costs = _ranks(np.array(self._costs))
        return np.array([costs @ _ranks(each) for each in np.swapaxes(self._dangers, 0, 1)])

    def _add(self) -> None:
        rng, speed = self._rng, self._spec.training_speed
        world = generate_world("sparse" if len(self._costs) % 2 else "dense", rng)
        place = np.array([*random_pose(world, rng).position[:2], rng.uniform(1.5, 3)])
        turn = rotation_from_euler(yaw=rng.uniform(-math.pi, math.pi))
        start = np.array([place, turn[:, 0] * speed * rng.uniform(0.3, 0.8), np.zeros(3)])
        situation = Situation.level(start, place + 1000 * turn[:, 0], speed)
        situation.world_from_camera = turn
        case = self._proposer.case(self._camera.render(world, Pose(place, turn)), situation)
        outputs = self._policy.infer(*Cases.of([case]).inputs()[0])
        proposal = self._proposer.proposal(np.nan_to_num(outputs), situation)
        # Generation 3's scores compare only within an image, but it predicts its clearance too.
        clearance = (proposal.own_figures or {}).get("predicted_clearance_m")
        self._costs.append(proposal.costs if clearance is None else -clearance)

        cells = range(len(proposal.order))
        ways = np.array([proposal.path(cell).points(_PATH_POINTS) for cell in cells]) - place
        points = _SHARES[:, None, None, None] * ways
        x, y, radii = (world.trees - (*place[:2], 0)).astype(np.float32).T
        is_near = np.argsort(np.hypot(x, y) - 0.7 * (x * turn[0, 0] + y * turn[1, 0]))[:40]
        east, north = (points[..., axis, None].astype(np.float32) for axis in (0, 1))
        gaps = (np.hypot(east - x[is_near], north - y[is_near]) - radii[is_near]).min(axis=-1)
        gaps = np.minimum(gaps, place[2] + points[..., 2]).clip(min=0)
        dangers = np.exp(-gaps / _DANGER_M).mean(axis=-1)
        self._dangers.append(dangers if clearance is None else -gaps.min(axis=-1))


def _ranks(by_scene_and_cell: np.ndarray) -> np.ndarray:
    """Centred and of unit length, so that the product of two is Spearman's correlation."""
    residues = (by_scene_and_cell - by_scene_and_cell.mean(axis=0)).ravel()
    # Equal values share a rank, or a network that ignores its image would rank the scenes' order.
    ranks = np.searchsorted(np.sort(residues), residues).astype(float)
    ranks -= ranks.mean()
    unit: np.ndarray = ranks / max(float(np.linalg.norm(ranks)), 1e-9)
    return unit


def describe_geometry(spec: YopoSpec) -> str:
    view = spec.geometry
    return (
        f"Geometry: {view.image_width}x{view.image_height} pixels over "
        f"{view.horizontal_fov_deg:g}x{view.vertical_fov_deg:g} degrees, "
        f"{view.columns}x{view.rows} cells, a reach of {view.reach_m:g} m, "
        f"trained at {spec.training_speed:g} m/s and {spec.training_acceleration:.3g} m/s²."
    )
