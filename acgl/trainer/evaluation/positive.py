"""Deciding which of two classes is the positive one: the hit that average precision looks for."""

import re
from typing import Any

import polars as pl

_HITS = re.compile(
    "1|y|yes|t|true|p|pos|positive|active|hit|binder|binding|ligand|inhibitor|agonist|antagonist|blocker|substrate|"
    "toxic|mutagen|mutagenic|carcinogen|carcinogenic|case|patient|disease|diseased|sick|ill|affected|tumou?r|cancer|"
    "malignant|pathogenic|responder|fraud|fraudulent|illicit|malware|malicious|attack|anomaly|anomalous|suspicious|"
    "spam|fake|bot|vulnerable|present|high"
)
_MISSES = re.compile(
    "0|n|no|f|false|neg|negative|decoy|background|control|ctrl|hc|healthy|normal|typical|benign|goodware|clean|safe|"
    "legit|legitimate|licit|genuine|ham|placebo|sham|wildtype|wt|absent|none|other|low"
)
_NEGATIONS = ("non", "not", "no", "un", "in", "im", "ir", "il", "dis", "ab", "a")


def likely_positive(labels: pl.Series) -> Any:
    """Return the positive one of two classes: the larger number, else the word for a hit, else the later word.

    How often each occurs plays no part, since the labels of test graphs must not change the model.
    """
    first, second = labels.unique().sort()
    if not isinstance(first, str):
        return second

    def claim(word: str, other: str) -> tuple[int, bool, str]:
        return _polarity(word), _letters(word) in _unnegated(_letters(other)), word

    numbers = _number(first), _number(second)
    if numbers[0] is not None and numbers[1] is not None:
        return first if numbers[0] > numbers[1] else second
    return first if claim(first, second) > claim(second, first) else second


def class_named(name: str, classes: list[Any]) -> Any | None:
    """Return the class that a user means by `name`, whatever its letter case or the spelling of its number."""
    for spelling in (str, lambda label: str(label).strip().casefold(), _number):
        for label in classes:
            if spelling(name) is not None and spelling(label) == spelling(name):
                return label
    return None


def _number(label: Any) -> float | None:
    text = str(label).strip().casefold()
    try:
        return float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return None


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())


def _unnegated(word: str) -> list[str]:
    """Return what is left of a word without each negating prefix that it begins with."""
    return [word.removeprefix(prefix) for prefix in _NEGATIONS if word.startswith(prefix)]


def _polarity(label: str) -> int:
    """Return 1 if a label names a hit (`BBB+`, `abnormal`), -1 if a miss (`healthy controls`, `non-toxic`), else 0."""
    if sign := re.search(r"([+\-−])\)?\s*$", label):
        return 1 if sign[1] == "+" else -1
    words = re.findall(r"[^\W_]+", label.casefold())
    # A lone letter or digit says nothing within a longer label, such as `type n`.
    for word in [_letters(label), *(word for word in reversed(words) if len(word) > 1 and word != "no")]:
        negated = word in words and bool({"no", "non", "not"} & set(words) - {word})
        if polarity := _word_polarity(word):
            return -polarity if negated else polarity
        for stem in _unnegated(word):
            if len(stem) > 2 and (polarity := _word_polarity(stem)):
                return -polarity
    return -1 if words[:1] in (["no"], ["non"], ["not"]) else 0


def _word_polarity(word: str) -> int:
    """Return 1 for a word that is listed as a hit, -1 for one listed as a miss, and otherwise 0. Plurals count."""
    forms = (word, word.removesuffix("s")) if len(word) > 3 else (word,)
    return any(map(_HITS.fullmatch, forms)) - any(map(_MISSES.fullmatch, forms))
