"""Writing a shared folder's movements, gaze and events as a BIDS data set."""
