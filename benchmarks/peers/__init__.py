"""Baselines. `open_iris` and `pupil_labs` run as scripts, in environments of their own."""
