"""A dataclass that is quick to define. Generating all the methods of every class took a tenth of a small run."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """Only mypy forbids changes, and instances compare by identity. Use `dataclass` for a value that is compared."""
    # Without a docstring, `dataclass` takes as long again to write one.
    cls.__doc__ = cls.__doc__ or cls.__name__
    return dataclass(eq=False, repr=False)(cls)
