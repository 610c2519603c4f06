"""The names of saved targets, and what the pipeline stores with them."""

import re
from collections.abc import Mapping
from pathlib import Path

import platformdirs
from pydantic import BaseModel, Field, ValidationError

from dsnet_tracker.core.errors import InputError
from dsnet_tracker.pipeline.settings import MAX_TARGET_SIZE

MAX_LABEL_LENGTH = 100
_NAME_PATTERN = re.compile(r"[^\W_][\w.-]{0,99}")


class TargetMetadata(BaseModel):
    """The text fields of a target file. A file from the library has none."""

    label: str = Field("", max_length=MAX_LABEL_LENGTH)
    class_id: str = ""
    height: float | None = Field(None, ge=0, le=MAX_TARGET_SIZE)
    """Metres of what the box encloses. 0: unknown. None: the pipeline's settings apply."""
    width: float = Field(0.0, ge=0, le=MAX_TARGET_SIZE)

    @classmethod
    def parse(cls, fields: Mapping[str, str], path: Path) -> "TargetMetadata":
        """Validate the `fields` of the file at `path`, or raise `InputError`."""
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            problem = error.errors()[0]
            raise InputError(
                f"{path} has an invalid {problem['loc'][0]}: {problem['msg']}"
            ) from None

    def to_fields(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.model_dump(exclude_none=True).items()}


def get_target_path(directory: str, name: str) -> Path:
    """Return the file of the target `name`, inside `directory` (empty: the user's data directory).

    Raises:
        InputError: `name` is not a plain name, or its file is a link out of `directory`.
    """
    if not _NAME_PATTERN.fullmatch(name) or len(name.encode()) > 200:
        raise InputError(
            f"target name {name[:120]!r} must be 1 to 100 letters, digits, '_', '-' or '.', "
            "and start with a letter or a digit"
        )
    default = platformdirs.user_data_path("dsnet_tracker") / "targets"
    root = (Path(directory).expanduser() if directory else default).resolve()
    path = root / f"{name}.safetensors"
    if path.is_symlink() and path.resolve().parent != root:
        raise InputError(f"{path} is a link to a file outside target_directory")
    return path
