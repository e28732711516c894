"""Types for the fields of a workflow's settings, which say how each shows in a command's help."""

from typing import Annotated

from tyro.conf import arg

NO_HINT = arg(help_behavior_hint="")  # leaves out "(default: None)" and the like, where the help says it in words

Flag = Annotated[bool, NO_HINT]
OptionalInt = Annotated[int | None, NO_HINT]
OptionalFloat = Annotated[float | None, NO_HINT]
Name = Annotated[str, arg(metavar="NAME|PATH")]
OptionalName = Annotated[str | None, NO_HINT, arg(metavar="NAME|PATH")]
Names = Annotated[tuple[str, ...], arg(metavar="NAME...")]
