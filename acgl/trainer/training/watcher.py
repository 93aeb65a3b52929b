"""Showing the epochs of the folds that are in training, whichever process trains them."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from acgl.runs.layout import checkpoint_folder, fold_name
from acgl.runtime.console import Step
from acgl.trainer.training.checkpoint import read_progress
from acgl.trainer.training.run_folds import Experiment, FoldDone

_SECONDS_BETWEEN_LOOKS = 0.5


class FoldWatcher:
    """Moves a progress bar that counts folds, by what each fold writes beside its checkpoints."""

    def __init__(self, step: Step) -> None:
        self._step = step
        self._counted: dict[tuple[str, int], float] = {}
        """The share of each unfinished fold that the bar has counted, by the run's folder and the fold's number."""
        self._lock = threading.Lock()

    def begin(self, experiment: Experiment, number: int) -> tuple[Experiment, int]:
        """Start watching a fold, and pass it on."""
        with self._lock:
            self._counted[str(experiment.folder.absolute()), number] = 0.0
        return experiment, number

    def end(self, done: FoldDone) -> None:
        with self._lock:
            self._step(1 - self._counted.pop((done.folder, done.number)))

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Look at the unfinished folds from a thread, for as long as the block lasts."""
        ended = threading.Event()

        def keep_looking() -> None:
            while not ended.wait(_SECONDS_BETWEEN_LOOKS):
                with self._lock:
                    self._look()

        thread = threading.Thread(target=keep_looking, daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()

    def _look(self) -> None:
        # In reverse, so that the bar ends up naming the fold that began first.
        for (folder, number), counted in reversed(list(self._counted.items())):
            if reported := read_progress(checkpoint_folder(Path(folder), number)):
                share, doing = reported
                self._step(share - counted)
                self._counted[folder, number] = share
                self._step.update(f"Training fold {fold_name(number)}, {doing}")
