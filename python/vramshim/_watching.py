"""`watch`: module paths for what a model allocates, and names for its tensors.

The forward hooks are PyTorch's global ones. Hooks on the model itself would be pickled and copied
with it, would stop TorchScript, and would take nn.Transformer off its fast path.
"""

from __future__ import annotations

import functools
import sys
import threading
import warnings
import weakref
from collections.abc import Iterator
from typing import Any, NamedTuple

from vramshim import _labels
from vramshim._labels import Tenant
from vramshim._shim import (
    ROLE_BUFFER,
    ROLE_GRADIENT,
    ROLE_OPTIMIZER_STATE,
    ROLE_PARAMETER,
    Shim,
    being_compiled,
    encode,
    shim,
)

# What wrappers call the module inside them. That is no part of a path.
_INNER_NAMES = ("_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")
_WRAPPERS_OF_MODULE = ("DistributedDataParallel", "DataParallel", "DeepSpeedEngine")
# Going over a whole model takes milliseconds. It is done on calls 1, 2, 4 ... and then this often.
_CALLS_BETWEEN_SURVEYS = 64
_MAX_OUTPUTS = 8


class _Place(NamedTuple):
    module: weakref.ref[Any]
    path: bytes
    watch: _Watcher


class _Thread(threading.local):
    def __init__(self) -> None:
        self.running: list[int] = []  # Modules by id, outermost first.
        self.last_output = 0


_places: dict[int, _Place] = {}  # By the module's id.
_thread = _Thread()
_global_hooks: list[Any] = []
_lock = threading.RLock()


def _is_inner(parent: Any, name: str) -> bool:
    return name in _INNER_NAMES or (
        name == "module" and any(c.__name__ in _WRAPPERS_OF_MODULE for c in type(parent).__mro__)
    )


def _join(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def _modules(module: Any, path: str, seen: set[int]) -> Iterator[tuple[str, Any]]:
    if id(module) in seen:
        return
    seen.add(id(module))
    yield path, module
    for name, child in module.named_children():
        yield from _modules(child, path if _is_inner(module, name) else _join(path, name), seen)


def _class_name(model: Any) -> str:
    for name, child in model.named_children():
        if _is_inner(model, name):
            return _class_name(child)
    return type(model).__name__


def _complain(error: Exception) -> None:
    """No kind of tensor or module is strange enough to be worth ending a job for."""
    warnings.warn(
        f"vramshim.watch could not name a tensor: {error!r}", RuntimeWarning, stacklevel=1
    )


def _first_address(model: Any) -> int:
    parts = _labels.parts_on_gpu(next(model.parameters(), None))
    return parts[0][0] if parts else 0


def _label_gradient(shim: Shim, name: bytes, parameter: Any) -> None:
    if being_compiled():
        return
    try:
        for address, part in _labels.parts_on_gpu(parameter.grad):
            if _labels.fills_its_block(part):  # Else it is one of many in DDP's bucket.
                _labels.label(shim, address, name, part, ROLE_GRADIENT)
    except Exception as error:
        _complain(error)


class _Watcher:
    def __init__(self, shim: Shim, model: Any, optimizers: list[Any], name: str) -> None:
        self.shim = shim
        self.model = weakref.ref(model)
        self.named_addresses: set[int] = set()
        self._name = name
        self._optimizers = [weakref.ref(optimizer) for optimizer in optimizers]
        self._calls: dict[int, tuple[int, object]] = {}  # By caller: how many, and what it showed.
        self._gradient_hooks: dict[int, Any] = {}  # By the parameter's id.
        self._step_hooks = [each.register_step_post_hook(self._after_step) for each in optimizers]
        self._removed = False

    def before_forward(self) -> None:
        try:
            if (model := self.model()) is not None:
                self._survey_if_due(0, _first_address(model))
        except Exception as error:
            _complain(error)

    def _after_step(self, optimizer: Any, arguments: object, keywords: object) -> None:
        if not being_compiled():
            self._survey_if_due(id(optimizer), (id(optimizer.state), len(optimizer.state)))

    def _survey_if_due(self, caller: int, sign: object) -> None:
        """A new `sign` means that tensors have moved or been made."""
        calls, last_sign = self._calls.get(caller, (0, None))
        calls += 1
        self._calls[caller] = calls, sign
        if sign != last_sign or calls & (calls - 1) == 0 or calls % _CALLS_BETWEEN_SURVEYS == 0:
            self.survey()

    def survey(self) -> None:
        with _lock:
            model = self.model()
            if model is None or self._removed or _labels.being_traced():
                return
            try:
                modules = list(_modules(model, self._name, set()))
                for path, module in modules:
                    self._place(module, path or _class_name(model))
                self.named_addresses = _labels.label_all(self.shim, self._tenants(modules))
            except Exception as error:
                _complain(error)

    def _place(self, module: Any, path: str) -> None:
        key = id(module)
        known = _places.get(key)
        if known is not None and known.watch is not self and known.watch.model() is module:
            return  # A part that was given to `watch` by itself keeps that name.
        forget = functools.partial(_places.pop, key)
        _places[key] = _Place(weakref.ref(module, forget), encode(path), self)

    def _tenants(self, modules: list[tuple[str, Any]]) -> Iterator[Tenant]:
        names: dict[int, str] = {}
        for path, module in modules:
            for leaf, parameter in module.named_parameters(recurse=False):
                name = names.setdefault(id(parameter), _join(path, leaf))
                self._hook_gradient(parameter, name)
                yield Tenant(name, "", ROLE_PARAMETER, parameter)
                if parameter.is_leaf:
                    yield Tenant(name, ":grad", ROLE_GRADIENT, parameter.grad)
            for leaf, buffer in module.named_buffers(recurse=False):
                yield Tenant(_join(path, leaf), "", ROLE_BUFFER, buffer)
        for optimizer in filter(None, (each() for each in self._optimizers)):
            for parameter, state in optimizer.state.items():
                if id(parameter) in names and isinstance(state, dict):
                    for key, value in state.items():
                        suffix = f":{key}".replace(".", "_")
                        yield Tenant(names[id(parameter)], suffix, ROLE_OPTIMIZER_STATE, value)

    def _hook_gradient(self, parameter: Any, name: str) -> None:
        hook = self._gradient_hooks.get(id(parameter))
        if hook is not None and hook.hooks_dict_ref() is not None:  # Else the id was reused.
            return
        torch = sys.modules["torch"]
        if (
            parameter.requires_grad
            and parameter.is_leaf
            and not torch.nn.parameter.is_lazy(parameter)
        ):
            self._gradient_hooks[id(parameter)] = parameter.register_post_accumulate_grad_hook(
                functools.partial(_label_gradient, self.shim, encode(name + ":grad"))
            )

    def remove(self) -> None:
        with _lock:
            self._removed = True
            for hook in (*self._step_hooks, *self._gradient_hooks.values()):
                hook.remove()
            for key, place in _places.copy().items():
                if place.watch is self:
                    _places.pop(key, None)
            if not _places:
                _leave(self.shim, 0)
                while _global_hooks:
                    _global_hooks.pop().remove()


def _leave(shim: Shim, depth: int) -> None:
    running = _thread.running
    while len(running) > depth:
        running.pop()
        shim.module_pop()


def _before_forward(module: Any, inputs: object) -> None:
    if being_compiled() or (place := _places.get(id(module))) is None:
        return
    running = _thread.running
    if id(module) in running:  # PyTorch calls no hook on KeyboardInterrupt.
        _leave(place.watch.shim, running.index(id(module)))
    if not running:
        place.watch.before_forward()
    running.append(id(module))
    _thread.last_output = 0
    place.watch.shim.module_push(place.path)


def _after_forward(module: Any, inputs: object, result: Any) -> None:
    if being_compiled() or shim is None:
        return
    key, running = id(module), _thread.running
    if key not in running:
        return
    try:
        if (place := _places.get(key)) is not None and not _labels.being_traced():
            _label_outputs(place, result)
    except Exception as error:
        _complain(error)
    _leave(shim, running.index(key))


def _label_outputs(place: _Place, result: Any) -> None:
    if isinstance(result, (tuple, list)):
        for index, each in enumerate(result[:_MAX_OUTPUTS]):
            _label_output(place, b":output[%d]" % index, each)
    elif not isinstance(result, dict):
        _label_output(place, b":output", result)
    elif len(result) <= _MAX_OUTPUTS:
        for key, each in result.items():
            _label_output(place, encode(f":output[{key}]"), each)


def _label_output(place: _Place, suffix: bytes, output: Any) -> None:
    for address, part in _labels.parts_on_gpu(output):
        # A module may hand on a parameter, or what the last of its children returned.
        is_named = address == _thread.last_output or address in place.watch.named_addresses
        if not is_named and _labels.fills_its_block(part):
            _thread.last_output = address
            _labels.label(place.watch.shim, address, place.path + suffix, part)


def _add_global_hooks() -> None:
    hooks = sys.modules["torch.nn.modules.module"]
    _global_hooks.append(hooks.register_module_forward_pre_hook(_before_forward))
    _global_hooks.append(hooks.register_module_forward_hook(_after_forward, always_call=True))
    # It is about hooks that mind being called for torch.compile's wrapper. These do not.
    warnings.filterwarnings(
        "ignore", r"Using `torch.compile\(module\)` when there are global hooks"
    )


class Watch:
    """What `watch` returns. It need not be kept."""

    def __init__(self, watcher: _Watcher | None) -> None:
        self._watcher = watcher

    def remove(self) -> None:
        """Stops watching. Blocks keep the names that they have."""
        if self._watcher is not None:
            self._watcher.remove()

    def __reduce__(self) -> tuple[type[Watch], tuple[None]]:
        return Watch, (None,)  # It may be an attribute of a model or a trainer that is saved.

    def __repr__(self) -> str:
        return "<vramshim.Watch>" if shim is not None else "<vramshim.Watch, idle without the shim>"


def _unwrap(optimizer: Any) -> Any:
    """Accelerate's and Lightning's wrappers have the real one in `optimizer`."""
    while (inner := getattr(optimizer, "optimizer", None)) not in (None, optimizer):
        optimizer = inner
    return optimizer


def watch(model: Any, optimizer: Any = None, *, name: str = "") -> Watch:
    """Names a PyTorch model's parameters, gradients, optimizer state and activations.

    `optimizer` may be a list. `name` goes in front of the paths, to tell models apart. Watching a
    model again replaces the earlier watch. Neither the model nor any tensor is kept alive.
    """
    given = optimizer if isinstance(optimizer, (list, tuple)) else [optimizer]
    optimizers = [_unwrap(each) for each in given if each is not None]
    if not hasattr(model, "named_children"):
        raise TypeError(f"watch takes a torch.nn.Module, not {type(model).__name__}")
    for each in optimizers:
        if not hasattr(each, "register_step_post_hook"):
            raise TypeError(f"watch takes a torch.optim.Optimizer, not {type(each).__name__}")
    if shim is None:
        return Watch(None)
    with _lock:
        if (earlier := _places.get(id(model))) is not None and earlier.watch.model() is model:
            earlier.watch.remove()
        if not _global_hooks:
            _add_global_hooks()
        watcher = _Watcher(shim, model, optimizers, name)
        watcher.survey()
    return Watch(watcher)
