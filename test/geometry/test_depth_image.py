import cv2
import numpy as np
import pytest

from policy_trt.errors import InputError
from policy_trt.geometry.depth_image import decode_image, read_depth_file

PIXELS = np.arange(12 * 16).reshape(12, 16) * 37


@pytest.mark.parametrize(("encoding", "code"), [("16UC1", "u2"), ("mono16", "u2"), ("32FC1", "f4")])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("padding", [0, 3, 8])
def test_every_layout_decodes_alike(encoding, code, order, padding):
    data = b"".join(row.astype(order + code).tobytes() + b"\xff" * padding for row in PIXELS)
    pixels = decode_image(encoding, 12, 16, len(data) // 12, order == ">", data)
    assert pixels.dtype == np.dtype(code)
    np.testing.assert_array_equal(pixels, PIXELS)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (("rgb8", 12, 16, 32), "Publish one of"),
        (("16UC1", 12, 16, 30), "came with 384 bytes"),
        (("16UC1", 13, 16, 32), "came with 384 bytes"),
        (("16UC1", 0, 0, 0), "outside the limits"),
        (("16UC1", 60_000, 60_000, 120_000), "outside the limits"),
    ],
)
def test_a_malformed_message_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        decode_image(*fields, False, bytes(384))


def test_integer_files_are_millimetres(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), PIXELS.astype(np.uint16))
    np.save(tmp_path / "b.npy", PIXELS[None, :, :, None])
    for name in ("a.png", "b.npy"):
        pixels = read_depth_file(tmp_path / name)
        assert pixels.dtype == np.uint16
        np.testing.assert_array_equal(pixels, PIXELS)


def test_files_that_are_not_depth_are_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "grey.png"), PIXELS.astype(np.uint8))
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    (tmp_path / "cut.png").write_bytes((tmp_path / "grey.png").read_bytes()[:40])
    for name, message in (
        ("grey.png", "not depth"),
        ("pickle.npy", "plain array"),
        ("cut.png", "truncated"),
    ):
        with pytest.raises(InputError, match=message):
            read_depth_file(tmp_path / name)
