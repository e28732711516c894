"""Images, video, data sets and the grain loader."""
