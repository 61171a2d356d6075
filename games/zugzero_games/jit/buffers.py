"""Bounds-checked buffers, through which a user's function writes to a kernel's raw pointer."""

import operator
from collections.abc import Callable
from typing import Any

from numba import extending, types
from numba.core import cgutils

from zugzero_games.jit import intrinsic


class _BufferType(types.Type):  # type: ignore[misc]
    """A pointer and a size. An index out of range raises `error_class(message)`."""

    def __init__(self, dtype: Any, error_class: type[Exception], message: str) -> None:
        self.dtype, self.error_class, self.message = dtype, error_class, message
        super().__init__(f"buffer({dtype}, {message})")


@extending.register_model(_BufferType)
class _BufferModel(extending.models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, buffer_type: _BufferType) -> None:
        members = [("data", types.CPointer(buffer_type.dtype)), ("size", types.intp)]
        super().__init__(manager, buffer_type, members)


extending.make_attribute_wrapper(_BufferType, "data", "data")
extending.make_attribute_wrapper(_BufferType, "size", "size")


def _overload_getitem(buffer: Any, index: Any) -> Callable[..., Any] | None:
    if not isinstance(buffer, _BufferType):
        return None
    error_class, message = buffer.error_class, buffer.message

    def get_item(buffer: Any, index: int) -> Any:
        if not 0 <= index < buffer.size:
            raise error_class(message)
        return buffer.data[index]

    return get_item


def _overload_setitem(buffer: Any, index: Any, value: Any) -> Callable[..., Any] | None:
    if not isinstance(buffer, _BufferType):
        return None
    error_class, message, max_value = buffer.error_class, buffer.message, buffer.dtype.maxval

    def set_item(buffer: Any, index: int, value: int) -> None:
        if not 0 <= index < buffer.size:
            raise error_class(message)
        # Truncation could turn an invalid value into a valid one.
        buffer.data[index] = value if 0 <= value <= max_value else max_value

    return set_item


extending.overload(operator.getitem, strict=False)(_overload_getitem)
extending.overload(operator.setitem, strict=False)(_overload_setitem)


def define_buffer(error_class: type[Exception], message: str) -> Callable[..., Any]:
    """Return a compiled `create_buffer(pointer, size)`, where `pointer` may also be a buffer."""

    def create_buffer(_typing: Any, pointer: Any, _size: Any) -> Any:
        def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
            is_buffer = isinstance(pointer, _BufferType)
            data = builder.extract_value(args[0], 0) if is_buffer else args[0]
            return cgutils.make_anonymous_struct(builder, [data, args[1]])

        return _BufferType(pointer.dtype, error_class, message)(pointer, types.intp), build

    return intrinsic(create_buffer)
