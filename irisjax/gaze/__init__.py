"""Gaze estimation, from landmarks or from appearance."""
