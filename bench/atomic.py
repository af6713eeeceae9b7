"""Write a file whole or not at all."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

DRAFTS = f".{'[0-9a-f]' * 32}.partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft to write. It takes the place of `path` if the block ends well, and is removed if not.

    A draft is locked while it is written, so one that a killed process left here is known, and removed too.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    for left in path.parent.glob(DRAFTS):
        with suppress(OSError), _holding(left):
            pass
    with _holding(draft := path.with_name(f".{uuid.uuid4().hex}.partial")):
        draft.touch()
        yield draft
        draft.replace(path)


@contextmanager
def _holding(draft: Path) -> Iterator[None]:
    """Lock a draft, and remove it at the end. A TimeoutError says that its writer is alive."""
    lock = FileLock(draft.with_suffix(".lock"))
    lock.acquire(blocking=False)
    try:
        yield
    finally:
        draft.unlink(missing_ok=True)
        lock.release()
        with suppress(OSError):
            draft.with_suffix(".lock").unlink()
