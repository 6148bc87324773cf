"""A network's forward pass for one shape, recorded once and then repeated in place."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import torch
from torch import Tensor, UntypedStorage
from torch.overrides import TorchFunctionMode

from oddlink.detectors.neural.steps import KERNELS, Step, step_for

_READING_VALUES = {"item", "tolist", "numpy", "nonzero", "__bool__", "__int__", "__float__", "__index__"}


class Plan:
    """Calling it reads the `inputs` as they are now, and overwrites the result of the call before.

    All that does not depend on the inputs is computed once. Views cost nothing, since every value keeps its address.
    Values are kept in `memory`, which grows as needed. Plans that never run at the same time can share one.
    """

    def __init__(self, forward: Callable[[], Tensor], inputs: list[Tensor], memory: list[UntypedStorage]) -> None:
        with torch.no_grad(), _Recorder(inputs) as recorder:
            self._output = forward()
        _share_memory(recorder.calls, self._output, memory)
        self._steps: list[Step] = [
            step_for(call.function, call.arguments, call.options, call.made)
            if call.made is not None
            else functools.partial(call.function, *call.arguments, **call.options)
            for call in recorder.calls
        ]

    def __call__(self) -> Tensor:
        for step in self._steps:
            step()
        return self._output


class _Call(NamedTuple):
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    options: dict[str, Any]
    made: Tensor | None
    """None for a call that changes its first argument."""

    @property
    def tensors(self) -> list[Tensor]:
        return [*_tensors((self.arguments, self.options, self.made))]


class _Recorder(TorchFunctionMode):
    def __init__(self, inputs: list[Tensor]) -> None:
        super().__init__()
        self.calls: list[_Call] = []
        self._varying = {_home(tensor) for tensor in inputs if tensor.numel()}

    def __torch_function__(self, function: Any, types: Any, arguments: Any = (), options: Any = None) -> Any:
        options = options or {}
        operands = [*_tensors((arguments, options))]
        homes = {_home(operand) for operand in operands}
        if not homes & self._varying:
            return function(*arguments, **options)
        if function in KERNELS:
            arguments = tuple(
                self.__torch_function__(Tensor.contiguous, (), (each,)) if isinstance(each, Tensor) else each
                for each in arguments
            )
        version = operands[0]._version
        result = function(*arguments, **options)
        changed = operands[0]._version != version
        made = [tensor for tensor in _tensors(result) if _home(tensor) not in homes]
        if (
            function.__name__ in _READING_VALUES
            or len(made) > 1
            or (changed and _home(operands[0]) not in self._varying)
        ):
            raise TypeError(f"a network cannot be served with this use of {function.__name__}")
        if made or changed:
            self.calls.append(_Call(function, arguments, options, made[0] if made else None))
            self._varying.update(map(_home, made))
        return result


def _share_memory(calls: list[_Call], output: Tensor, memory: list[UntypedStorage]) -> None:
    """Put each value where one that is no longer read was, so that a block stays in the processor's cache."""
    last_use = {_home(tensor): number for number, call in enumerate(calls) for tensor in call.tensors}
    last_use[_home(output)] = len(calls)
    free, storages = list(memory), {}
    for number, call in enumerate(calls):
        if call.made is not None:
            own = call.made.untyped_storage()
            if fitting := [storage for storage in reversed(free) if storage.nbytes() >= own.nbytes()]:
                own = min(fitting, key=lambda storage: storage.nbytes())
                free.remove(own)
            else:
                memory.append(own)
            storages[_home(call.made)] = own
        for home in dict.fromkeys(map(_home, call.tensors)):
            if home in storages and last_use[home] == number:
                free.append(storages[home])
    tensors = [output, *(tensor for call in calls for tensor in call.tensors)]
    for tensor, storage in [(tensor, storages[_home(tensor)]) for tensor in tensors if _home(tensor) in storages]:
        tensor.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def _home(tensor: Tensor) -> int:
    """The same for a tensor and all its views."""
    return tensor.untyped_storage().data_ptr()


def _tensors(values: Any) -> Iterator[Tensor]:
    if isinstance(values, Tensor):
        yield values
    elif isinstance(values, list | tuple | dict):
        for value in values.values() if isinstance(values, dict) else values:
            yield from _tensors(value)
