"""Adding one dataset's computed values to the cache."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from acgl.data.cache import files
from acgl.data.cache.folders import Folder, cause_of
from acgl.data.cache.keys import Keys
from acgl.data.structure import Indices, offsets_of


@dataclass(eq=False)
class Writer:
    """It travels to the threads that compute, so that each shard is stored the moment it is done."""

    folder: Folder
    columns: dict[str, list[str]]
    """By measure."""
    keys: Keys
    node_counts: Indices
    problem: str | None = None
    """Why a write failed. After that nothing more is tried, and the run goes on without the cache."""

    def write(self, positions: Indices, measures: Sequence[str], values: NDArray[np.float64]) -> None:
        """Store the [columns, nodes] values of the graphs at `positions` as one file."""
        if self.problem:
            return
        columns = dict(zip((column for name in measures for column in self.columns[name]), values, strict=True))
        table = files.build_table(self.keys[positions], offsets_of(self.node_counts[positions]), columns)
        try:
            files.write_file(self.folder, table)
        except OSError as error:
            self.problem = f"Cannot write to the cache {self.folder} ({cause_of(error)}), so new values are not kept."
