"""The name of every file in a run folder and in a benchmark folder.

To add a file to a run, name it here and list it in `RUN_FILES`. It is then checksummed, published with the run,
replaced by --overwrite and protected from other commands' outputs. A file in a fold's folder needs only its name.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

RECORD = "run.json"
FOLDS = "folds.json"
CURVES = "curves.parquet"
REJECTED = "rejected.parquet"
PREDICTIONS = "predictions.parquet"
EMBEDDINGS = "embeddings.parquet"
CLUSTERS = "clusters.parquet"
HASHES = "hashes.parquet"
SKETCHES = "sketches.parquet"
FAMILIARITY = "familiarity.json"
RELIABILITY = "reliability.parquet"
WORST = "worst.parquet"
RUN_FILES = (
    *(RECORD, FOLDS, CURVES, REJECTED, EMBEDDINGS, CLUSTERS),
    *(PREDICTIONS, HASHES, SKETCHES, FAMILIARITY, RELIABILITY, WORST),
)

FINAL = 2**31
"""The number of the model that --refit trains on all graphs. It is trained and saved as one more fold.

Higher numbers are those of --permutations. Each is a piece of work as a fold is, and leaves only its score.
"""

# In a fold's folder.
FOLD_RECORD = "fold.json"
FOLD_OUTPUTS = "outputs.safetensors"
MEMBER_WEIGHTS = "members.json"
THRESHOLDS = "thresholds.json"
# In the folder of a fold's checkpoints.
PROGRESS = ".progress"

# In a member's folder.
MODEL = "model.json"
NETWORK_WEIGHTS = "weights.safetensors"
TREE_ARRAYS = "trees.safetensors"

# In a benchmark's folder: the list of its cells, their run folders, and outdated run folders.
MANIFEST = "benchmark.json"
CELLS = "cells"
STALE = "stale"
LOCK = ".lock"
# A pattern for the half-written folds that a killed benchmark leaves behind.
ABANDONED_FOLDS = f"{CELLS}/*/.fold-*.tmp"
# In a cell's folder, since an unfinished cell has no record to say what it is.
CELL_PROVENANCE = ".provenance.json"


def table_file(name: str) -> str:
    """Return the file that holds a run's table, such as `curves`."""
    return f"{name}.parquet"


def fold_name(number: int) -> str:
    """Return what folders and messages call a fold."""
    if number > FINAL:
        return f"shuffle-{number - FINAL}"
    return "all" if number == FINAL else str(number)


def fold_folder(run: Path, number: int) -> Path:
    """Return the folder of a finished fold."""
    return run / f"fold-{fold_name(number)}"


def folds_left(run: Path, numbers: Iterable[int]) -> list[int]:
    """Return the numbers of those folds that are not finished."""
    return [number for number in numbers if not fold_folder(run, number).exists()]


def member_folder(fold: Path, member: str) -> Path:
    """Return where a member of a fold's model is saved. The main network lies in the fold's folder itself."""
    return fold if member == "network" else fold / member


def checkpoint_folder(run: Path, number: int) -> Path:
    """Return where an unfinished fold saves its state."""
    return run / f".checkpoints-{fold_name(number)}"


def has_saved_work(run: Path) -> bool:
    """Say whether an unfinished run has a finished fold or a checkpoint to go on from."""
    return any(run.glob("fold-*")) or any(run.glob(".checkpoints-*/[!.]*"))


def is_run_part(name: str) -> bool:
    """Say whether a name in a run's folder belongs to the run. The user may keep other files there."""
    return name.lower() in RUN_FILES or bool(re.fullmatch(r"fold-(\d+|all)", name.lower()))


def run_parts(folder: Path) -> list[Path]:
    """Return the files and folders that belong to a run, its record first."""
    parts = [path for path in folder.glob("*") if is_run_part(path.name)]
    return sorted(parts, key=lambda path: path.name != RECORD)


def files_in(paths: list[Path]) -> list[Path]:
    """Return the files that are among the paths or inside them."""
    return [file for path in paths for file in (path, *path.rglob("*")) if file.is_file()]


def checksummed_files(run: Path) -> list[Path]:
    """Return a run's models and tables, which are all its files but those that only describe the training."""
    return sorted(file for file in files_in(run_parts(run)) if file.name not in (RECORD, FOLDS, FOLD_RECORD))


def is_run_folder(folder: Path) -> bool:
    """Say whether a folder holds a finished run. A folder that we may not read does not."""
    return os.access(folder / RECORD, os.F_OK) and os.access(folder / FOLDS, os.F_OK)


def is_benchmark_folder(folder: Path) -> bool:
    """Say whether a folder holds a benchmark, finished or not."""
    return os.access(folder / MANIFEST, os.F_OK) and os.access(folder / CELLS, os.F_OK)
