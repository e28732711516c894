"""Neural style transfer, on whole images and on the iris within an eye."""
