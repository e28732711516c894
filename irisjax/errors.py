"""The error that users are meant to read, and the check of an option's range."""

import math


class InputError(ValueError):
    """A file or argument cannot be used. The message is one line that names it and the cause.

    An argument is named in backticks, and a command prints it as its option.
    """


def check_range(
    name: str,
    value: float | None,
    *,
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
) -> None:
    """Raise `InputError` unless `value` is None or a finite number within the given bounds."""
    if value is None:
        return
    fits = math.isfinite(value)
    bounds = []
    if at_least is not None:
        fits = fits and value >= at_least
        bounds.append(f"at least {at_least:.10g}")
    if above is not None:
        fits = fits and value > above
        bounds.append(f"above {above:.10g}")
    if at_most is not None:
        fits = fits and value <= at_most
        bounds.append(f"at most {at_most:.10g}")
    if not fits:
        named = f"`{name}`" if name.isidentifier() else name
        raise InputError(f"{named} must be {' and '.join(bounds) or 'a finite number'}, not {value}")
