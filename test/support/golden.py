"""Upstream's recorded results, and the seeded weights that produced them."""

import hashlib
import io
import json
import lzma
import sys
import types
from collections import OrderedDict
from functools import cache
from pathlib import Path

import numpy as np

from policy_trt.flight.messages import DepthFrame, Odometry
from policy_trt.policy.model import Policy
from policy_trt.policy.yopo.checkpoint import read_checkpoint, resolve_spec
from policy_trt.profiles import make_pilot
from policy_trt.settings import PilotSettings

FOLDER = Path(__file__).parents[1] / "data" / "golden"
SETS = ("gen1", "gen2", "gen2_resnet14")


@cache
def notes(name):
    return json.loads((FOLDER / f"{name}_cases.json").read_text())


@cache
def arrays(name):
    return dict(
        np.load(io.BytesIO(lzma.decompress((FOLDER / f"{name}_cases.npz.xz").read_bytes())))
    )


def record(name, identifier):
    """One case or sequence: its settings and its arrays together."""
    settings = next(
        c for c in notes(name)["cases"] + notes(name)["sequences"] if c["id"] == identifier
    )
    prefix = f"{identifier}_"
    own = {k.removeprefix(prefix): v for k, v in arrays(name).items() if k.startswith(prefix)}
    return types.SimpleNamespace(**{**settings, **own})


def every(kind):
    return [(name, entry["id"]) for name in SETS for entry in notes(name)[kind]]


def write_config(name, path, **changes):
    values = {**notes(name)["config"], **changes}
    path.write_text(
        "".join(f"{key}: {value}\n" for key, value in values.items() if value is not None)
    )
    return path


@cache
def weights(name):
    shapes = json.loads((FOLDER / f"{name}_shapes.json").read_text())
    recipe = notes(name)["weights"]
    rng, score = np.random.default_rng(recipe["seed"]), recipe.get("score_channel", 9)
    head = [
        key.removesuffix(".weight") for key in shapes if key.startswith("yopo") and "weight" in key
    ]
    gains = {
        "cnn.conv1.weight": 2,
        "fc.weight": 0.5,
        "output_layer.weight": 0.5,
        f"{head[-1]}.weight": 0.35,
    }
    affine = {
        "running_var": (1, 0.5),
        "running_mean": (0, 0.2),
        ".bn2.weight": (0.4, 0.2),
        ".weight": (0.9, 0.2),
        ".bias": (0, 0.1),
    }

    tensors = {}
    for key in sorted(shapes):
        if key.endswith("num_batches_tracked"):
            tensors[key] = np.array(1000, np.int64)
            continue
        value = 2 * rng.random(shapes[key]) - 1
        if value.ndim == 4:
            gain = next((gain for end, gain in gains.items() if key.endswith(end)), 1)
            value = value * (gain * np.sqrt(6 / value[0].size))
        else:
            centre, spread = next(pair for end, pair in affine.items() if key.endswith(end))
            value = centre + spread * value
        if key == f"{head[0]}.weight":
            value[:, :9] *= 2
        if key == f"{head[-1]}.weight":
            value[score] *= 3
        if key == f"{head[-1]}.bias":
            value[score] += recipe["score_bias"]
        tensors[key] = value.astype(np.float32)
    digest = hashlib.sha256(b"".join(tensor.tobytes() for tensor in tensors.values()))
    assert digest.hexdigest() == recipe["sha256"]
    return {key: tensors[key] for key in shapes}


def write_checkpoint(name, path, container="gen1_container.pth", edit=lambda saved: None):
    """A full-size checkpoint as upstream saves it, with its config beside it if it needs one."""
    import torch

    path.parent.mkdir(parents=True, exist_ok=True)
    tensors = OrderedDict((key, torch.tensor(value)) for key, value in weights(name).items())
    if name != "gen1":
        torch.save(tensors, path)
        write_config(name, path.with_suffix(".yaml"))
        return path

    owner = "flightpolicy.yopo.primitive_utils"
    modules = {
        part: types.ModuleType(part) for part in ("flightpolicy", "flightpolicy.yopo", owner)
    }
    for class_name in ("LatticeParam", "LatticePrimitive"):
        setattr(modules[owner], class_name, type(class_name, (), {"__module__": owner}))
    sys.modules.update(modules)
    try:
        saved = torch.load(FOLDER / container, map_location="cpu", weights_only=False)
        saved["state_dict"].update(tensors)
        edit(saved)
        torch.save(saved, path)
    finally:
        for part in modules:
            del sys.modules[part]
    return path


@cache
def policy_from(path):
    from policy_trt.policy.yopo.network import PolicyNetwork, network_runner

    checkpoint = read_checkpoint(path)
    spec, _ = resolve_spec(path, checkpoint, None)
    network = PolicyNetwork.from_checkpoint(checkpoint, spec)
    return Policy(spec, network_runner(network, spec)), network


def pilot_for(policy, case):
    settings = PilotSettings(
        profile="upstream",
        camera_pitch_deg=case.camera_pitch_deg,
        plan_from="reference" if case.plan_from_reference else "odometry",
    )
    pilot = make_pilot(policy, settings)
    # One case is faster than set_speed allows.
    pilot._speed = case.speed
    return pilot


def plan_on(pilot, pixels):
    pilot.receive_depth(0, DepthFrame(0, pixels))
    job = pilot.take_job(0)
    job.run()
    return pilot.finish_job(0, job)


def put_in_place(pilot, case):
    pilot.receive_odometry(
        0, Odometry(0, case.odom_position, case.odom_quat_xyzw, case.odom_velocity)
    )
    pilot.set_goal(0, case.goal)
    pilot.reference = np.array([case.ref_position, case.ref_velocity, case.ref_acceleration])
    pilot.yaw = float(case.last_yaw)


def replay(name, sequence, pilot):
    """The plans and the setpoints of one recorded sequence."""
    depth, plans, sent = record(name, "c01").depth_raw, [], []
    pilot.set_goal(0, sequence.goal)
    for frame, (row, ticks) in enumerate(
        zip(sequence.odom, sequence.ticks_after_frame, strict=True)
    ):
        pilot.receive_odometry(0, Odometry(0, row[:3], row[3:7], row[7:]))
        plans.append(plan_on(pilot, np.roll(depth, 7 * frame, axis=1)))
        sent += [pilot.setpoint(0) for _ in range(ticks)]
    return plans, sent


def plan_arguments(case, folder):
    """For `plan`, after the bundle, to repeat a case that plans from its reference."""
    np.save(folder / "depth.npy", case.depth_raw)
    return (
        *(folder / "depth.npy", "--upstream", "--backend", "onnx"),
        *("--position", *case.ref_position, "--orientation", *case.odom_quat_xyzw),
        *("--velocity", *case.ref_velocity, "--acceleration", *case.ref_acceleration),
        *("--goal", *case.goal, "--speed", case.speed, "--pitch", case.camera_pitch_deg),
    )
