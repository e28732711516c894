"""The words that the terminal and the page share."""

from irisjax.data.shared_folder import Settings

PSEUDONYMOUS = "Eye movements identify people, so this is pseudonymous data, and sharing it needs their consent."


def counted(count: int, one: str, several: str | None = None) -> str:
    """Return a number with its noun, as in "1 file" and "2 files"."""
    return f"{count:,} {one if count == 1 else several or one + 's'}"


def risks_chosen(settings: Settings) -> list[str]:
    """Return what a folder's settings let it hold beyond the default. Verification allows these things."""
    risks = [
        (settings.scope == "eye", "The true outlines of pupil, iris and lids are kept, and they identify most people."),
        (settings.per_participant, "All files of one participant show the same synthetic person."),
        (not settings.neutral_names, "The names of files and folders are the original ones, and are not checked."),
        (settings.keep_dates, "The real dates and times of day are kept."),
        (settings.keep_text, "Typed text, such as the names of events, is kept and is not checked."),
        (settings.keep_head_motion, "Head movements are kept, and they can identify people."),
    ]
    return [sentence for is_chosen, sentence in risks if is_chosen]
