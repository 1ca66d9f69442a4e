"""The library's side of runners that needs no GPU."""

import os

import numpy as np
import pytest
from support import graphs

from policy_trt import InputError, load
from policy_trt.runtime.comparison import Tolerance, compare_outputs, first_failure, sample_feeds
from policy_trt.runtime.tensorrt.kernel_cache import KernelCache

IMAGE = np.ones((1, 3, 8, 8), np.float32)


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    return graphs.classifier(tmp_path_factory.mktemp("model") / "model.onnx", external=True)


def test_a_model_with_external_data_runs_at_any_size(classifier):
    with load(str(classifier)) as runner:
        assert str(runner.inputs[0]) == "image float32[-1, 3, -1, -1]"
        images = sample_feeds(runner.inputs, {"image": (5, 3, 9, 12)})["image"]
        together = runner.run({"image": images})["logits"]
        apart = [runner.run({"image": image[None]})["logits"][0] for image in images]
    np.testing.assert_allclose(together, apart, atol=1e-5)
    assert np.ptp(together, axis=0).min() > 0.01


class OnGpu:
    def __init__(self, **changes):
        interface = {"shape": IMAGE.shape, "typestr": "<f4", "data": (256, False)}
        self.__cuda_array_interface__ = interface | changes


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({"picture": IMAGE}, r"given picture .* Pass image float32\[-1, 3, -1, -1\]"),
        ({"image": IMAGE, "more": IMAGE}, "Pass image"),
        ({"image": IMAGE[:, :2]}, r"given image float32\[1, 2, 8, 8\]"),
        ({"image": IMAGE.astype(float)}, "given image float64"),
        ({"image": IMAGE.tolist()}, "is a list"),
        (IMAGE, "by name"),
        ({"image": IMAGE[..., :1]}, "cannot run the model on these inputs"),
        ({"image": OnGpu()}, "takes no CUDA tensors"),
        ({"image": OnGpu(strides=(768, 4, 96, 12))}, "not contiguous"),
    ],
)
def test_wrong_inputs_are_refused_with_what_was_expected(classifier, feeds, message):
    with load(classifier) as runner, pytest.raises(InputError, match=message):
        runner.run(feeds)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("model.txt", {}, "no known kind"),
        ("model.onnx", {}, "cannot load the model"),
        ("model.onnx", {"device": "gpu"}, "cpu, cuda or cuda:N"),
        ("model.onnx", {"plugins": ["a.so"]}, "takes no plugins"),
        ("model.engine", {"device": "cpu"}, "needs a GPU"),
        ("model.tflite", {"device": "cuda"}, "only on the CPU"),
        ("model.pth", {}, "not a weights file"),
    ],
)
def test_load_refuses_what_it_cannot_run(tmp_path, name, options, message):
    (tmp_path / name).write_text("not a model")
    with pytest.raises(InputError, match=message):
        load(tmp_path / name, **options)


@pytest.mark.parametrize(
    ("expected", "actual", "failure"),
    [
        ([1e-6, 0, -np.inf], [1.001e-6, 1e-9, -np.inf], ""),
        ([1e-6, 0], [0.0, 0], "is off by up to 1e-06"),
        ([1.0, 2], [1, np.nan], "NaN or wrongly infinite in 1 of 2"),
        ([np.nan], [np.nan], "prove nothing"),
        ([1.0, 1], [1.0], "has the shape [1]"),
        ([1000, 2000], [1000, 2001], "is off by up to 1,"),
    ],
)
def test_comparison_suits_any_scale_and_type(expected, actual, failure):
    outputs = ({"y": np.array(values)} for values in (expected, actual))
    found = first_failure(compare_outputs(*outputs, {}, Tolerance(0.01)))
    assert failure in found
    assert bool(found) == bool(failure)


def test_the_kernel_cache_never_stops_a_start(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    KernelCache(b"plan", "gpu").store(b"kernels")
    assert KernelCache(b"plan", "gpu").load() == b"kernels"
    assert KernelCache(b"plan", "other").load() == KernelCache(b"other", "gpu").load() == b""

    path = KernelCache(b"plan", "gpu").path
    os.truncate(path, 36)
    assert KernelCache(b"plan", "gpu").load() == b""
    assert "damaged" in caplog.text

    for index in range(40):
        KernelCache(b"plan", str(index)).store(b"kernels")
    assert len(list(path.parent.iterdir())) == 32

    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert KernelCache(b"plan", "gpu").load() == b""
    KernelCache(b"plan", "gpu").store(b"kernels")
    assert "were not saved" in caplog.text
