"""Read the manual's pages, and run their code as a reader would."""

import re
import shlex
from pathlib import Path

from acgl.cli import app

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
PAGES = [README, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md")), *sorted(ROOT.glob("benchmarks/*.md"))]
CODE_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def code_blocks(page):
    """Return each block's language and code."""
    return CODE_BLOCK.findall(page.read_text(encoding="utf-8"))


def prose(page):
    return CODE_BLOCK.sub("", page.read_text(encoding="utf-8"))


def commands(code):
    """Return the words of each command in a block of shell code."""
    return [shlex.split(command, comments=True) for line in code.splitlines() for command in line.split("&&")]


def run_acgl(words):
    program, *arguments = words
    assert Path(program).name == "acgl", words
    assert not app(arguments, standalone_mode=False), words


def follow(page):
    """Run every block of a page in order, and return the names that its Python code defined."""
    names = {}
    for language, code in code_blocks(page):
        assert language in ("python", "sh"), f"{page.name} has a block that cannot be run"
        if language == "python":
            exec(code, names)
        else:
            for words in commands(code):
                run_acgl(words)
    return names
