"""Custom policies that need no training, and their bundles."""

import json
from pathlib import Path

from policy_trt.policy.custom.proposer import CustomProposer
from policy_trt.policy.custom.spec import CustomSpec
from policy_trt.workflows.bundle.conversion import convert_policy
from support import graphs

EXAMPLE = Path(__file__).parents[2] / "examples" / "recurrent_policy.py"
AS_TRAINED = {"rate": 30, "horizontal_fov_deg": 87, "vertical_fov_deg": 56}
AS_TRAINED |= {"policy": "custom", "max_depth": 10, "max_speed": 4}

_HEADING = """
    distance = ReduceL2(goal_{frame})
    direction = Div(goal_{frame}, distance)
    wanted = Mul(direction, speed)"""
# These ignore the camera, and head straight for the goal.
BLIND = {
    "velocity": ("[1,3]", "result = Identity(wanted)"),
    "acceleration": (
        "[1,3]",
        "change = Sub(wanted, velocity_{frame}) result = Add(change, change)",
    ),
    "waypoints": ("[1,1,10,3]", "result = Mul(wanted, times)"),
}


def config(folder, **changes):
    path = folder / "config.yaml"
    path.write_text(json.dumps(AS_TRAINED | changes))
    return path


def blind_model(folder, kind="velocity", frame="level"):
    shape, last_step = BLIND[kind]
    name = f"{kind}_{frame}" if kind == "waypoints" else f"command_{kind}_{frame}"
    inputs = f"float[1,3] goal_{frame}, float[1,3] velocity_{frame}, float[1,1] speed"
    steps = f"{_HEADING} {last_step} {name} = Identity(result)".format(frame=frame)
    text = f"(float[1,1,9,16] depth, {inputs}) => (float{shape} {name}) {{ {steps} }}"
    times = [[[[0.1 * point] for point in range(1, 11)]]]
    return graphs.write(folder / "blind.onnx", text, **{"times": times} if "times" in text else {})


def bundle_of(model, **changes):
    folder = model.with_name("bundle")
    options = {"precision": "fp32", "targets": ["onnx"]}
    convert_policy(model, folder, config=config(model.parent, **changes), **options)
    return folder


def example_arguments(folder):
    """What `convert` takes for the worked example, with seeded weights."""
    import runpy

    import torch

    torch.manual_seed(0)
    torch.save(runpy.run_path(str(EXAMPLE))["Network"]().state_dict(), folder / "trained.pth")
    weights, yaml = folder / "trained.pth", EXAMPLE.with_suffix(".yaml")
    return f"{EXAMPLE}:Flyable", "--weights", weights, "--config", yaml


def proposer_with(inputs, outputs, **config):
    """For a policy that has these tensors besides its depth."""
    camera = {"horizontal_fov_deg": 90, "vertical_fov_deg": 60, "max_depth": 10}
    tensors = {"inputs": {"depth": (1, 1, 12, 16), **inputs}, "outputs": outputs}
    return CustomProposer(
        CustomSpec(policy="custom", rate=15, max_speed=4, **camera, **tensors, **config)
    )
