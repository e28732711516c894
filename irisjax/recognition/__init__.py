"""Iris recognition: iris codes, Argus, and VGG features, behind one interface."""
