"""The names of outputs, which follow from the originals' paths. No two share one, even where case is ignored."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

from irisjax.runs.inputs import Source

TOP = PurePosixPath()


def _names_clash(sources: Sequence[Source]) -> bool:
    """Return whether two inputs' folders hold a file or a folder of the same name."""
    tops = {(source.given.folder, PurePosixPath(source.relative.parts[0]).stem.casefold()) for source in sources}
    return len({name for _, name in tops}) < len(tops)


def output_names(sources: Sequence[Source], reserved: Iterable[str] = (), own_folders: bool = False) -> list[str]:
    """Return each source's path below its input, with the suffix of its output.

    `a.jpg` gives `a.png`, or `a.jpg.png` if another `a` lies beside it. A name that is still taken gets a number.

    Args:
        sources: All files of a command.
        reserved: Names at the top that the command needs for itself.
        own_folders: Whether each input gets a folder of its own name. It always does where names would clash.
    """
    own_folders = own_folders or _names_clash(sources)
    stems = Counter((s.given.folder, s.relative.parent, s.relative.stem.casefold()) for s in sources)
    taken = {name.casefold() for name in reserved}
    folders: dict[tuple[Path, PurePosixPath], PurePosixPath] = {}

    def take(folder: PurePosixPath, stem: str, suffix: str = "") -> PurePosixPath:
        names = itertools.chain([stem + suffix], (f"{stem}-{number}{suffix}" for number in itertools.count(2)))
        path = next(folder / name for name in names if str(folder / name).casefold() not in taken)
        taken.add(str(path).casefold())
        return path

    def folder_for(source: Source, below: PurePosixPath) -> PurePosixPath:
        key = source.given.folder, below
        if key not in folders and below == TOP:
            folders[key] = take(TOP, source.given.folder_name) if own_folders else TOP
        elif key not in folders:
            folders[key] = take(folder_for(source, below.parent), below.name)
        return folders[key]

    def name_for(source: Source) -> str:
        file = source.relative
        is_alone = stems[source.given.folder, file.parent, file.stem.casefold()] == 1
        suffix = ".mp4" if source.is_video else ".png"
        return str(take(folder_for(source, file.parent), file.stem if is_alone else file.name, suffix))

    return list(map(name_for, sources))
