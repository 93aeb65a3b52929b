"""Feed damaged inputs and run folders to acgl, in a process with a cap on memory and time.

    python -m tests.scale.fuzz [--cases 20000] [--seed 0] [KIND...]

Each case must end in a result or an AcglError. One that does not is printed with its number, which `--first` repeats.
"""

import argparse
import gzip
import json
import os
import random
import re
import shutil
import subprocess
import sys
import time
import traceback
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import networkx as nx
import numpy as np
import psutil
from scipy.io import savemat

import acgl
from acgl.api.prepare import Dataset
from acgl.config.grid import read_grid
from acgl.data.read import Purpose, read_graphs
from acgl.trainer.evaluation.splits import read_split_file
from tests.data import samples
from tests.scale.limits import LIMITS

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests" / "released" / "v1"
MAX_SECONDS, MAX_BYTES = 60, 2_000_000_000
WORDS = [
    *(b"1000000000000", b"9" * 30, b"-1", b"0", b"1e400", b"0.5", b"NaN", b"null", b"true", b"", b" ", b"\n", b"\r"),
    *(
        b"[",
        b"]",
        b"[]",
        b"{}",
        b"[[1]]",
        b'"',
        b'"x"',
        b",",
        b";",
        b"\t",
        b"\0",
        b"\xff",
        b"\xc3\xa9",
        b"<",
        b"&",
        b"@degree",
    ),
    *(b"[" * 3000, b"\\ud800", b"graph_id", b"label", b"source", b"x", b"id", b"*", b"^.*$"),
]
VALUES = [
    "\ud800",
    None,
    True,
    -1,
    0,
    1,
    256,
    8192,
    10**12,
    0.5,
    float("nan"),
    "",
    "x",
    "trees",
    "os:system",
    [],
    {},
    [[]],
    ["x"],
]


def mutate_bytes(content, draw):
    for _ in range(draw.choice([1, 1, 1, 2, 4])):
        tokens = list(re.finditer(rb"[\w.+-]+|.", content, re.DOTALL))
        start, end = draw.choice(tokens).span() if tokens else (0, 0)
        lines = content.splitlines(keepends=True) or [b""]
        match draw.randrange(8):
            case 0:
                content = content[:start]
            case 1:
                content = content[:start] + bytes([draw.randrange(256)]) + content[start + 1 :]
            case 2:
                lines.insert(draw.randrange(len(lines)), draw.choice(lines))
                content = b"".join(lines)
            case 3:
                del lines[draw.randrange(len(lines))]
                content = b"".join(lines)
            case 4 if tokens:
                content = content[:start] + draw.choice(tokens)[0] + content[end:]
            case _:
                content = content[:start] + draw.choice(WORDS) + content[end:]
    return content


def mutate_json(value, draw):
    """Replace or remove one value, at any depth."""
    if not value or not isinstance(value, dict | list) or draw.random() < 0.12:
        return draw.choice(VALUES)
    key = draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if draw.random() < 0.1:
        del value[key]
    else:
        value[key] = mutate_json(value[key], draw)
    return value


def mutate(file, draw):
    content = file.read_bytes()
    if file.suffix in (".json", ".jsonl") and draw.random() < 0.7:
        records = list(map(json.loads, content.splitlines() if file.suffix == ".jsonl" else [content]))
        at = draw.randrange(len(records))
        records[at] = mutate_json(records[at], draw)
        file.write_text("\n".join(map(json.dumps, records)))
    elif file.suffix == ".gz" and draw.random() < 0.9:
        file.write_bytes(gzip.compress(mutate_bytes(gzip.decompress(content), draw)))
    elif file.suffix in (".safetensors", ".parquet", ".zip", ".xlsx") and draw.random() < 0.7:
        at = draw.randrange(len(content))
        file.write_bytes(content[:at] + bytes([draw.randrange(256)]) + content[at + 1 :])
    else:
        file.write_bytes(mutate_bytes(content, draw))


def read(path):
    """In pieces, and whole."""
    with ExitStack() as stack, suppress(acgl.AcglError):
        for name, value in LIMITS.items():
            stack.enter_context(patch(f"acgl.{name}", value))
        Dataset.read(path, acgl.ReadOptions(), True, 1, None)
    acgl.info(path, jobs=1)
    read_graphs(path, purpose=Purpose.TRAIN, jobs=1)


def use_run(path, data=("CCO", "c1ccccc1")):
    with suppress(acgl.AcglError):
        acgl.report(path)
    acgl.predict(path, data, jobs=1)


def released_run(folder):
    """It has no checksums, so damage gets further."""
    return shutil.copytree(RELEASED / "run", folder / "run")


def text_file(name, text):
    return lambda folder: samples.write(folder / name, text)


def featured_tu(folder):
    return samples.tu_folder(folder, node_labels=[1, 2, 1, 2, 2], node_attributes=[(0.5, 1)] * 5, edge_labels=[0, 1, 0])


def dgl(folder):
    edges = "edge_data:\n- file_name: edges.csv\n  src_id_field: source\n  dst_id_field: target\n"
    samples.write(folder / "meta.yaml", f"separator: ','\n{edges}graph_data:\n  file_name: graphs.csv\n")
    return samples.as_text_tables(folder)


def sdf(folder):
    from rdkit import Chem

    blocks = (
        Chem.MolToMolBlock(Chem.MolFromSmiles(text)) + f"> <y>\n{len(text)}\n\n$$$$\n" for text in ("CO", "C1CC1")
    )
    return samples.write(folder / "m.sdf", "".join(blocks))


def graph_files(suffix, save):
    def make(folder):
        for number in (1, 2):
            graph = nx.DiGraph((node, (node + 1) % 5, {"weight": node + number / 2}) for node in range(5))
            save(graph, folder / f"sub-{number}{suffix}")
        return samples.write(folder / "participants.tsv", "participant_id\ty\nsub-1\ta\nsub-2\tb\n").parent

    return make


def named_matrix(graph, path):
    rows = [[f"r{node}", *row] for node, row in enumerate(nx.to_numpy_array(graph))]
    samples.write(path, samples.lines([["", *(row[0] for row in rows)], *rows]))


def save_mat(path, variables):
    """Compress as MATLAB does, and leave out the date, so that a case can be repeated."""
    savemat(path, variables, do_compression=True)
    path.write_bytes(b"MATLAB 5.0 MAT-file".ljust(116) + path.read_bytes()[116:])


GRAPH_FILES = {
    "matrix": (".txt", lambda graph, path: np.savetxt(path, nx.to_numpy_array(graph), "%g")),
    "named-matrix": (".csv", named_matrix),
    "npy": (".npy", lambda graph, path: np.save(path, nx.to_numpy_array(graph))),
    "mat": (".mat", lambda graph, path: save_mat(path, {"A": nx.to_numpy_array(graph), "n": 5})),
    "sparse-mat": (".mat", lambda graph, path: save_mat(path, {"A": nx.to_scipy_sparse_array(graph)})),
    "edge-lists": (".txt", nx.write_weighted_edgelist),
    "gexf": (".gexf", nx.write_gexf),
    "node-link": (".json", lambda graph, path: samples.write(path, json.dumps(nx.node_link_data(graph)))),
}


def trained(folder):
    data = samples.write(folder.with_name("train.csv"), "smiles,y\nC,0\nCO,1\nCC,0\nCCO,1\nCN,0\nOCO,1\n")
    return acgl.train(data, preset="best", epochs=1, width=4, layers=1, folds=2, jobs=1, out=folder / "run").path


RECORD = (
    '{"id": "a", "edge_index": [[0, 1], [1, 2]], "num_nodes": 3, "x": [[1, 2], [3, 4], [5, 6]], "edge_attr": [1, 2], '
)
GRID = 'datasets = ["demo", {data = "demo", width = 8}]\nseeds = [0]\n[settings]\nfolds = 2\n[vary]\nheads = [1, 2]\n'
KINDS = {
    **{name: (make, read) for name, make in samples.FORMATS.items() if name not in ("networkx", "pyg", "records")},
    **{name: (graph_files(*how), read) for name, how in GRAPH_FILES.items()},
    "tu-features": (featured_tu, read),
    "jsonl-features": (text_file("r.jsonl", f'{RECORD}"y": 1}}\n{RECORD}"y": 0}}\n'), read),
    "smiles": (text_file("m.csv", 'id,smiles,y,v\na,CCO,1,"1,5"\nb,c1ccccc1,0,"[1, 2]"\n'), read),
    "smi": (text_file("m.smi", "CCO a\nc1ccccc1 b\n"), acgl.info),
    "smi-columns": (text_file("m.smi", "SMILES Name y\nCCO |$;;$| a 1.5\nCN b c 2\n"), read),
    "spaced": (text_file("e.txt", "# toy\n# from to\n0 1\n1 2\n% end\n"), read),
    "no-header": (text_file("m.csv", "CCO,a,0.5\nCN,b,2\n"), read),
    "edgelist": (text_file("e.edgelist", "a b {'weight': 2}\nb c {}\n"), read),
    "shards": (lambda folder: samples.tables_folder(folder, train="smiles,y\nC,1\n", test="smiles,y\nCO,0\n"), read),
    "dgl": (dgl, read),
    "sdf": (sdf, read),
    "split": (
        text_file("s.json", '[{"train": [0, 1], "test": [2], "valid": [3]}]'),
        lambda path: read_split_file(path, 4),
    ),
    "grid": (text_file("g.toml", GRID), read_grid),
    "run": (trained, use_run),
    "run-1": (released_run, lambda path: use_run(path, RELEASED / "graphs.jsonl")),
}


def work(folder, kinds, first, cases, seed):
    """Print a line before and after each case, so that the parent knows which one hangs or crashes."""
    originals = {}
    for number in range(first, first + cases):
        draw = random.Random(f"{seed} {number}")
        kind = draw.choice(kinds)
        make, use = KINDS[kind]
        print(f"start {number} {kind}", flush=True)
        if kind not in originals:
            shutil.rmtree(folder / kind, ignore_errors=True)
            (own := folder / kind / "data").mkdir(parents=True)
            originals[kind] = make(own)
        path = originals[kind]
        file = draw.choice(sorted(each for each in path.rglob("*") if each.is_file())) if path.is_dir() else path
        content = file.read_bytes()
        mutate(file, draw)
        try:
            use(path)
            print("result", flush=True)
        except acgl.AcglError:
            print("error", flush=True)
        except BaseException as error:
            places = [each for each in traceback.extract_tb(error.__traceback__) if "acgl" in Path(each.filename).parts]
            where = f"{Path(places[-1].filename).name}:{places[-1].lineno}" if places else ""
            print(f"fault {number} {kind} {file.name} {where} {type(error).__name__} {str(error)[:150]!r}", flush=True)
        file.write_bytes(content)


def fuzz(kinds, first, cases, seed):
    """Return how many cases ended how, and a line for each fault."""
    with TemporaryDirectory() as folder:
        log, end, lines = Path(folder, "log"), first + cases, []
        while first < end:
            command = sys.executable, "-m", __spec__.name, *kinds, "--inside", folder
            numbers = f"--first={first}", f"--cases={end - first}", f"--seed={seed}"
            with log.open("w") as output:
                process = psutil.Popen([*command, *numbers], stdout=output, stderr=subprocess.DEVNULL, cwd=ROOT)
                cause = watch(process, log)
            lines += log.read_text().splitlines()
            if not cause:
                break
            _, number, kind = next(line for line in reversed(lines) if line.startswith("start")).split()
            lines.append(f"fault {number} {kind} {cause}")
            first = int(number) + 1
    endings = Counter(line.split()[0] for line in lines if line.startswith(("result", "error", "fault")))
    return endings, [line for line in lines if line.startswith("fault")]


def watch(process, log):
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            too_large, stuck = process.memory_info().rss > MAX_BYTES, time.time() - log.stat().st_mtime > MAX_SECONDS
            if too_large or stuck:
                process.kill()
                return "ran out of memory" if too_large else "hung"
        time.sleep(0.02)
    return process.returncode and f"crashed with code {process.returncode}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=list(KINDS), help=", ".join(KINDS))
    for name, default in {"cases": 20_000, "first": 0, "seed": 0}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.inside:
        os.environ["ACGL_CACHE"] = str(options.inside / "cache")
        with acgl.quiet():
            work(options.inside, options.kinds, options.first, options.cases, options.seed)
    else:
        endings, faults = fuzz(options.kinds, options.first, options.cases, options.seed)
        print(*faults, dict(endings), sep="\n")
        sys.exit(bool(faults))
