"""Flax modules. Images are floats `[B, H, W]` in [0, 1]; feature maps have channels last."""
