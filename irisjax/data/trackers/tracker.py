"""What irisjax needs to know about one kind of eye tracker, and the folder into which its files are written anew."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from irisjax.data.files import atomic_write
from irisjax.data.listing import is_hidden
from irisjax.data.trackers.clock import Clock, Scrubbing
from irisjax.errors import InputError

NUMBERED_EVENT = re.compile(r"event [0-9]{1,7}")


class Size(NamedTuple):
    """The size of a picture in pixels."""

    width: int
    height: int


class Pinhole(NamedTuple):
    """A camera without distortion, whose axis meets the picture's centre."""

    size: Size
    focal_length: float  # in pixels

    def matrix(self) -> list[list[float]]:
        """Return the 3 x 3 camera matrix."""
        return [
            [self.focal_length, 0.0, self.size.width / 2],
            [0.0, self.focal_length, self.size.height / 2],
            [0.0, 0.0, 1.0],
        ]


class EyeCamera(NamedTuple):
    """How a tracker's eye camera sits on the head."""

    sides: tuple[Literal["left", "right"], ...] = ()  # the wearer's eyes that it shows, from the picture's left
    upside_down: bool = False


def files_in(folder: Path) -> list[Path]:
    """Return a folder's visible files in order, or none if it cannot be listed."""
    try:
        return [path for path in sorted(folder.iterdir()) if not is_hidden(path.name) and path.is_file()]
    except OSError:
        return []


@dataclass
class Draft:
    """An empty folder into which the side files of one recording are written anew.

    Attributes:
        drawn_cameras: For each eye camera's name, the camera of each drawn part, if that is not the original's.
        event_names: What stands for each text that a person typed.
        typed: Those texts, as they were met.
        written: For the path of each file below the folder, what it holds.
        used: The originals that were read.
        failures: One line for each damaged original.
    """

    folder: Path
    scrubbing: Scrubbing
    drawn_cameras: Mapping[str, Sequence[Pinhole]] = field(default_factory=dict)
    event_names: Mapping[str, str] = field(default_factory=dict)
    typed: set[str] = field(default_factory=set)
    written: dict[str, str] = field(default_factory=dict)
    used: set[Path] = field(default_factory=set)
    failures: list[str] = field(default_factory=list)
    _description: str = ""
    _original: Path = Path()

    @contextmanager
    def step(self, original: Path, description: str) -> Iterator[None]:
        """Write what is made from one original, under this description. If that fails, note one line and go on."""
        self._description = description
        self._original = original
        self.used.add(original)
        try:
            yield
        except InputError as error:
            self.failures.append(str(error))
        except OSError as error:
            if error.filename is None or Path(error.filename).is_relative_to(self.folder):
                raise  # the output's disk is at fault
            self.failures.append(f"{error.filename}: cannot be read ({error.strerror})")

    def label(self, text: object) -> str:
        """Return what is written for a text that a person typed. A numbered event that has no other name stays."""
        if self.scrubbing.keep_text and isinstance(text, str):
            return text
        self.typed.add(str(text))
        return self.event_names.get(str(text)) or (str(text) if NUMBERED_EVENT.fullmatch(str(text)) else "event")

    def note_failure(self, cause: str) -> None:
        """Note what is lost of the present step's original, unless that is noted already."""
        if f"{self._original}: {cause}" not in self.failures:
            self.failures.append(f"{self._original}: {cause}")

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        """Yield a new file, which appears whole or not at all."""
        with atomic_write(self.folder / name) as path, path.open("wb") as file:
            yield file
        self.written[name] = self._description

    def write(self, name: str, contents: bytes) -> None:
        """Write a small file."""
        with self.open(name) as file:
            file.write(contents)


class SideFile(NamedTuple):
    """A kind of file, other than a video or its timestamps, of which something is kept.

    `rewrite` parses one original and writes its allowed fields into the draft. Given its own result and no shift, it
    must write the same bytes again, since that is how the audit knows that a file holds nothing else.
    """

    name: str  # a regular expression for the whole name
    description: str
    rewrite: Callable[[Path, Draft], None]
    subfolder: str = ""
    is_head_motion: bool = False
    holds_typed_text: bool = False

    def originals_in(self, folder: Path) -> list[Path]:
        """Return the files of this kind in a recording's folder."""
        return [path for path in files_in(folder / self.subfolder) if re.fullmatch(self.name, path.name)]


@dataclass(frozen=True)
class Tracker:
    """One kind of tracker. The videos' patterns match whole names without their suffix, and admit no free text.

    Attributes:
        name: For messages.
        eye_video: Matches the eye videos. Its group `camera`, if any, tells the cameras apart.
        scene_video: Matches the videos of the scene, which are never treated.
        clock: How the videos' timestamps are stored.
        cameras: Each eye camera, by its name.
        side_files: What is kept of its other files, in the order of writing. All else is left behind.
        stated_start: Returns the nanosecond at which a folder's description says that the recording began.
        scene_size: Returns the size of the scene's pictures, for a folder without a scene video to tell it.
        focal_length: Returns the focal length in pixels behind an eye video of a given size, if it is known.
        intrinsics_files: For each eye camera, the file in which Pupil Player looks for its intrinsics.
        markers: Names of files that show a folder to be a recording even without its videos.
        required_scene: The name of a scene video without which its player opens nothing.
        needs_own_folder: Whether its player refuses a folder that also holds `frames.csv`.
        stores_full_range: Whether its untagged video spans 0 to 255.
    """

    name: str
    eye_video: re.Pattern[str]
    scene_video: re.Pattern[str]
    clock: Clock
    cameras: Mapping[str, EyeCamera]
    side_files: Sequence[SideFile] = ()
    stated_start: Callable[[Path], int | None] = lambda folder: None
    scene_size: Callable[[Path], Size] = lambda folder: Size(1280, 720)
    focal_length: Callable[[Path, Size], float | None] = lambda video, size: None
    intrinsics_files: Mapping[str, str] = field(default_factory=dict)
    markers: tuple[str, ...] = ()
    required_scene: str | None = None
    needs_own_folder: bool = False
    stores_full_range: bool = False
