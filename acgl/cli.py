"""The command line: parse, call the API, print. Heavy modules load only once a command needs them."""

import functools
import inspect
import io
import json
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

import acgl
from acgl.config.commands import OPTIONS
from acgl.config.fields import Option, Topic
from acgl.config.settings import split_names
from acgl.config.signatures import keyword, signature_with
from acgl.errors import AcglError
from acgl.reporting import terminal
from acgl.runtime.console import progress
from acgl.runtime.processes import collect_garbage_rarely, limit_library_threads

app = typer.Typer(
    help="Learn on whole graphs with node centralities. Try: acgl train demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_METAVARS = {int: "N", float: "NUMBER", str: "TEXT", tuple: "NAME", Path: "PATH"}
_DATA_HELP = "A path, a TU or OGB name, or demo."
Data = Annotated[str, typer.Argument(help=_DATA_HELP)]
RunFolder = Annotated[Path, typer.Argument(help="The folder of a finished run.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one line of JSON instead of a table.")]


class TopicalCommand(TyperCommand):
    """A command whose help lists the options by topic, in plain text."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for heading, parameters in by_heading(self.get_params(ctx)).items():
            with formatter.section(heading):
                formatter.write_dl([parameter.get_help_record(ctx) for parameter in parameters], col_max=24)


def by_heading(parameters: list[Any]) -> dict[str, list[Any]]:
    """Sort a command's arguments and options under the headings of its help."""
    sections: dict[str, list[Any]] = {heading: [] for heading in ("Arguments", *Topic)}
    for parameter in parameters:
        heading = getattr(parameter, "rich_help_panel", None) or Topic.RUNNING
        sections["Arguments" if parameter.param_type_name == "argument" else heading].append(parameter)
    return {heading: listed for heading, listed in sections.items() if listed}


def _parameter(option: Option) -> inspect.Parameter:
    """Declare an option to typer. Its default there is None, so that a preset or a config file can fill it in."""
    name = option.name.replace("_", "-")
    flags = f"--{name}"
    if option.kind is bool and option.negative != "":
        flags += f"/--{option.negative or f'no-{name}'}"
    kind = list[str] if option.kind is tuple else option.kind
    description = option.describe() + (" May be repeated." if option.kind is tuple else "")
    declaration = typer.Option(
        flags, help=description, metavar=_METAVARS.get(option.kind), rich_help_panel=option.topic
    )
    default = inspect.Parameter.empty if option.required else None
    return keyword(option.name, Annotated[kind | None, declaration], default)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Add a function as the command of its name. Its `**options` receives those of `OPTIONS` that the user typed."""

    @functools.wraps(function)
    def run(**values: Any) -> None:
        given = {name: value for name, value in values.items() if value not in (None, [])}
        if 0 < given.get("jobs", 0) < (os.cpu_count() or 1):
            limit_library_threads(given["jobs"])
        with progress("Loading libraries"):
            getattr(acgl, function.__name__)
        function(**given)

    typed = [option for option in OPTIONS[function.__name__] if option.kind is not dict]  # a table needs a file
    signature = signature_with(function, map(_parameter, typed))
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {name: parameter.annotation for name, parameter in signature.parameters.items()}
    app.command(cls=TopicalCommand)(run)
    return function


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


@command
def info(data: Data, as_json: AsJson = False, **options: Any) -> None:
    """Show what a dataset holds, as acgl reads it."""
    facts = acgl.info(data, **options)
    if as_json:
        print(json.dumps(facts))
    else:
        terminal.show_facts(facts)


@command
def precompute(
    data: Annotated[list[str], typer.Argument(help=_DATA_HELP)], as_json: AsJson = False, **options: Any
) -> None:
    """Compute node centralities into the cache."""
    if "measures" in options:
        options["measures"] = split_names(options["measures"])
    results = acgl.precompute(data, keep=False, **options)
    assert isinstance(results, list)
    terminal.show_rows([result.summary() for result in results], as_json)


@command
def train(data: Data, as_json: AsJson = False, **options: Any) -> None:
    """Train and score a model on each fold, and save the run."""
    _show_run(acgl.train(data, **options), as_json)


@command
def cluster(data: Data, as_json: AsJson = False, **options: Any) -> None:
    """Learn embeddings without labels and cluster them."""
    _show_run(acgl.cluster(data, **options), as_json)


def _show_run(run: "acgl.Run", as_json: bool) -> None:
    if as_json:
        print(json.dumps(run.summary()))
    else:
        terminal.show_run(run)


@command
def predict(run: RunFolder, data: Data, **options: Any) -> None:
    """Predict new graphs with a saved run."""
    if (table := acgl.predict(run, data, **options)) is not None:
        from acgl.data.write import as_csv

        print(as_csv(table), end="")


@command
def evaluate(run: RunFolder, data: Data, as_json: AsJson = False, **options: Any) -> None:
    """Score a saved run on labelled graphs."""
    scores = acgl.evaluate(run, data, **options)
    if as_json:
        print(json.dumps(scores))
    else:
        terminal.show_evaluation(scores)


@command
def embed(run: RunFolder, data: Data, **options: Any) -> None:
    """Write a vector for each graph with a saved run."""
    acgl.embed(run, data, **options)


@command
def explain(run: RunFolder, data: Data, **options: Any) -> None:
    """Show which nodes and centralities a prediction rests on."""
    terminal.show_explanation(acgl.explain(run, data, **options))


@command
def benchmark(
    grid: Annotated[Path, typer.Argument(help="A TOML file of datasets, encoders, readouts, settings and seeds.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Run every cell of a grid on the same folds."""
    cells = acgl.benchmark(grid, **options)
    failed = cells["error"].count()
    terminal.show_rows((cells if failed or as_json else cells.drop("error")).to_dicts(), as_json)
    if failed:
        raise AcglError(f"{failed} of {cells.height} cells failed. The same command tries them again.")


@command
def report(
    folders: Annotated[list[Path], typer.Argument(help="Benchmark or run folders, or folders that hold them.")],
    **options: Any,
) -> None:
    """Write one run's page, or compare several runs."""
    acgl.report(folders, **options)


@command
def cache(
    action: Annotated[str, typer.Argument(help="list, verify, prune or compact.")] = "list",
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """List, verify, prune or compact the cache."""
    table = acgl.cache(action, **options)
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
    """Run the command line. An error ends it with one message and no traceback."""
    # Treated like Ctrl-C, a scheduler's stop also ends the workers and removes unfinished files.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    collect_garbage_rarely()
    # Users' names may hold characters that the output's encoding lacks. Standard error escapes them already.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="acgl")
    except (AcglError, OSError, MemoryError) as error:
        sys.exit(f"Error: {str(error) or 'Out of memory.'}")
