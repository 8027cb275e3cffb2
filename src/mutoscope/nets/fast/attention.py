"""Attention in bfloat16 over a few hundred tokens on a CPU, for models whose code is not ours."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

# Beyond this, one sample's scores leave the processor's cache.
MOST_SCORES = 2**21


class QuickAttention(TorchFunctionMode):
    """Within it, short unmasked attention is two plain products. Torch's own kernel takes twice as long on AMD."""

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is F.scaled_dot_product_attention and len(args) == 3 and _suits(*args, **kwargs):
            return _attend(args[0], args[1], args[2], kwargs.get("scale"))
        return func(*args, **kwargs)


def _suits(query: Tensor, key: Tensor, value: Tensor, attn_mask: Any = None, scale: Any = None, **options: Any) -> bool:
    is_plain = attn_mask is None and not any(options.values()) and query.shape[:-2] == key.shape[:-2]
    is_short = query.ndim == 4 and query.shape[1:3].numel() * key.shape[2] <= MOST_SCORES
    return is_plain and is_short and value.dtype == torch.bfloat16


def _attend(query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor:
    query = query * (query.shape[-1] ** -0.5 if scale is None else scale)
    count = MOST_SCORES // (query.shape[1:3].numel() * key.shape[2])
    parts = zip(query.split(count), key.split(count), value.split(count), strict=True)
    # With tokens outermost in memory, as a model wants them next.
    return torch.cat([((q @ k.mT).softmax(-1) @ v).transpose(1, 2) for q, k, v in parts]).transpose(1, 2)
