"""Tells the shim which tensor is in which block, and holds on to none of them.

Tensors are not even referred to weakly, which would make PyTorch refuse to swap them.
"""

from __future__ import annotations

import functools
import itertools
import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

from vramshim._shim import ROLE_GRADIENT, ROLE_NONE, Shim, encode


class Tenant(NamedTuple):
    name: str
    suffix: str  # Such as ":grad".
    role: int
    tensor: Any


def being_traced() -> bool:
    """TorchScript's tracer would record each look at a shape."""
    is_tracing = getattr(sys.modules["torch"]._C, "_is_tracing", None)
    return is_tracing is not None and is_tracing()


def parts_on_gpu(value: Any) -> list[tuple[int, Any]]:
    """The plain tensors behind a value, such as a DTensor's shard, with their blocks' addresses."""
    torch = sys.modules["torch"]
    if type(value) is not torch.Tensor:
        if not isinstance(value, torch.Tensor) or torch.nn.parameter.is_lazy(value):
            return []
        if hasattr(value, "fake_mode"):
            return []
        if hasattr(value, "__tensor_flatten__"):
            names = value.__tensor_flatten__()[0]
            return [part for name in names for part in parts_on_gpu(getattr(value, name))]
    if not value.is_cuda or value.is_nested:
        return []
    try:
        address = value.data_ptr()
    except RuntimeError:  # It has no storage: it is sparse, or under vmap.
        return []
    if address and (offset := value.storage_offset()):
        address -= offset * value.element_size()
    return [(address, value)] if address else []


def fills_its_block(tensor: Any) -> bool:
    base = tensor._base
    return tensor.storage_offset() == 0 and (base is None or base.numel() == tensor.numel())


@functools.lru_cache(maxsize=4096)
def _describe(shape: tuple[int, ...], dtype: Any) -> tuple[bytes, bytes]:
    return encode(list(shape)), encode(str(dtype).removeprefix("torch."))


def label(shim: Shim, address: int, name: bytes, tensor: Any, role: int = ROLE_NONE) -> None:
    shim.label(address, name, *_describe(tensor.shape, tensor.dtype), role)


def label_all(shim: Shim, tenants: Iterable[Tenant]) -> set[int]:
    """Tied tensors go by the first name, and packed ones by their module.

    Returns the addresses of those that last. A gradient's is soon another tensor's.
    """
    blocks: dict[int, dict[int, Tenant]] = {}
    for tenant in tenants:
        for address, part in parts_on_gpu(tenant.tensor):
            by_offset = blocks.setdefault(address, {})
            by_offset.setdefault(part.storage_offset(), tenant._replace(tensor=part))
    for address, by_offset in blocks.items():
        first, *others = by_offset.values()
        if not others:
            label(shim, address, encode(first.name + first.suffix), first.tensor, first.role)
            continue
        paths = zip(*(each.name.split(".")[:-1] for each in by_offset.values()))
        shared = [names[0] for names in itertools.takewhile(lambda n: len(set(n)) == 1, paths)]
        name = ".".join([*shared, f"({len(by_offset)} tensors){first.suffix}"])
        dtype = _describe((), first.tensor.dtype)[1]
        shim.label(address, encode(name), b"", dtype, first.role)
    return {
        address
        for address, by_offset in blocks.items()
        if any(each.role != ROLE_GRADIENT for each in by_offset.values())
    }
