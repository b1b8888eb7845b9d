"""A job's `context` and `image` files, fetched from the store for an attempt that needs them."""

from pathlib import Path

from depute.causes import coded
from depute.formats.files import write_whole
from depute.formats.images import MEDIA_TYPES
from depute.outcome import FailureKind
from depute_worker.drivers.driver import Image
from depute_worker.job.assignment import Assignment, JobFailed


def context_of(work: Assignment) -> dict[str, str]:
    """Each file's text, by its name."""
    stored = {name: _fetch(work, digest).decode() for name, digest in work.job.context_files.items()}
    return work.job.attachments | stored


def written_images(work: Assignment, run_folder: Path) -> tuple[Image, ...]:
    images = []
    for number, digest in enumerate(work.job.image_files, 1):
        suffix = Path(digest).suffix
        path = run_folder / "images" / f"{number}{suffix}"
        write_whole(path, _fetch(work, digest))
        images.append(Image(path=path, media_type=MEDIA_TYPES[suffix]))
    return tuple(images)


def _fetch(work: Assignment, digest: str) -> bytes:
    data = work.connection.jobs.file(digest)
    if data is None:
        raise JobFailed(
            FailureKind.LOST,
            coded("Redis has lost a file that came with the task. Submit it again.", code="attachment_lost"),
        )
    return data
