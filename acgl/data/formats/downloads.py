"""Benchmarks by name: found in $ACGL_DATA or the cache, or else downloaded once."""

import difflib
import os
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from acgl.errors import AcglError
from acgl.runtime.console import note, progress
from acgl.runtime.paths import PathLike, atomic_path, cache_folder

TU_URL = "https://www.chrsmrrs.com/graphkerneldatasets"
OGB_URL = "https://snap.stanford.edu/ogb/data/graphproppred/csv_mol_download"

# Only a listed name is ever downloaded, so a mistyped path stays on this machine.
_TU_NAMES = """
    AIDS alchemy_full aspirin benzene BZR BZR_MD COX2 COX2_MD DHFR DHFR_MD ER_MD ethanol FRANKENSTEIN malonaldehyde
    MCF-7 MCF-7H MOLT-4 MOLT-4H Mutagenicity MUTAG naphthalene NCI1 NCI109 NCI-H23 NCI-H23H OVCAR-8 OVCAR-8H P388
    P388H PC-3 PC-3H PTC_FM PTC_FR PTC_MM PTC_MR QM9 salicylic_acid SF-295 SF-295H SN12C SN12CH SW-620 SW-620H toluene
    UACC257 UACC257H uracil Yeast YeastH ZINC_full ZINC_test ZINC_train ZINC_val
    DD ENZYMES KKI OHSU Peking_1 PROTEINS PROTEINS_full
    COIL-DEL COIL-RAG Cuneiform Fingerprint FIRSTMM_DB Letter-high Letter-low Letter-med MSRC_9 MSRC_21 MSRC_21C
    COLLAB DBLP_v1 deezer_ego_nets github_stargazers IMDB-BINARY IMDB-MULTI REDDIT-BINARY REDDIT-MULTI-5K
    REDDIT-MULTI-12K reddit_threads twitch_egos TWITTER-Real-Graph-Partial
    COLORS-3 SYNTHETIC SYNTHETICnew Synthie TRIANGLES
"""
_TOX21_ASSAYS = ("AhR", "AR", "AR-LBD", "ARE", "aromatase", "ATAD5", "ER", "ER-LBD", "HSE", "MMP", "p53", "PPAR-gamma")
TU_NAMES = (
    *_TU_NAMES.split(),
    *(f"Tox21_{assay}_{part}" for assay in _TOX21_ASSAYS for part in ("training", "testing", "evaluation")),
)
TU_ANSWERS = {"TRIANGLES": "node_attribute", "COLORS-3": "node_attribute_0"}
"""Node attributes that are the true attention weights of a set (Knyazev, Taylor and Amer, 2019), and no input."""
OGB_SETS = {
    "ogbg-molbace": ("bace", "roc_auc"),
    "ogbg-molbbbp": ("bbbp", "roc_auc"),
    "ogbg-molclintox": ("clintox", "roc_auc"),
    "ogbg-molesol": ("esol", "rmse"),
    "ogbg-molfreesolv": ("freesolv", "rmse"),
    "ogbg-molhiv": ("hiv", "roc_auc"),
    "ogbg-mollipo": ("lipophilicity", "rmse"),
    "ogbg-molmuv": ("muv", "ap"),
    "ogbg-molpcba": ("pcba", "ap"),
    "ogbg-molsider": ("sider", "roc_auc"),
    "ogbg-moltox21": ("tox21", "roc_auc"),
    "ogbg-moltoxcast": ("toxcast", "roc_auc"),
}
"""Each set's download name and official metric."""
_NAMES = {name.lower(): name for name in (*TU_NAMES, *OGB_SETS)}


def _spellings(name: str) -> list[str]:
    """Return what a benchmark's zip or folder may be called, starting with its download name."""
    return [OGB_SETS[name][0], name, name.replace("-", "_")] if name in OGB_SETS else [name]


def ogb_metric(folder: str) -> str:
    """Return the official metric of the OGB set that a folder is named after, or OGB's usual one."""
    return next((metric for name, (_, metric) in OGB_SETS.items() if folder in _spellings(name)), "roc_auc")


def benchmark_name(text: str) -> str | None:
    """Return a TU or OGB name in its official spelling."""
    return _NAMES.get(text.lower())


def not_found(source: PathLike) -> AcglError:
    """Return the error for something that is neither a path nor a name."""
    path = Path(source)
    readable = path.parent.is_dir() and os.access(path.parent, os.R_OK)
    neighbours = [str(neighbour) for neighbour in path.parent.iterdir()] if readable else []
    choices = {choice.lower(): choice for choice in (*_NAMES.values(), "demo", *neighbours)}
    close = difflib.get_close_matches(str(path).lower(), choices, n=1, cutoff=0.75)
    hint = (
        f"Did you mean {choices[close[0]]}?" if close else "Give a path, a name such as MUTAG or ogbg-molhiv, or demo."
    )
    return AcglError(f"{source} is no file or folder, nor the name of a TU or OGB dataset. {hint}")


def find_named(text: str, cache: PathLike | None) -> Path:
    """Return the zip or folder of a dataset's name, downloading it if it is a benchmark that is not here yet."""
    name = benchmark_name(text) or text
    downloaded = cache_folder(cache) / "downloads" / f"{_spellings(name)[0]}.zip"
    if folder := os.environ.get("ACGL_DATA"):
        for spelling in _spellings(name):
            for path in (Path(folder, f"{spelling}.zip").expanduser(), Path(folder, spelling).expanduser()):
                if path.exists():
                    return path
    if not downloaded.exists():
        if not benchmark_name(text):
            raise not_found(text)
        _download(f"{OGB_URL if name in OGB_SETS else TU_URL}/{downloaded.name}", downloaded)
    return downloaded


class _Bar:
    """An adapter that shows pooch's progress in acgl's bar. pooch sets `total` before it reports anything."""

    def __init__(self, description: str, stack: ExitStack) -> None:
        self.total = 0
        self._open = lambda: stack.enter_context(progress(description, self.total or None))
        self._advance: Callable[[float], None] | None = None

    def update(self, amount: int) -> None:
        self._advance = self._advance or self._open()
        self._advance(amount)

    def reset(self) -> None:
        """Do nothing: pooch rewinds a finished bar to fill it exactly, but ours disappears."""

    close = reset


def _download(url: str, path: Path) -> None:
    import pooch

    note(f"Downloading {url}")
    try:
        with atomic_path(path) as temporary, ExitStack() as stack:
            bar = _Bar(path.name, stack)
            pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 16, timeout=30)(url, str(temporary), None)
            zipfile.ZipFile(temporary).close()  # A login page or half a file must not be kept.
    except (OSError, zipfile.BadZipFile) as error:
        raise AcglError(
            f"Could not download {url} ({_cause(error)}). "
            f"Fetch it another way and save it as {path}, or in the folder that $ACGL_DATA names."
        ) from error


def _cause(error: Exception) -> str:
    if isinstance(error, zipfile.BadZipFile):
        return "what arrived is no complete zip file"
    if (response := getattr(error, "response", None)) is not None:
        return f"the server answered {response.status_code}"
    return getattr(error, "strerror", None) or "the connection failed"
