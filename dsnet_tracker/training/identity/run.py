"""A whole identity training run: from datasets to a weights file."""

from collections.abc import Sequence
from pathlib import Path

import torch

import dsnet_tracker
from dsnet_tracker.core.errors import InputError
from dsnet_tracker.core.progress import ProgressObserver
from dsnet_tracker.models.identity import IdentityNetwork
from dsnet_tracker.runtime.devices import select_device
from dsnet_tracker.training.corpus import read_corpus
from dsnet_tracker.training.identity.loop import run_training_steps
from dsnet_tracker.training.identity.patches import PatchSet, extract_patches
from dsnet_tracker.training.identity.settings import IdentityTrainSettings
from dsnet_tracker.training.initialization import load_imagenet_weights
from dsnet_tracker.training.settings import TrainSettings


def train_identity(
    datasets: Sequence[Path],
    output_directory: Path,
    recipe: TrainSettings,
    settings: IdentityTrainSettings,
    device: str,
    threads: int,
    observer: ProgressObserver,
) -> Path:
    """Train on the training split of `recipe`, with its seed, and return the new file's path."""
    path, torch_device = output_directory / "identity.safetensors", select_device(device)
    if path.exists():
        raise InputError(f"{path} exists: choose another output directory")
    output_directory.mkdir(parents=True, exist_ok=True)
    corpus, _ = read_corpus(
        datasets, recipe, lambda error: observer.log_message(f"warning: skipped a video: {error}")
    )
    patches = extract_patches(sequence for dataset in corpus.datasets for sequence in dataset)
    observer.log_message(f"Training on {torch_device} with {len(patches.counts)} objects")
    torch.set_num_threads(threads)
    torch.manual_seed(recipe.seed)
    network = IdentityNetwork()
    load_imagenet_weights(network.backbone)
    observer.start_task(settings.steps)
    patches = PatchSet(*(tensor.to(torch_device) for tensor in patches))
    for _ in run_training_steps(network, patches, settings):
        observer.advance_task(1)
    provenance = {
        "dsnet_tracker": dsnet_tracker.__version__,
        "datasets": [directory.resolve().name for directory in datasets],
        "settings": settings.model_dump(),
    }
    network.save(path, provenance)
    return path
