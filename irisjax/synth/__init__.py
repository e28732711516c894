"""Rendered near-infrared eyes: a pose gives an outline, and the painter draws it."""
