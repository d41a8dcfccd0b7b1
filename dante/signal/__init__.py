"""From strain to images: batched torch, one code path for CPU and CUDA."""
