"""Looking after the centrality cache."""

import polars as pl

from acgl.config.commands import OPTIONS
from acgl.config.signatures import showing
from acgl.data.cache.catalog import Catalog
from acgl.data.cache.compaction import compact_files
from acgl.data.cache.upkeep import list_contents, prune_files, verify_files
from acgl.errors import AcglError, check_choice
from acgl.runtime.paths import PathLike

ACTIONS = ("list", "verify", "prune", "compact")


@showing(OPTIONS["cache"])
def cache(action: str = "list", *, cache: PathLike | None = None, everything: bool = False) -> pl.DataFrame:
    """Inspect or clean the centrality cache, and return a table of what was found or removed.

    Args:
        action: `list` gives a row per measure and version. `verify` checks every file, and its column `ok` says
            which are intact. `prune` removes damaged files, retired measure versions and abandoned temporary files.
            `compact` merges small files.

    Example:
        >>> _ = acgl.precompute("demo", measures=["degree"], cache="my-cache", jobs=1)
        >>> acgl.cache("verify", cache="my-cache")["ok"].all()
        True
    """
    check_choice("cache action", action, ACTIONS)
    if everything and action != "prune":
        raise AcglError(f"--everything is an option of prune, not of {action}.")
    catalog = Catalog(cache)
    if action == "prune":
        return prune_files(catalog, everything)
    if action == "compact":
        return compact_files(catalog)
    return verify_files(catalog.folder) if action == "verify" else list_contents(catalog.folder)
