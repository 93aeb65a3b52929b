"""Where acgl keeps its files, and how they appear only when complete."""

import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

PathLike = str | os.PathLike[str]


def _given_cache(cache: PathLike | None) -> str:
    return os.fspath(cache or os.environ.get("ACGL_CACHE", ""))


def cache_url(cache: PathLike | None) -> str | None:
    """Return the cache's URL, or None if it is a folder. `s3:/name` counts, as pathlib makes one slash of two."""
    return given if re.match(r"\w{2,}:/", given := _given_cache(cache)) else None


def cache_folder(cache: PathLike | None = None) -> Path:
    """Return the local cache folder: `cache`, else $ACGL_CACHE. If neither names a folder, it is the user's cache."""
    given = "" if cache_url(cache) else _given_cache(cache)
    return Path(given or platformdirs.user_cache_dir("acgl")).expanduser()


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a hidden sibling, `.NAME.RANDOM.tmp`, that replaces `path` on success and is removed on failure.

    The caller creates the file, so its permissions follow the umask. Missing parent folders are created.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name[:100]}.{secrets.token_hex(6)}.tmp")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
