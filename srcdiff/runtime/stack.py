"""Where the forward pass of a loop keeps what its backward pass will read."""

from __future__ import annotations

from typing import Any


class Stack(list[Any]):
    """A last-in, first-out store.

    >>> stack = Stack()
    >>> stack.push(1.5)
    >>> stack.pop()
    1.5
    """

    __slots__ = ()
    push = list.append


def push(stack: Stack, value: Any) -> None:
    """Put `value` on top of `stack`.

    >>> push(stack := Stack(), 1.5)
    >>> stack
    [1.5]
    """
    stack.push(value)


def pop(stack: Stack) -> Any:
    """Take the top value off `stack`.

    >>> pop(Stack([1.5, 2.5]))
    2.5
    """
    return stack.pop()
