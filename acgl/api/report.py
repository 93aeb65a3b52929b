"""The `report` workflow."""

import os
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from acgl.config.settings import split_names
from acgl.data.guard import OutputGuard
from acgl.data.write import check_output_path, write_table
from acgl.errors import AcglError
from acgl.reporting.comparison.plots import plots
from acgl.reporting.comparison.results import Results, gather, sole_run
from acgl.reporting.comparison.sections import sections
from acgl.reporting.one_run.overview import cluster_sizes
from acgl.reporting.one_run.page import run_page
from acgl.reporting.pages import page, write_file
from acgl.reporting.text_table import TextTable
from acgl.runs.layout import MANIFEST
from acgl.runtime.console import note
from acgl.runtime.paths import PathLike

_TABLE_FORMATS = (".md", ".tex", ".csv")


def report(
    folders: PathLike | Sequence[PathLike], *, out: PathLike | None = None, compare: str | Sequence[str] = ()
) -> dict[str, pl.DataFrame]:
    """Show how good one run's model is and where it fails, or compare several runs.

    One run's page has its score, its predictions beside the labels, its calibration and coverage, and its worst errors.
    A comparison has scores, paired differences, ranks and times.

    Args:
        folders: Run folders, benchmark folders, or folders that hold either.
        out: The file to write, if any. With .html it gets the page, and a folder `NAME.tables` beside it gets every
            table in Markdown, LaTeX and CSV. With .md or .tex it gets all tables, and with .csv the scores.
        compare: The settings that compete, such as `readout`. By default, models compete within each encoder.

    Returns:
        The tables by name, unrounded.

    Example:
        >>> import acgl
        >>> runs = [acgl.train("demo", readout=name, folds=2, epochs=1, jobs=1) for name in ("acread", "sum")]
        >>> acgl.report(runs, out="report.md")["scores"]["readout"].to_list()
        ['acread', 'sum']
        >>> _ = acgl.report(runs[0], out="acread.html")
    """
    if out is not None:
        check_output_path(out, (".html", *_TABLE_FORMATS))
    folders = [folders] if isinstance(folders, str | os.PathLike) else folders
    alone = sole_run(folders)
    is_page = out is not None and Path(out).suffix.lower() == ".html"
    # Without a score, a run still has its page, and a cluster run its sizes.
    if alone is not None and alone.mean is None and (is_page or "cluster_sizes" in alone.record):
        runs = [alone]
        tables = [cluster_sizes(alone)] if "cluster_sizes" in alone.record else []
    else:
        results = gather(folders, split_names([compare] if isinstance(compare, str) else compare))
        _check_like_code(results)
        runs = [run for result in results.results for run in result.runs]
        tables = sections(results)
        if results.missing:
            note(f"{len(results.missing):,} cells have no result. The report lists them.")
    if out is not None:
        path = Path(out)
        guard = OutputGuard.of(runs=runs, files=[Path(folder, MANIFEST) for folder in folders])
        if is_page:
            guard.check_files(path, *_tables_beside(path, tables))
            _write_page(_comparison_page(results, tables) if alone is None else run_page(alone), tables, path)
        else:
            guard.check_files(path)
            _write_tables(tables, path)
    return {table.name: table.data for table in tables}


def _check_like_code(results: Results) -> None:
    """Refuse to average runs as one model if they came from different code."""
    for result in results.results:
        first, *others = result.runs
        for other in others:
            if changes := other.provenance.changes_since(first.provenance, only_code=True):
                raise AcglError(
                    f"{first.path} and {other.path} would be averaged as one model, but differ in "
                    f"{', '.join(changes)}. Leave one of them out, or train it again."
                )


def _tables_beside(page: Path, tables: list[TextTable]) -> dict[Path, TextTable]:
    folder = page.with_suffix(".tables")
    return {folder / f"{table.name}{suffix}": table for table in tables for suffix in _TABLE_FORMATS}


def _comparison_page(results: Results, tables: list[TextTable]) -> bytes:
    runs = sum(len(result.runs) for result in results.results)
    within = " and ".join(["dataset", *results.shared])
    summary = f"{runs:,} runs. Models are compared within blocks of the same {within}."
    return page("report.html", title=results.title, summary=summary, sections=tables, plots=plots(results))


def _write_page(content: bytes, tables: list[TextTable], path: Path) -> None:
    write_file(path, content)
    for file, table in _tables_beside(path, tables).items():
        _write_tables([table], file)
    note(f"Wrote {path}, and its tables in {path.with_suffix('.tables')}." if tables else f"Wrote {path}.")


def _write_tables(tables: list[TextTable], path: Path) -> None:
    if path.suffix.lower() == ".csv":
        write_table(tables[0].data, path)
    else:
        as_text = TextTable.markdown if path.suffix.lower() == ".md" else TextTable.latex
        write_file(path, "\n".join(map(as_text, tables)).encode())
