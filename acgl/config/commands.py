"""The options of each command. Its Python function has the same ones."""

from dataclasses import replace
from pathlib import Path

from acgl.config.fields import Option, Topic, Use, options_of
from acgl.config.read_options import ReadOptions
from acgl.config.settings import CLUSTER_DEFAULTS, Settings
from acgl.runtime.paths import PathLike

PRESET = Option("preset", str, "default", "A named set of options: default; best, an ensemble with trees; or paper.")
DEVICE = Option("device", str, "auto", "auto, cpu, cuda (folds share all GPUs) or cuda:N.", Topic.RUNNING)
JOBS = Option("jobs", int | None, None, "The most cores to use in all. All by default.", Topic.RUNNING)
_CACHE_HELP = "A folder or s3://BUCKET/PREFIX. By default $ACGL_CACHE, else the user's cache folder."
CACHE = Option("cache", str | None, None, _CACHE_HELP, Topic.RUNNING, accepts=PathLike | None)
CENTRALITY_OPTIONS = [
    replace(option, topic=Topic.COMMON) for option in options_of(Settings) if option.name in ("measures", "samples")
]

_SCHEDULER = Option("scheduler", str | None, None, "A Dask scheduler to work on, as tcp://HOST:8786.", Topic.RUNNING)
_CONFIG = Option(
    "config",
    Path | None,
    None,
    "A TOML file of options. Those given directly win over it.",
    Topic.RUNNING,
    accepts=PathLike | None,
)
_FOLD = Option("fold", int | None, None, "Use this fold's model alone.")
CONFIDENCE = 0.9
_CONFIDENCE = Option("confidence", float, CONFIDENCE, "How often an interval or set of classes should hold the truth.")
KEEP = Option("keep", tuple[str, ...], (), "Input columns to put beside the results, or a pattern such as '*'.")
_READING = [*options_of(ReadOptions), JOBS, CACHE]
_SAVED_RUN = [
    *options_of(ReadOptions, Use.PREDICTION),
    Option(
        "allow_import", bool, False, "Import a run's module:Class, which runs its code.", Topic.RUNNING, negative=""
    ),
    DEVICE,
    JOBS,
    CACHE,
]


def settings_for(use: Use) -> list[Option]:
    """Return the settings that apply to a use, with the defaults that they have there."""
    defaults = {} if use & Use.SUPERVISED else CLUSTER_DEFAULTS
    return [replace(option, default=defaults.get(option.name, option.default)) for option in options_of(Settings, use)]


def _out(description: str, required: bool = True) -> Option:
    return Option("out", Path | None, None, description, accepts=PathLike | None, required=required)


def _new_run(use: Use) -> list[Option]:
    return [
        *options_of(ReadOptions, use),
        PRESET,
        _out("The run folder. By default a new one under runs/.", required=False),
        *settings_for(use),
        _CONFIG,
        Option(
            "overwrite", bool, False, "Replace an earlier run once the new one is done.", Topic.RUNNING, negative=""
        ),
        DEVICE,
        JOBS,
        CACHE,
    ]


OPTIONS: dict[str, list[Option]] = {
    "info": _READING,
    "precompute": [
        _out("Also write a row per node to this .csv or .parquet file.", required=False),
        *CENTRALITY_OPTIONS,
        *_READING,
        Option("engine", str, "auto", "auto, or networkit for NetworKit's own path routines.", Topic.RUNNING),
        _SCHEDULER,
    ],
    "profile": [*CENTRALITY_OPTIONS, *_READING],
    "train": _new_run(Use.TRAINING),
    "cluster": _new_run(Use.CLUSTERING),
    "predict": [
        _out("The .csv or .parquet file to write. Without it, the command prints CSV.", required=False),
        KEEP,
        _CONFIDENCE,
        _FOLD,
        *_SAVED_RUN,
    ],
    "evaluate": [
        Option("target", tuple[str, ...], (), "The columns of labels, in the run's order, if they have other names."),
        _CONFIDENCE,
        _FOLD,
        *_SAVED_RUN,
    ],
    "embed": [_out("The .csv or .parquet file to write."), KEEP, _FOLD, *_SAVED_RUN],
    "explain": [
        _out("An .html, .svg or .png picture, with two tables beside it; or .csv or .parquet for the nodes alone."),
        Option("graph", tuple[str, ...], (), "The ids of the graphs to explain. By default a sample."),
        Option("target", str | None, None, "Which of several targets to explain. The first by default."),
        Option("limit", int, 500, "The most graphs in the sample, without --graph."),
        _FOLD,
        *_SAVED_RUN,
    ],
    "benchmark": [_out("The folder for the results. Name it again to resume."), _SCHEDULER, DEVICE, JOBS, CACHE],
    "report": [
        _out("An .html page, with all tables beside it; or one .md, .tex or .csv file."),
        Option("compare", str, "", "The settings that compete, such as encoder,readout."),
    ],
    "cache": [Option("everything", bool, False, "With prune: remove all centralities.", negative=""), CACHE],
}
