"""Classify a batch of images with any file that `policy_trt.load` runs.

policy-trt export examples/pretrained.py:resnet50 --shape 1:8x3x224x224 -o resnet50.onnx
hf download microsoft/resnet-50 config.json --local-dir .
python examples/classify.py resnet50.onnx cat.jpg dog.jpg --classes config.json
"""

import argparse
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

import policy_trt

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
USUAL_SIZE, USUAL_BATCH, CROP = 224, 16, 0.875


def read_classes(path: Path) -> list[str]:
    """From a Hugging Face config.json, or a text file with one name a line."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix.lower() != ".json":
            return [line.strip() for line in text.splitlines() if line.strip()]
        labels = json.loads(text)["id2label"]
        return [labels[str(index)] for index in range(len(labels))]
    except (ValueError, KeyError, TypeError):
        sys.exit(f"error: {path} holds no class names. Give UTF-8 lines, or JSON with id2label.")


def read_image(path: Path, height: int, width: int) -> np.ndarray:
    """The middle of the image, as RGB from 0 to 1."""
    image = cv2.imread(str(path)) if path.is_file() else None
    if image is None:
        sys.exit(f"error: {path} is not an image. Check the path.")
    scale = CROP * min(image.shape[0] / height, image.shape[1] / width)
    top, left = int(image.shape[0] - scale * height) // 2, int(image.shape[1] - scale * width) // 2
    middle = image[top : image.shape[0] - top, left : image.shape[1] - left]
    return cv2.resize(middle, (width, height), interpolation=cv2.INTER_AREA)[..., ::-1] / 255


def logits_of(
    runner: policy_trt.Runner, paths: list[Path], mean: np.ndarray, std: np.ndarray
) -> Iterator[np.ndarray]:
    spec = runner.inputs[0]
    if len(spec.shape) != 4 or spec.dtype.kind != "f":
        sys.exit(f"error: The model takes {spec}, which is no batch of normalised images.")
    channels_last = spec.shape[3] == 3
    shape = spec.profile.opt if spec.profile else spec.shape
    height, width = (
        n if n > 0 else USUAL_SIZE for n in (shape[1:3] if channels_last else shape[2:])
    )
    fewest, most = (spec.profile.min[0], spec.profile.max[0]) if spec.profile else (shape[0],) * 2
    most = most if most > 0 else USUAL_BATCH

    for start in range(0, len(paths), most):
        images = [(read_image(p, height, width) - mean) / std for p in paths[start : start + most]]
        batch = np.stack(images + images[-1:] * (fewest - len(images))).astype(spec.dtype)
        results = runner.run({spec.name: batch if channels_last else batch.transpose(0, 3, 1, 2)})
        yield from results[runner.outputs[0].name][: len(images)].astype(float)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model", type=Path, help="an ONNX, engine, torch2trt or TFLite file")
    parser.add_argument("images", type=Path, nargs="+")
    parser.add_argument("--classes", type=Path, required=True, help="config.json, or a name a line")
    parser.add_argument("--mean", type=float, nargs=3, default=IMAGENET_MEAN, help="ViT: .5 .5 .5")
    parser.add_argument("--std", type=float, nargs=3, default=IMAGENET_STD, help="ViT: .5 .5 .5")
    given = parser.parse_args()

    classes = read_classes(given.classes)
    with policy_trt.load(given.model) as runner:
        results = logits_of(runner, given.images, np.array(given.mean), np.array(given.std))
        for path, logits in zip(given.images, results, strict=True):
            if logits.shape != (len(classes),):
                sys.exit(f"error: The model gives {logits.size} scores for {len(classes)} names.")
            if not np.isfinite(logits).all():
                sys.exit(f"error: The scores of {path} are not finite. Check --mean and --std.")
            odds = np.exp(logits - logits.max())
            best = [f"{classes[i]} {odds[i] / odds.sum():.0%}" for i in np.argsort(-logits)[:3]]
            print(f"{path}: {'; '.join(best)}")


if __name__ == "__main__":
    try:
        main()
    except (policy_trt.PolicyTrtError, OSError) as error:
        sys.exit(f"error: {error}")
