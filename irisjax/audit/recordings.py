"""Checking what lies beside a tracker's eye videos.

A side file holds only its allowed fields, and no date, if writing it anew from those fields gives the same bytes.
"""

import filecmp
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from irisjax.audit.folder import SharedFolder, name_in
from irisjax.audit.mp4 import BLOCK, open_video
from irisjax.audit.problems import Finding, Flaw, Refusal, finding_of
from irisjax.data.recording_folder import Recording, recording_in
from irisjax.data.rewriting import drawn_cameras, rewrite_eye_files, rewrite_other_files
from irisjax.data.trackers import tracker_of_eye_video
from irisjax.data.trackers.blank_video import GREY, GROUP_FRAMES
from irisjax.data.trackers.clock import LONGEST_RECORDING_SECONDS, Scrubbing
from irisjax.data.trackers.tracker import Draft

BLANK_SCENE = "a blank video of the scene"
BLANK_HEADER_BYTES = 64  # a frame of one grey takes no more than this,
BLANK_BLOCKS_A_BYTE = 8  # and a byte for so many blocks


def _check_blank_video(path: Path) -> None:
    """Refuse a video unless it is one group of plain grey frames, repeated."""
    not_blank = Refusal(Flaw.ALTERED, "is a video of the scene, and not the blank one that the anonymiser writes")
    with open_video(path) as video:
        height, width = video.shape
        most_bytes = BLANK_HEADER_BYTES + height * width / BLOCK**2 / BLANK_BLOCKS_A_BYTE
        group = []
        for number, packet in enumerate(video.packets()):
            if number < GROUP_FRAMES:
                group.append(packet.contents)
                if len(packet.contents) > most_bytes or (video.decode(packet) != GREY).any():
                    raise not_blank
            if packet.contents != group[number % GROUP_FRAMES] or packet.stamp.seconds > 2 * LONGEST_RECORDING_SECONDS:
                raise not_blank


def _check_same(path: Path, rewritten: Path) -> None:
    if not filecmp.cmp(path, rewritten, shallow=False):
        raise Refusal(Flaw.EXTRA, "is damaged, or holds a date or something else outside its allowed fields")


def _check_recording(recording: Recording, folder: SharedFolder) -> Iterator[Finding]:
    settings = folder.settings
    scrubbing = Scrubbing(0, settings.keep_dates, settings.keep_text, settings.keep_head_motion)
    cameras = drawn_cameras(recording.eye_videos) if settings.scope == "person" else {}  # real ones tell the headset
    with TemporaryDirectory() as temporary:
        draft = Draft(Path(temporary), scrubbing, cameras, {name: name for name in folder.declared.public_names})
        rewrite_eye_files(recording.tracker, dict.fromkeys(recording.eye_videos), draft)
        rewrite_other_files(recording.folder, recording.tracker, draft)
        for file, kind in draft.written.items():
            name = name_in(folder.root, recording.folder / file)
            if name in folder.files:
                yield finding_of(name, kind, partial(_check_same, folder.files[name], draft.folder / file))
    for path in recording.folder.glob("*.mp4"):
        name = name_in(folder.root, path)
        if name in folder.files and recording.tracker.scene_video.fullmatch(path.stem):
            yield finding_of(name, BLANK_SCENE, partial(_check_blank_video, path))


def check_recordings(folder: SharedFolder) -> Iterator[Finding]:
    """Check the side files and the blank scene of each folder that holds a tracker's eye video."""
    eye_videos = [path for path in folder.files.values() if path.suffix == ".mp4" and tracker_of_eye_video(path)]
    for recording in filter(None, map(recording_in, dict.fromkeys(path.parent for path in eye_videos))):
        yield from _check_recording(recording, folder)
