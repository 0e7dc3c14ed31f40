"""Writes HLO for the operators that PyTorch dispatches on meta tensors.

The tensors give each result's type and shape. An operator with no rule is run as PyTorch's own
decomposition, whose operators come back here. HLO has no views and no updates in place, so a view
is worked out again once its base has changed, and an update of a view is one of its base.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch._decomp import decomposition_table
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from trntune.errors import Error
from trntune.frameworks.hlo import Module, Value
from trntune.frameworks.pytorch import rules
from trntune.frameworks.pytorch.known import closed_form
from trntune.frameworks.pytorch.types import form_of

aten = torch.ops.aten

_MOST_KNOWN_ELEMENTS = 1 << 27
_RESHAPES = (aten.view.default, aten._unsafe_view.default)


@dataclass
class _Cell:
    """What a tensor holds."""

    value: Value
    tensor: Any  # kept, so that its id stays its own
    base: _Cell | None = None  # of a view
    seen: Value | None = None  # what the base held when `value` was worked out
    view: Any = None
    arguments: Sequence[Any] = ()


def _in_order(operator: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    rest = operator._schema.arguments[len(args) :]
    return [*args, *(kwargs.get(argument.name, argument.default_value) for argument in rest)]


def _call(operator: Any, arguments: Sequence[Any], device: str) -> Any:
    if operator in _RESHAPES:  # the strides here need not be those that the model was traced with
        return arguments[0].reshape(arguments[1])
    named = {spec.name: x for spec, x in zip(operator._schema.arguments, arguments, strict=True)}
    placement = {"device": torch.device(device), "pin_memory": None}
    named.update((name, placement[name]) for name in placement if name in named)
    leading = [spec.name for spec in operator._schema.arguments if not spec.kwarg_only]
    return operator(*[named.pop(name) for name in leading], **named)


def _functional(operator: Any) -> Any:
    """`add` for `add_`; None for any other kind of operator."""
    name, overload = operator.overloadpacket.__name__, operator._overloadname
    if name.startswith("__i") and name.endswith("__"):
        name = f"__{name[3:]}_"
    if not operator._schema.is_mutable or not name.endswith("_"):
        return None
    packet = getattr(aten, name[:-1], None)
    wanted = [argument.name for argument in operator._schema.arguments]
    for each in (overload, *(packet.overloads() if packet else ())):
        found = getattr(packet, each, None)
        if found and [argument.name for argument in found._schema.arguments] == wanted:
            return found
    return None


def _can_be_known(operator: Any, arguments: Sequence[Any], result: Any) -> bool:
    return (
        isinstance(result, torch.Tensor)
        and not result.is_floating_point()
        and result.numel() <= _MOST_KNOWN_ELEMENTS
        and torch.Tag.nondeterministic_seeded not in operator.tags
        and "empty" not in operator.__name__
        and all(x.known is not None for x in tree_leaves(arguments) if isinstance(x, Value))
    )


class Translation(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, module: Module) -> None:
        super().__init__()
        self.module = module
        self._cells: dict[int, _Cell] = {}
        self._decomposing: list[Any] = []

    def bind(self, tensor: Any, value: Value) -> None:
        self._cells[id(tensor)] = _Cell(value, tensor)

    def _cell(self, tensor: Any) -> _Cell:
        if id(tensor) not in self._cells:
            if tensor.is_meta:
                raise Error("PyTorch's decomposition of it has a constant with no values")
            self.bind(tensor, form_of(self.module, tensor).constant(tensor.tolist()))
        return self._cells[id(tensor)]

    def read(self, tensor: Any) -> Value:
        return self._read(self._cell(tensor))

    def _read(self, cell: _Cell) -> Value:
        if cell.base and (base := self._read(cell.base)) is not cell.seen:
            cell.value = self._apply(cell.view, [base, *cell.arguments], cell.tensor)
            cell.seen = base
        return cell.value

    def _write(self, cell: _Cell, value: Value) -> None:
        if cell.base is None:
            cell.value = value
        elif value.size > 0:
            inverse = rules.inverse_of(cell.view)
            self._write(cell.base, inverse(self._read(cell.base), value, *cell.arguments))

    def _apply(self, operator: Any, arguments: Sequence[Any], result: Any) -> Any:
        """The rule's values, which have the structure of the meta tensors `result`."""
        out = tree_map_only(torch.Tensor, lambda tensor: form_of(self.module, tensor), result)
        if isinstance(result, torch.Tensor) and out.size == 0:
            return out.full(0)
        value = rules.rule_for(operator)(out, *arguments)
        if value is NotImplemented or not _can_be_known(operator, arguments, result):
            return value
        elements = _call(operator, tree_map_only(Value, lambda x: x.known, arguments), "cpu")
        return replace(closed_form(out, elements) or value, known=elements)

    def _by_rule(self, operator: Any, arguments: list[Any]) -> Any:
        result = _call(operator, arguments, "meta")
        values = tree_map_only(torch.Tensor, self.read, arguments)
        value = self._apply(operator, values, result)
        if value is NotImplemented:
            return NotImplemented
        if operator.is_view:
            result = aten.alias(result)  # never the very tensor that was given
            base = self._cell(arguments[0])
            self._cells[id(result)] = _Cell(value, result, base, values[0], operator, values[1:])
            return result
        result = tree_map_only(torch.Tensor, aten.alias, result)
        for tensor, element in zip(tree_leaves(result), tree_leaves(value), strict=True):
            assert (element.shape, element.type) == (
                tensor.shape,
                form_of(self.module, tensor).type,
            )
            self.bind(tensor, element)
        return result

    def _as_strided(self, x: Any, size: Any, stride: Any, offset: int | None) -> Any:
        """Its strides count in the memory of the tensor that `x` is a view of."""
        owner = self._cell(x)
        while owner.base and torch._C._is_alias_of(owner.base.tensor, x):
            owner = owner.base
        order = sorted(range(owner.tensor.dim()), key=lambda d: -owner.tensor.stride(d))
        if not owner.tensor.permute(order).is_contiguous():
            raise Error("aten.as_strided is supported only on a tensor with no gaps")
        start = x.storage_offset() if offset is None else offset
        with self:
            memory = owner.tensor.permute(order).view(-1)
        return self._by_rule(aten.as_strided.default, [memory, size, stride, start])

    def _in_place(self, operator: Any, functional: Any, args: Any, kwargs: Any) -> Any:
        target = args[0]
        cell = self._cell(target)
        if torch.Tag.inplace_view in operator.tags:
            cell.tensor = aten.alias(target)  # views of it keep the shape that they knew
            self._cells[id(cell.tensor)] = cell
            with self:
                view = self._cell(functional(cell.tensor, *args[1:], **kwargs))
            self._cells[id(target)] = replace(view, tensor=operator(*args, **kwargs))
        else:
            with self:
                result = functional(*args, **kwargs)
            self._write(cell, self.read(result).convert(cell.value.type))
        return target

    def _decompose(self, operator: Any, args: Any, kwargs: Any) -> Any:
        ways: list[Callable[..., Any] | None] = [
            rules.spelling_of(operator),
            operator.decompose,
            decomposition_table.get(operator),
            getattr(operator, "impl_aten", None),
        ]
        # A decomposition may use its operator on other shapes, but some only go round in a circle.
        if self._decomposing.count(operator) < 3:
            self._decomposing.append(operator)
            try:
                with self:
                    for way in filter(None, ways):
                        if (result := way(*args, **kwargs)) is not NotImplemented:
                            return result
            finally:
                self._decomposing.pop()
        if {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output} & set(operator.tags):
            raise Error(f"{operator} is not supported: a size or a Python number depends on data")
        raise Error(f"{operator} is not supported")

    def __torch_dispatch__(self, operator: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if operator in (aten.item.default, aten._local_scalar_dense.default):
            if (elements := self.read(args[0]).known) is not None:
                return elements.item()
            raise Error("`.item()` is not supported where the value depends on data")
        if operator is aten.as_strided.default:
            return self._as_strided(*_in_order(operator, args, kwargs))
        if functional := _functional(operator):
            return self._in_place(operator, functional, args, kwargs)
        if rules.has_rule(operator):
            result = self._by_rule(operator, _in_order(operator, args, kwargs))
            if result is not NotImplemented:
                return result
        return self._decompose(operator, args, kwargs)
