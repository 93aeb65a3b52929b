"""What a run's page is made of. All text in these is plain, and the template escapes it."""

from dataclasses import dataclass, field

from acgl.reporting.text_table import TextTable


@dataclass(frozen=True)
class Illustration:
    """An image, with what it shows and how to read it."""

    title: str
    caption: str
    image: str


@dataclass(frozen=True)
class Card:
    """One graph that the model got wrong."""

    name: str
    lines: list[str]
    image: str | None
    smiles: str | None


@dataclass(frozen=True)
class Part:
    """A heading, and whatever stands under it, in the order of these fields."""

    title: str
    paragraphs: list[str] = field(default_factory=list)
    facts: dict[str, str] = field(default_factory=dict)
    pictures: list[Illustration] = field(default_factory=list)
    tables: list[TextTable] = field(default_factory=list)
    cards: list[Card] = field(default_factory=list)
    inner: list["Part"] = field(default_factory=list)
    is_folded: bool = False
    """Whether the reader can open and close it."""
    starts_open: bool = False


def plain_table(header: list[str], rows: list[list[str]], labels: int = 1, caption: str = "") -> TextTable:
    """Return a table that is only for the page."""
    return TextTable("", "", caption, header, rows, labels)
