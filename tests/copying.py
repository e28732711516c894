"""The anonymiser with copying in place of drawing. It is quick, and each output tells whose it is."""

from functools import partial
from pathlib import Path
from unittest.mock import patch

from irisjax.data.shared_folder import Settings
from irisjax.runs.file_loop import FileCommand, Result
from irisjax.runs.reading import Reader, read
from irisjax.workflows.anonymize import folder
from irisjax.workflows.anonymize.clocks import on_moved_clock

AT_THE_TOP = ["README.txt", "columns.csv", "declared.json", "files.csv", "frames.csv", "run.json"]


def _copying(seen, segmenter, seeds, selection, settings, private):
    def result(source, image):
        seen(source)
        return Result(
            [
                {
                    "seed": seeds[source.output],
                    "glints": image[0, 0],
                    "eye": 0,
                    "status": "open" if image.any() else "no eye",
                }
            ],
            [image],
        )

    def treat(sources, advance):
        reader = Reader(
            lambda pictures: [result(picture.source, picture.image) for picture in pictures],
            lambda source, frames: (result(source, frame.image) for frame in frames),
        )
        for file in read(reader, sources, advance):
            yield (
                file
                if settings.keep_dates
                else on_moved_clock(file, selection.recording_with_eye_video(file.source.path))
            )

    return FileCommand(treat, folder.COLUMNS, threads=1)


def copy_study(inputs, out, key=None, facts=None, seen=lambda source: None, **settings):
    """Returns how many files failed. `seen` is called for each picture and frame that is treated."""
    with patch.object(folder, "redrawing", partial(_copying, seen)):
        chosen = Settings(segmenter="UNet 0123456789abcdef", **settings)
        return folder.anonymize_files(list(map(Path, inputs)), Path(out), None, chosen, key, facts)
