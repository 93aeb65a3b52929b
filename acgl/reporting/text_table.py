"""A table of text, and its Markdown and LaTeX forms."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
_LATEX |= {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}"} | {char: "\\" + char for char in "&%$#_{}"}


@dataclass(frozen=True, eq=False)
class TextTable:
    """A table whose cells are already formatted, ready for a page, Markdown or LaTeX."""

    name: str
    title: str
    caption: str
    header: list[str]
    rows: list[list[str]]
    labels: int
    """How many columns name a row. The others hold numbers."""
    bold: set[tuple[int, int]] = field(default_factory=set)
    data: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The unrounded figures."""

    def _cells(self, escape: Callable[[str], str], strong: str) -> list[list[str]]:
        body = [
            [strong % escape(cell) if (row, column) in self.bold else escape(cell) for column, cell in enumerate(cells)]
            for row, cells in enumerate(self.rows)
        ]
        return [[escape(name) for name in self.header], *body]

    def markdown(self) -> str:
        """Return the table as a Markdown section."""
        header, *body = self._cells(_as_markdown, "**%s**")
        rule = ["---"] * self.labels + ["--:"] * (len(header) - self.labels)
        lines = ["| " + " | ".join(cells) + " |" for cells in (header, rule, *body)]
        return "\n".join([f"## {self.title}", "", _as_markdown(self.caption), "", *lines, ""])

    def latex(self) -> str:
        """Return the table as LaTeX, which needs the package booktabs."""
        header, *body = (" & ".join(cells) + r" \\" for cells in self._cells(_as_latex, r"\textbf{%s}"))
        columns = "l" * self.labels + "r" * (len(self.header) - self.labels)
        opening = [r"\begin{table}", r"\centering", rf"\caption{{{self.title}. {_as_latex(self.caption)}}}"]
        tabular = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *body, r"\bottomrule"]
        return "\n".join([*opening, *tabular, r"\end{tabular}", r"\end{table}", ""])


def _as_markdown(text: str) -> str:
    return re.sub(r"[\\`*|<>\[\]&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _as_latex(text: str) -> str:
    return "".join(_LATEX.get(char, char) for char in " ".join(text.split()))
