"""An engine run through torch2trt's own TRTModule, as upstream's nodes run it."""

from policy_trt.runtime.runner import Runner
from policy_trt.runtime.tensorrt import cuda
from policy_trt.runtime.tensorrt.runner import TensorRtRunner
from policy_trt.runtime.tensorrt.torch2trt_adapter import import_torch2trt
from policy_trt.runtime.tensorrt.torch2trt_file import Torch2trtFile


def torch2trt_runner(plan: bytes) -> Runner:
    module = import_torch2trt().TRTModule()
    from policy_trt.runtime.torch_runner import TorchRunner, require_cuda

    require_cuda()
    # TRTModule checks neither that an engine loads nor what its inputs are.
    with TensorRtRunner(plan) as probe:
        inputs, output_names = probe.inputs, [spec.name for spec in probe.outputs]
    saved = Torch2trtFile(plan, [spec.name for spec in inputs], output_names)
    module.load_state_dict(saved.state_dict())
    description = f"torch2trt's TRTModule on {cuda.gpu_name()}"
    return TorchRunner(module, inputs, output_names, "cuda", description)
