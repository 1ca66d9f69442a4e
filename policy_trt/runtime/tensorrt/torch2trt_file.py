"""The file that torch2trt users know: the state dict of a TRTModule."""

import io
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from policy_trt.errors import InputError
from policy_trt.extras import require
from policy_trt.runtime.torch_archive import read_archive


@dataclass(frozen=True)
class Torch2trtFile:
    plan: bytes
    input_names: list[str]
    output_names: list[str]

    @classmethod
    def read(cls, path: Path) -> "Torch2trtFile":
        saved = read_archive(path)
        if not isinstance(saved, dict) or "engine" not in saved:
            raise InputError(
                f"{path} holds no engine; it looks like a training checkpoint. "
                "Run `policy-trt convert` on it and give the bundle."
            )
        plan, inputs, outputs = map(saved.get, ("engine", "input_names", "output_names"))
        if not (isinstance(plan, bytes | bytearray) and _is_names(inputs) and _is_names(outputs)):
            raise InputError(f"{path} is not a whole torch2trt file. Convert the checkpoint again.")
        return cls(bytes(plan), list(saved["input_names"]), list(saved["output_names"]))

    def state_dict(self) -> OrderedDict[str, Any]:
        inputs, outputs = len(self.input_names), len(self.output_names)
        return OrderedDict(
            engine=bytearray(self.plan),
            input_names=self.input_names,
            output_names=self.output_names,
            input_flattener={"schema": list(range(inputs)), "size": inputs},
            # A lone output is returned bare, and several as a tuple.
            output_flattener={
                "schema": tuple(range(outputs)) if outputs > 1 else 0,
                "size": outputs,
            },
        )

    def to_bytes(self) -> bytes:
        stream = io.BytesIO()
        require("torch", "Writing a torch2trt file").save(self.state_dict(), stream)
        return stream.getvalue()


def _is_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(name, str) for name in value)
