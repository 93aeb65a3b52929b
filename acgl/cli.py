"""The command line: parse, call the API, print. Heavy modules load only once a command needs them."""

import atexit
import functools
import gc
import inspect
import io
import json
import os
import signal
import sys
from collections.abc import Callable, Collection
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, get_origin

import typer

import acgl
from acgl.config.fields import value_type
from acgl.config.read_options import ReadOptions
from acgl.config.settings import CLUSTER_DEFAULTS, SAMPLES_HELP, SUPERVISED_ONLY, UNSUPERVISED_ONLY, Settings
from acgl.errors import AcglError
from acgl.measures import DEFAULT_MEASURES, MEASURES
from acgl.reporting import terminal
from acgl.runtime.processes import limit_library_threads

app = typer.Typer(
    help="Learn on whole graphs with node centralities. Try: acgl train demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _cap_threads(jobs: int | None) -> int | None:
    if jobs is not None and 0 < jobs < (os.cpu_count() or 1):
        limit_library_threads(jobs)
    return jobs


_DATA_HELP = "A path, a TU or OGB name, or demo."
Data = Annotated[str, typer.Argument(help=_DATA_HELP)]
RunFolder = Annotated[Path, typer.Argument(help="The folder of a finished run.")]
Cache = Annotated[
    str | None, typer.Option(help="A folder or s3://BUCKET/PREFIX; else $ACGL_CACHE, else the user's own.")
]
Scheduler = Annotated[str | None, typer.Option(help="A Dask scheduler whose workers do the work, as tcp://HOST:8786.")]
Jobs = Annotated[int | None, typer.Option(help="The most cores to use in all. All by default.", callback=_cap_threads)]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda (folds share all GPUs) or cuda:N.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one line of JSON instead of a table.")]
Preset = Annotated[str | None, typer.Option(help="default; best, an ensemble with trees; or paper.")]
Config = Annotated[Path | None, typer.Option(help="A TOML file of options. The command line wins over it.")]
RunOut = Annotated[Path | None, typer.Option(help="The run folder. By default a new one under runs/.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace the run in --out, once the new one is complete.")]
TableOut = Annotated[Path, typer.Option(help="The .csv or .parquet file to write.")]
OneFold = Annotated[int | None, typer.Option(help="Use this fold's model alone, not the mean of all.")]
AllowImport = Annotated[
    bool, typer.Option("--allow-import", help="Import the module of a run's own module:Class, which runs its code.")
]
_TRAINING_COLUMNS = ("target", "group_column", "split_column")

Command = Callable[..., None]


def with_options(
    options: type, without: Collection[str] = (), defaults: dict[str, Any] | None = None
) -> Callable[[Command], Command]:
    """Give a command that takes `**options` an option for each field of a dataclass. It gets those that were typed."""

    def decorate(command: Command) -> Command:
        own = [each for each in inspect.signature(command).parameters.values() if each.kind is not each.VAR_KEYWORD]
        added = []
        for field in fields(options):
            if field.name not in without:
                kind = list[str] if get_origin(field.type) is tuple else value_type(field.type)
                default = (defaults or {}).get(field.name, field.default)
                shown = (
                    ""
                    if default in (None, ())
                    else f" [default: {', '.join(default) if isinstance(default, tuple) else default}]"
                )
                annotation = Annotated[kind | None, typer.Option(help=field.metadata["help"] + shown)]  # type: ignore[valid-type]
                added.append(
                    inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
                )
        names = {each.name for each in added}

        @functools.wraps(command)
        def with_given(**values: Any) -> None:
            command(**{name: value for name, value in values.items() if name not in names or value not in (None, [])})

        with_given.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        with_given.__annotations__ = {each.name: each.annotation for each in own + added}
        return with_given

    return decorate


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"acgl {version('acgl')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_show_version)] = False,
) -> None:
    pass


@app.command()
@with_options(ReadOptions)
def info(data: Data, jobs: Jobs = None, cache: Cache = None, as_json: AsJson = False, **options: Any) -> None:
    """Show what a dataset holds, as acgl reads it."""
    facts = acgl.info(data, jobs=jobs, cache=cache, **options)
    print(json.dumps(facts)) if as_json else terminal.show_facts(facts)


@app.command()
@with_options(ReadOptions)
def precompute(
    data: Annotated[list[str], typer.Argument(help=_DATA_HELP)],
    out: Annotated[Path | None, typer.Option(help="Also write a row per node to this .csv or .parquet file.")] = None,
    measures: Annotated[str, typer.Option(help=f"Any of {', '.join(MEASURES)}.")] = ", ".join(DEFAULT_MEASURES),
    engine: Annotated[str, typer.Option(help="auto, or networkit for NetworKit's own path routines.")] = "auto",
    samples: Annotated[int | None, typer.Option(help=SAMPLES_HELP)] = None,
    scheduler: Scheduler = None,
    jobs: Jobs = None,
    cache: Cache = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Compute node centralities into the cache."""
    options |= {"measures": measures, "samples": samples, "engine": engine, "scheduler": scheduler}
    results = acgl.precompute(data, out=out, jobs=jobs, cache=cache, keep=False, **options)
    terminal.show_rows([result.summary() for result in (results if isinstance(results, list) else [results])], as_json)


def _add_training_command(name: str, summary: str, without: Collection[str], defaults: dict[str, Any]) -> None:
    @app.command(name, help=summary)
    @with_options(ReadOptions)
    @with_options(Settings, without, defaults)
    def command(
        data: Data,
        preset: Preset = None,
        config: Config = None,
        out: RunOut = None,
        overwrite: Overwrite = False,
        device: Device = "auto",
        jobs: Jobs = None,
        cache: Cache = None,
        as_json: AsJson = False,
        **options: Any,
    ) -> None:
        options |= {"preset": preset, "config": config, "device": device, "jobs": jobs, "cache": cache}
        run = getattr(acgl, name)(data, out=out, overwrite=overwrite, **options)
        print(json.dumps(run.summary())) if as_json else terminal.show_run(run)


_add_training_command("train", "Train and score a model on each fold, and save the run.", UNSUPERVISED_ONLY, {})
_add_training_command("cluster", "Learn embeddings without labels and cluster them.", SUPERVISED_ONLY, CLUSTER_DEFAULTS)


@app.command()
@with_options(ReadOptions, without=_TRAINING_COLUMNS)
def predict(
    run: RunFolder,
    data: Data,
    out: TableOut,
    fold: OneFold = None,
    allow_import: AllowImport = False,
    device: Device = "auto",
    jobs: Jobs = None,
    cache: Cache = None,
    **options: Any,
) -> None:
    """Predict new graphs with a saved run."""
    acgl.predict(
        run, data, out=out, fold=fold, allow_import=allow_import, device=device, jobs=jobs, cache=cache, **options
    )


@app.command()
@with_options(ReadOptions, without=_TRAINING_COLUMNS)
def embed(
    run: RunFolder,
    data: Data,
    out: TableOut,
    fold: Annotated[int, typer.Option(help="The fold whose model embeds.")] = 0,
    allow_import: AllowImport = False,
    device: Device = "auto",
    jobs: Jobs = None,
    cache: Cache = None,
    **options: Any,
) -> None:
    """Write a vector for each graph with a saved run."""
    acgl.embed(
        run, data, out=out, fold=fold, allow_import=allow_import, device=device, jobs=jobs, cache=cache, **options
    )


@app.command()
@with_options(ReadOptions, without=_TRAINING_COLUMNS)
def explain(
    run: RunFolder,
    data: Data,
    out: Annotated[Path, typer.Option(help="An .html, .svg or .png picture; or .csv or .parquet for the table alone.")],
    graph: Annotated[
        list[str] | None, typer.Option(help="The id of a graph to explain. Repeat it for several.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(help="Which of several targets to explain. The first by default.")
    ] = None,
    limit: Annotated[int, typer.Option(help="The most graphs to use without --graph, and for the shuffles.")] = 500,
    fold: OneFold = None,
    allow_import: AllowImport = False,
    device: Device = "auto",
    jobs: Jobs = None,
    cache: Cache = None,
    **options: Any,
) -> None:
    """Show which nodes and centralities a prediction rests on."""
    explanation = acgl.explain(
        run,
        data,
        graph=graph or (),
        out=out,
        target=target,
        limit=limit,
        fold=fold,
        allow_import=allow_import,
        device=device,
        jobs=jobs,
        cache=cache,
        **options,
    )
    terminal.show_rows(explanation.importance.to_dicts())


@app.command()
def benchmark(
    grid: Annotated[Path, typer.Argument(help="A TOML file of datasets, encoders, readouts, settings and seeds.")],
    out: Annotated[Path, typer.Option(help="The folder for the results. Name it again to resume.")],
    scheduler: Scheduler = None,
    device: Device = "auto",
    jobs: Jobs = None,
    cache: Cache = None,
    as_json: AsJson = False,
) -> None:
    """Run every cell of a grid on the same folds."""
    cells = acgl.benchmark(grid, out=out, scheduler=scheduler, device=device, jobs=jobs, cache=cache)
    failed = cells["error"].count()
    terminal.show_rows((cells if failed or as_json else cells.drop("error")).to_dicts(), as_json)
    if failed:
        raise AcglError(f"{failed} of {cells.height} cells failed. The same command tries them again.")


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(help="Benchmark or run folders, or folders that hold them.")],
    out: Annotated[Path, typer.Option(help="An .html page, with all tables beside it; or one .md, .tex or .csv file.")],
    compare: Annotated[str, typer.Option(help="The settings that compete, such as encoder,readout.")] = "",
) -> None:
    """Compare runs in tables and plots."""
    acgl.report(folders, out=out, compare=compare)


@app.command(name="cache")
def manage_cache(
    action: Annotated[str, typer.Argument(help="list, verify, prune or compact.")] = "list",
    everything: Annotated[bool, typer.Option("--everything", help="With prune: remove all centralities.")] = False,
    cache: Cache = None,
    as_json: AsJson = False,
) -> None:
    """List the cache, verify its files, prune what is damaged or retired, or merge small files."""
    table = acgl.cache(action, cache=cache, everything=everything)
    if action != "verify":
        terminal.show_rows(table.to_dicts(), as_json, empty=f"Nothing to {action}.")
        return
    failed = table.filter(~table["ok"])
    terminal.show_rows(
        (table if as_json else failed).to_dicts(), as_json, empty=f"All {table.height} files are intact."
    )
    from acgl.data.cache.upkeep import BAD_CHECKSUM

    unread = failed.filter(failed["problem"] != BAD_CHECKSUM)
    if unread.height:
        raise AcglError(f"{unread.height} of {table.height} files could not be read ({unread['problem'][0]}).")
    if failed.height:
        raise AcglError(f"{failed.height} of {table.height} files are damaged. acgl cache prune removes them.")


def main() -> None:
    # Treated like Ctrl-C, a scheduler's stop also ends the workers and removes unfinished files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Importing the libraries makes a million lasting objects. Scanning them for cycles, early and again at exit, would
    # take a good part of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # Users' names may hold characters that the output's encoding lacks. Standard error escapes them already.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="acgl")
    except (AcglError, OSError, MemoryError) as error:
        sys.exit(f"Error: {str(error) or 'Out of memory.'}")
