"""What came of quantising a model, and whether it is any faster on this machine."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from policy_trt.runtime.onnx_runner import OnnxRunner
from policy_trt.runtime.runner import Arrays

if TYPE_CHECKING:
    from policy_trt.convert.int8 import Quantised

_RUNS = 100
_LEAST_RUNS = 5
_PATIENCE_S = 5.0
# Repeated timings differ by about this ratio, so a smaller gain is no gain.
_MARGIN = 1.05


@dataclass(frozen=True)
class Int8Result:
    quantised: "Quantised"
    calibration_inputs: int
    runtime: str
    fp32_ms: float
    int8_ms: float

    @property
    def faster(self) -> bool:
        return self.int8_ms * _MARGIN < self.fp32_ms


def timed(fp32: bytes | Path, int8: "Quantised", feeds: Sequence[Arrays]) -> Int8Result:
    """Medians of one thread's CPU time, taken in turns, so that other load counts for little."""
    runners = [OnnxRunner(model, threads=1) for model in (fp32, int8.model)]
    seconds: list[float] = []
    for turn, feed in enumerate(islice(cycle(feeds), _RUNS)):
        if turn >= _LEAST_RUNS and sum(seconds) > _PATIENCE_S:
            break
        for runner in runners:
            start = time.thread_time()
            runner.run(feed)
            seconds.append(time.thread_time() - start)
    fp32_ms, int8_ms = 1000 * np.median(np.reshape(seconds, (-1, 2)), axis=0)
    return Int8Result(int8, len(feeds), runners[0].description, float(fp32_ms), float(int8_ms))
