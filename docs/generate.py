"""Write the two files that are derived from the code: `python docs/generate.py`.

docs/reference.md lists every command, option and public Python name. acgl/__init__.pyi shows editors and type checkers
the signatures and docstrings that acgl builds as it is imported.
"""

import inspect
import re
import textwrap
from collections.abc import Iterator
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

import typer

import acgl
from acgl import cli
from acgl.config.fields import Topic

ROOT = Path(__file__).resolve().parents[1]
_TOPIC_SECTION = re.compile(rf"^({'|'.join(Topic)}):\n(    .*\n)+\n", re.MULTILINE)
_DOTTED_NAME = re.compile(r"\b((?:[a-z_]+\.)+)([A-Z]\w*)")


def reference() -> str:
    """Return the text of docs/reference.md."""
    lines = [
        "# Reference\n",
        "This page lists every [command](#commands) with its options, and every public [Python name](#python).",
        "`python docs/generate.py` writes it from the code.\n",
        "In Python and in TOML files, `--batch-size 32` is `batch_size = 32`, and `--no-softmax` sets `softmax` to",
        "false. The defaults shown are those of the default preset.\n",
        "## Commands\n",
    ]
    commands: Any = typer.main.get_command(cli.app)
    for name, command in commands.commands.items():
        lines += [f"### acgl {name}\n", f"{command.help}\n"]
        for heading, parameters in cli.by_heading(command.params).items():
            lines += [f"| {heading} | |", "|---|---|", *map(_row, parameters), ""]
    lines += ["## Python\n", "A keyword that is not described here is the command-line option of the same name.\n"]
    for name in acgl.__all__:
        lines += _python_entry(name, getattr(acgl, name))
    return "\n".join(lines)


def _row(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        usage = parameter.name.upper()
    else:
        usage = f"{' / '.join(parameter.opts + parameter.secondary_opts)} {parameter.metavar or ''}".strip()
    description = parameter.help.replace("*", r"\*").replace("$", r"\$")
    return f"| `{usage}` | {description}{' Required.' if parameter.required else ''} |"


def _python_entry(name: str, public: Any) -> Iterator[str]:
    """Yield a name's signature, docstring and methods. Its options are left to the tables of the commands."""
    yield f"### acgl.{name}\n"
    if not (isinstance(public, type) and issubclass(public, Exception)):
        call = _wrapped(f"acgl.{name}{_untyped(public)}")
        yield f"```text\n{call}\n```\n"
    text = _TOPIC_SECTION.sub("", inspect.getdoc(public) or "")
    # Sections such as Args and Example are indented, and keep their layout in a block.
    prose, *sections = re.split(r"\n\n(?=[A-Z]\w+:\n)", text)
    yield f"{prose}\n"
    if sections:
        yield "```text\n" + "\n\n".join(sections) + "\n```\n"
    members = vars(public).items() if isinstance(public, type) else ()
    described = [
        f"- `{member_name}`: {inspect.cleandoc(member.__doc__).splitlines()[0]}\n"
        for member_name, member in members
        if not member_name.startswith("_") and hasattr(member, "__get__") and _is_ours(member) and member.__doc__
    ]
    if described:
        yield "".join(described)


def _is_ours(member: Any) -> bool:
    """Tell acgl's methods and properties from those that scikit-learn adds to a class."""
    return isinstance(member, property) or getattr(member, "__module__", "").startswith("acgl")


def _untyped(public: Any) -> str:
    parameters = inspect.signature(public).parameters.values()
    return str(inspect.Signature([parameter.replace(annotation=parameter.empty) for parameter in parameters]))


def _wrapped(code: str, indent: str = "") -> str:
    """Break a long line of code after its commas."""
    glued = re.sub("(?<!,) ", "\0", code)
    lines = textwrap.fill(glued, 120, initial_indent=indent, subsequent_indent=indent + " " * 8, break_on_hyphens=False)
    return lines.replace("\0", " ")


def stub() -> str:
    """Return the text of acgl/__init__.pyi."""
    imports = {"from typing import Any"}
    definitions = []

    def define(name: str, function: Any, indent: str = "") -> str:
        signature = str(inspect.signature(function))
        imports.update(f"from {module[:-1]} import {kind}" for module, kind in _DOTTED_NAME.findall(signature))
        return _wrapped(f"def {name}{_DOTTED_NAME.sub(lambda found: found[2], signature)}:", indent)

    for name in acgl.__all__:
        public = getattr(acgl, name)
        module = inspect.unwrap(public).__module__
        docstring = textwrap.indent(f'"""{inspect.getdoc(public)}\n"""', "    ")
        if inspect.isfunction(public) and hasattr(public, "__signature__"):
            definitions.append(f"{define(name, public)}\n{docstring}\n")
        elif module == "acgl.api.estimators" and is_dataclass(public):
            imports.add("from acgl.api import estimators")
            constructor = define("__init__", public.__init__, "    ")
            definitions.append(f"class {name}(estimators.{name}):\n{docstring}\n{constructor} ...\n")
        else:
            imports.add(f"from {module} import {name}")
    names = _wrapped(f"__all__ = {acgl.__all__}")
    header = "# Written by docs/generate.py, for editors and type checkers. Do not edit.\n# ruff: noqa\n# fmt: off"
    return "\n".join([header, *sorted(imports), "", names, "", *definitions])


FILES = {"docs/reference.md": reference, "acgl/__init__.pyi": stub}

if __name__ == "__main__":
    for path, text_of in FILES.items():
        (ROOT / path).write_text(text_of(), encoding="utf-8")
