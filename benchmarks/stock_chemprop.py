"""Chemprop's default model, as the peer on molecules. It is no dependency of acgl: `pip install chemprop` first."""

import os
import resource
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

CHEMPROP = [sys.executable, "-c", "from chemprop.cli.main import main; main()"]
ESOL = ("delaney-processed.csv", "measured log solubility in mols per litre")
LIPOPHILICITY = ("tdc-admet/lipophilicity_astrazeneca.csv", "y")
# Idle threads spin, which would count against whichever side starts more of them.
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


def data_file(name: str) -> Path:
    return Path(os.environ.get("ACGL_DATA", ""), name)


def cpu_seconds(*words: object) -> float:
    """Run a command on one thread, and return the CPU seconds of it and of the processes that it waited for."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, env=os.environ | ONE_THREAD)
    if done.returncode:
        sys.exit(done.stderr)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def default_model() -> Any:
    """Return the network that `chemprop train` builds for a quantity. It is untrained, which changes no timing."""
    from chemprop import models, nn

    return models.MPNN(nn.BondMessagePassing(), nn.NormAggregation(), nn.RegressionFFN()).eval()


def loaded_predictor() -> Callable[[str], float]:
    """Return chemprop's shortest way from a SMILES to a number, which leaves out its loader and Lightning's trainer."""
    import torch
    from chemprop import data, featurizers, utils

    model = default_model()
    featurizer = featurizers.SimpleMoleculeMolGraphFeaturizer()

    @torch.inference_mode()
    def predict(smiles: str) -> float:
        return model(data.BatchMolGraph([featurizer(utils.make_mol(smiles))])).item()

    return predict


def documented_predictor() -> Callable[[str], float]:
    """Return the way that chemprop's manual shows, through a dataset, a loader and Lightning's trainer."""
    from chemprop import data
    from lightning import pytorch as lightning

    model = default_model()
    trainer = lightning.Trainer(logger=False, enable_progress_bar=False, accelerator="cpu", devices=1)

    def predict(smiles: str) -> float:
        dataset = data.MoleculeDataset([data.MoleculeDatapoint.from_smi(smiles)])
        return trainer.predict(model, data.build_dataloader(dataset, shuffle=False, drop_last=False))[0].item()

    return predict
