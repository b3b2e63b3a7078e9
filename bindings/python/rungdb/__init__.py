"""Redis's data types in one durable file, embedded the way SQLite is."""

# `_native` is generated, and is not beside this file until then.
# mypy: disable-error-code="import-not-found, import-untyped, attr-defined, no-redef"

from __future__ import annotations

import atexit
import weakref
from collections.abc import Callable
from typing import Self

from . import _native
from ._native import *


class _Listener:
    """Lives until the library lets go of it."""

    def __init__(self, on_change: Callable[[_native.Change], object]) -> None:
        self.on_change = on_change
        self.subscription: _native.ChangeSubscription | None = None


_listeners: weakref.WeakSet[_Listener] = weakref.WeakSet()


@atexit.register
def _stop_listening() -> None:
    # A thread that calls into an interpreter which is shutting down aborts the process.
    for listener in list(_listeners):
        if listener.subscription is not None:
            listener.subscription.close()


class Db(_native.Db):
    """An open database, for any number of threads. Leaving a `with` block closes it."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def changes(
        self, pattern: str, listener: Callable[[_native.Change], object]
    ) -> _native.ChangeSubscription:
        """Calls `listener` for each key that a commit changes and that matches the glob `pattern`.

        The calls come in order on a thread of the library's, until the subscription or the
        database is closed.
        """
        adapter = _Listener(listener)
        adapter.subscription = super().changes(pattern, adapter)
        _listeners.add(adapter)
        return adapter.subscription
