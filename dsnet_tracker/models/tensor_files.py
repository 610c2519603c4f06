"""The format of model and checkpoint files: safetensors, with a JSON description in the header.

The description's `sha256` is the digest of the whole file with that value replaced by zeros.
Importing this module, and `read_description`, do not import torch.
"""

import hashlib
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import safetensors

from dsnet_tracker.core.errors import ModelError
from dsnet_tracker.core.files import atomic_path

if TYPE_CHECKING:
    from torch import Tensor

FORMAT_VERSION = 1
Kind = Literal["model", "checkpoint", "identity model"]
_METADATA_KEY = "dsnet_tracker"
_CHECKSUM_PLACEHOLDER = "0" * 64
_BLOCK_BYTES = 2**16
_PAGE_BYTES = 4096


def write_tensors(
    path: Path, kind: Kind, tensors: "dict[str, Tensor]", description: dict[str, Any]
) -> None:
    """Write named tensors and a JSON-serializable `description` atomically, with a checksum."""
    from safetensors.torch import save

    # The checksum comes first, so that it is the first occurrence of its value in the file.
    fixed = {"sha256": _CHECKSUM_PLACEHOLDER, "kind": kind, "format_version": FORMAT_VERSION}
    header = json.dumps(fixed | description | {"sha256": _CHECKSUM_PLACEHOLDER})
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    content = save(packed, {_METADATA_KEY: header})
    checksum = hashlib.sha256(content).hexdigest()
    with atomic_path(path) as temporary_path:
        temporary_path.write_bytes(
            content.replace(_CHECKSUM_PLACEHOLDER.encode(), checksum.encode(), 1)
        )


def read_description(path: Path, kind: Kind) -> dict[str, Any]:
    """Verify a file of this `kind` and return its description, or raise `ModelError`.

    The key `sha256` is always set and identifies the content. For a file that was written without
    a checksum it is computed here.
    """
    if not path.is_file():
        raise ModelError(f"there is no {kind} file at {path}")
    try:
        with safetensors.safe_open(path, "np") as file:
            description = json.loads((file.metadata() or {}).get(_METADATA_KEY, "{}"))
        _check_header(path, kind, description)
        stored_checksum = description.get("sha256")
        checksum = _compute_checksum(path, str(stored_checksum or _CHECKSUM_PLACEHOLDER))
        if stored_checksum is None and kind == "model":  # Such checkpoints have their own CRC.
            _check_zero_blocks(path)
    except (safetensors.SafetensorError, OSError, json.JSONDecodeError) as error:
        raise ModelError(f"{path} is damaged or not a safetensors file: {error}") from None
    if stored_checksum not in (None, checksum):
        raise ModelError(f"{path} is damaged: its content does not match its checksum")
    return {**description, "sha256": checksum}


def read_tensors(path: Path, kind: Kind) -> "tuple[dict[str, Tensor], dict[str, Any]]":
    """Return the CPU tensors and description of a file of this `kind`, or raise `ModelError`."""
    from safetensors.torch import load_file

    description = read_description(path, kind)
    tensors = load_file(path)
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise ModelError(f"{path} is damaged: '{name}' holds values that are not finite")
    return tensors, description


def _check_header(path: Path, kind: Kind, description: Any) -> None:
    if not isinstance(description, dict) or "kind" not in description:
        raise ModelError(f"{path} was not written by dsnet-tracker train")
    if description["kind"] != kind:
        raise ModelError(f"{path} is a {description['kind']}, not a {kind}")
    if description.get("format_version") != FORMAT_VERSION:
        raise ModelError(
            f"{path} has format version {description.get('format_version')}, and this release "
            f"reads version {FORMAT_VERSION}: upgrade dsnet_tracker"
        )


def _compute_checksum(path: Path, stored_checksum: str) -> str:
    with path.open("rb") as file:
        header_length = file.read(8)
        header = file.read(int.from_bytes(header_length, "little"))
        header = header.replace(stored_checksum.encode(), _CHECKSUM_PLACEHOLDER.encode(), 1)
        digest = hashlib.sha256(header_length + header)
        while block := file.read(_BLOCK_BYTES):
            digest.update(block)
    return digest.hexdigest()


def _check_zero_blocks(path: Path) -> None:
    """Refuse what an interrupted copy leaves: a zero tail, or a zero block within the file.

    The thresholds exceed the zero-initialized layer and the dead filters of an intact model.
    """
    content = path.read_bytes()
    if content.endswith(bytes(_PAGE_BYTES)) or bytes(_BLOCK_BYTES) in content:
        raise ModelError(f"{path} is damaged: part of its weights was overwritten with zeros")
