"""A CUDA device that computes on the CPU, and keeps CUDA's rules on where tensors may meet."""

from types import SimpleNamespace

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map

CUDA = torch.device("cuda")
MAY_MIX = {Tensor.copy_, Tensor.to, Tensor.view_as, Tensor.expand_as}
INDEXING = {Tensor.__getitem__, Tensor.__setitem__}


def on_gpu(value):
    return getattr(value, "on_fake_gpu", isinstance(value, torch.nn.Parameter))


def is_cuda(value):
    return isinstance(value, torch.device) and value.type == "cuda"


class FakeGpu(TorchFunctionMode):
    """Weights count as being on it. `calls` counts the operations that would be sent to it."""

    def __init__(self, monkeypatch, gigabytes=80):
        super().__init__()
        self.calls = 0
        memory = SimpleNamespace(total_memory=gigabytes * 2**30)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: memory)
        monkeypatch.setattr(torch, "vmap", looped)

    def __torch_function__(self, function, types, args=(), kwargs=None):
        leaves = tree_leaves((args, kwargs or {}))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        there = any(map(on_gpu, tensors))
        if function == Tensor.device.__get__ and there:
            return CUDA
        if there and function in (Tensor.numpy, Tensor.__array__):
            raise TypeError("a tensor on the GPU cannot become an array")
        if function in INDEXING:
            if there and not on_gpu(args[0]):
                raise RuntimeError("a tensor on the CPU is indexed by one on the GPU")
        elif there and function not in MAY_MIX:
            for tensor in tensors:
                if tensor.dim() and not on_gpu(tensor):
                    raise RuntimeError(f"{function.__name__} mixes the CPU and the GPU")

        stays = (there or any(map(is_cuda, leaves))) and function is not Tensor.cpu
        args, kwargs = tree_map(lambda v: "cpu" if is_cuda(v) else v, (args, kwargs or {}))
        result = function(*args, **kwargs)
        if function in (Tensor.to, Tensor.cpu) and stays != on_gpu(args[0]):
            result = result.clone()
        parts = result if isinstance(result, tuple | list) else [result]
        made = [part for part in parts if isinstance(part, Tensor)] if stays else []
        for tensor in made:
            tensor.on_fake_gpu = True
        self.calls += bool(made)
        return result


def looped(function, in_dims=0):
    """`torch.vmap` over the first argument. The real one hides its tensors from the mode."""
    return lambda batch, *rest: torch.stack([function(each, *rest) for each in batch])
