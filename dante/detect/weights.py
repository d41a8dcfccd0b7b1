"""The pinned DINOv2 weights."""

import os
from pathlib import Path

from dante.errors import DanteError
from dante.hashing import file_hash

REPOSITORY = "facebook/dinov2-with-registers-small"
REVISION = "0d9846e56b43a21fa46d7f3f5070f0506a5795a9"
FILE_NAME = "model.safetensors"
SHA256 = "78e7f952c5af83cf6da38f08ff52b062bbe00c1adf39c4c7e0361969f27abae7"


def find_weights(folder: Path | None = None) -> Path:
    """Give a folder with the verified weights: `folder`, or $DANTE_WEIGHTS, or the hub's cache."""
    named = folder or os.environ.get("DANTE_WEIGHTS")
    path = Path(named, FILE_NAME) if named else _download()
    if not path.is_file():
        raise DanteError(f"{named}: holds no {FILE_NAME}")
    if file_hash(path) != SHA256:
        raise DanteError(f"{path}: not the weights of {REPOSITORY} at revision {REVISION}")
    return path.parent


def _download() -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, FILE_NAME, revision=REVISION))
    except OSError as error:
        raise DanteError(
            f"cannot download {REPOSITORY} ({error}); "
            f"name a folder that holds its {FILE_NAME} with --weights"
        ) from error
