"""Draws docs/before-after.png: two rendered eyes, each beside what the two scopes and synthetic-iris make of it."""

from pathlib import Path

import cv2
import numpy as np

import irisjax
from irisjax.obfuscation.inlay import synthetic_iris

TILE = (300, 225)  # width and height


def tile(image: np.ndarray, title: str) -> np.ndarray:
    small = cv2.resize(image, TILE, interpolation=cv2.INTER_AREA)
    framed = cv2.copyMakeBorder(small, 30 if title else 2, 2, 2, 2, cv2.BORDER_CONSTANT, value=255)
    return cv2.putText(framed, title, (4, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 0, 1, cv2.LINE_AA)


def row(image: np.ndarray, name: str, titled: bool) -> np.ndarray:
    pictures = {"Rendered original": image}
    for scope in ("person", "eye"):
        pictures[f"--scope {scope}"] = irisjax.anonymize(image, scope=scope, key="manual", name=name)
    eyes = irisjax.load_segmenter()([image])
    (pictures["--method synthetic-iris"],) = synthetic_iris()(eyes, eyes, [0])
    return np.hstack([tile(picture, title if titled else "") for title, picture in pictures.items()])


if __name__ == "__main__":
    scanner = irisjax.portrait(1_000_000, 0, "scanner").image
    headset = np.ascontiguousarray(irisjax.portrait(1_000_004, 3, "headset").image[:, 53:586])
    sheet = np.vstack([row(scanner, "first", titled=True), row(headset, "second", titled=False)])
    cv2.imwrite(str(Path(__file__).with_name("before-after.png")), sheet, [cv2.IMWRITE_PNG_COMPRESSION, 9])
