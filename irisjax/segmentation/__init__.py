"""From pixels, or from a user's masks, to the `Eye` record."""
