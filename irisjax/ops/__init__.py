"""Pure array functions. Images are floats `[..., H, W]` in [0, 1]; pixel centres are integers."""
