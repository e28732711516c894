"""Measures of agreement. They take NumPy or JAX arrays and reduce over the trailing axes."""

from typing import Any


def iou(a: Any, b: Any) -> Any:
    """Intersection over union of boolean `[..., H, W]` masks; 1 where both are empty."""
    union = (a | b).sum((-2, -1))
    return ((a & b).sum((-2, -1)) + (union == 0)) / (union + (union == 0))


def angular_error(a: Any, b: Any) -> Any:
    """Degrees between `[..., 3]` directions."""
    xp = a.__array_namespace__()
    return xp.atan2(xp.linalg.vector_norm(xp.linalg.cross(a, b), axis=-1), (a * b).sum(-1)) * (180 / xp.pi)


def psnr(a: Any, b: Any) -> Any:
    """Decibels between `[..., H, W]` images in [0, 1]; 100 for equal ones."""
    return -10 * a.__array_namespace__().log10(((a - b) ** 2).mean((-2, -1)) + 1e-10)
