"""The order of the search. test_engine_builder.py runs it on TensorRT."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from policy_trt.errors import CheckError
from policy_trt.policy.agreement import Agreement
from policy_trt.policy.engines.search import CandidateBuilder, EngineSearch, Trial
from policy_trt.runtime.tensorrt.library import Typing

LAYERS = [[f"layer{index}"] for index in range(22)]
BOTH = (Typing.GRAPH, Typing.FLAG)


class Outcomes(CandidateBuilder):
    """For each typing, how many layers FP16 needs in FP32, or None if it does not build."""

    def __init__(self, needed, fp32_passes=True):
        self.typings, self.needed, self.fp32_passes = tuple(needed), needed, fp32_passes
        self.attempts = []

    def try_out(self, attempt):
        self.attempts.append(attempt)
        needed = self.needed[attempt.typing]
        if attempt.precision == "fp16" and needed is None:
            return Trial(attempt, failure="it does not build")
        passes = self.fp32_passes if attempt.precision == "fp32" else len(attempt.mended) >= needed
        failure = "" if passes else "it is off"
        figures = Agreement(frames=200, tolerance_m=0.05, end_point_error_m=0.01, failure=failure)
        return Trial(attempt, b"plan", figures, failure)

    def most_fragile_first(self):
        return LAYERS


@given(st.tuples(*[st.none() | st.integers(0, 25)] * 2), st.booleans(), st.booleans())
def test_it_takes_the_fastest_that_passes_and_never_one_that_failed(needed, is_held, fp32_passes):
    builder = Outcomes(dict(zip(BOTH, needed, strict=True)), fp32_passes)
    mendable = [count for count in needed if count is not None and count < len(LAYERS)]
    search = EngineSearch(builder)
    if not mendable and (is_held or not fp32_passes):
        with pytest.raises(CheckError, match="No engine passes"):
            search.run("fp16", is_held)
    else:
        trial = search.run("fp16", is_held).trial
        assert trial.agreement.passed
        assert trial.attempt.precision == ("fp16" if mendable else "fp32")
        assert (
            list(trial.attempt.mended) == LAYERS[: mendable[0] if mendable and min(mendable) else 0]
        )
    assert not (is_held and any(attempt.precision == "fp32" for attempt in builder.attempts))
    assert len(builder.attempts) <= 4 + 3 * math.ceil(math.log2(len(LAYERS)))


@pytest.mark.parametrize(
    ("needed", "builds", "summary"),
    [
        ({Typing.FLAG: 0}, 1, "The engine is FP16. It passes 200 reference cases, 0.01 m off"),
        ({Typing.GRAPH: 1}, 2, "FP16 with 1 of 22 layers in FP32, because in FP16, it is off."),
        ({Typing.FLAG: None}, 2, "is FP32, because in FP16, it does not build."),
        (
            {Typing.GRAPH: None, Typing.FLAG: 0},
            2,
            "FP16 by the builder's flag, because in FP16 by the typed graph, it does not build.",
        ),
    ],
)
def test_one_line_says_what_was_chosen_and_why(needed, builds, summary):
    builder = Outcomes(needed)
    assert summary in EngineSearch(builder).run("fp16", is_held=False).summary
    assert len(builder.attempts) == builds
