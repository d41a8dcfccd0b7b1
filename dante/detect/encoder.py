"""Frozen DINOv2 as a function from images to unit patch tokens."""

from pathlib import Path

import torch
from torch import Tensor

from dante.detect.weights import find_weights
from dante.errors import DanteError
from dante.profile import PATCH_SIZE

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)
REGISTERS = 4
TOKEN_SIZE = 384
BATCH_SIZES = {"cpu": 4, "cuda": 256}


def choose_device(name: str = "auto") -> torch.device:
    """Choose `auto`, `cpu`, `cuda` or `cuda:N`. The CPU never replaces a GPU that was asked for."""
    name = name.lower()
    gpus = [f"cuda:{number}" for number in range(torch.cuda.device_count())]
    if name == "auto":
        name = "cuda" if gpus else "cpu"
    known = ["cpu", *(["cuda", *gpus] if gpus else [])]
    if name not in known:
        cause = "no such GPU was found" if name.startswith("cuda") else "unknown"
        raise DanteError(f"device {name}: {cause}; this machine has {', '.join(known)}")
    return torch.device(name)


class Encoder:
    """ViT-S/14 with registers; half precision on a GPU."""

    def __init__(
        self, device: torch.device, weights: Path | None = None, batch_size: int | None = None
    ) -> None:
        folder = find_weights(weights)
        from transformers import Dinov2WithRegistersConfig, Dinov2WithRegistersModel
        from transformers.utils.logging import disable_progress_bar

        disable_progress_bar()
        self.device = device
        self.batch_size = batch_size or BATCH_SIZES[device.type]
        self.dtype = torch.float16 if device.type == "cuda" else torch.float32
        # Stated here because the hash covers the weights, and not a config.json beside them.
        config = Dinov2WithRegistersConfig(
            hidden_size=TOKEN_SIZE,
            num_attention_heads=6,
            image_size=518,
            patch_size=PATCH_SIZE,
            num_register_tokens=REGISTERS,
        )
        model = Dinov2WithRegistersModel.from_pretrained(folder, config=config)
        self.model = torch.nn.Module.to(model, device, self.dtype).eval().requires_grad_(False)
        self._mean = torch.tensor(IMAGENET_MEAN, device=device)[:, None, None]
        self._deviation = torch.tensor(IMAGENET_DEVIATION, device=device)[:, None, None]

    def tokens(self, images: Tensor, depth: int) -> Tensor:
        """Give unit float32 tokens after `depth` blocks and the final norm.

        [image, 3, height, width] from 0 to 1, to [image, row, column, TOKEN_SIZE].
        """
        grid = [side // PATCH_SIZE for side in images.shape[2:]]
        patches: Tensor = self.sequences(images, depth)[:, 1 + REGISTERS :].unflatten(1, grid)
        return patches.contiguous()

    def sequences(self, images: Tensor, depth: int) -> Tensor:
        """Give the CLS token, the registers and the patches: [image, token, TOKEN_SIZE]."""
        if not len(images):
            patches = images.shape[2:].numel() // PATCH_SIZE**2
            return images.new_empty(0, 1 + REGISTERS + patches, TOKEN_SIZE)
        while True:
            try:
                return torch.cat([self._encode(b, depth) for b in images.split(self.batch_size)])
            except torch.OutOfMemoryError:
                if self.batch_size == 1:
                    raise
                self.batch_size = max(min(self.batch_size, len(images)) // 2, 1)

    def _encode(self, images: Tensor, depth: int) -> Tensor:
        hidden = self.model.embeddings(((images - self._mean) / self._deviation).to(self.dtype))
        for block in self.model.encoder.layer[:depth]:
            hidden = block(hidden)
        return torch.nn.functional.normalize(self.model.layernorm(hidden).float(), dim=-1)
