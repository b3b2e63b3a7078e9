"""Redis's data types in one durable file, embedded the way SQLite is.

Start with `Db.open`, or with `AsyncDb.open` under asyncio.
"""

# `_types`, `_codecs`, `_native` and `_async_calls` are written by `bindings/generate`.

import datetime as _datetime
import typing as _typing

from ._async import AsyncDb as AsyncDb
from ._async import AsyncLeaderboard as AsyncLeaderboard
from ._async_calls import AsyncRanking as AsyncRanking
from ._blocking import ChangeSubscription as ChangeSubscription
from ._blocking import Db as Db
from ._blocking import Leaderboard as Leaderboard
from ._blocking import LiveView as LiveView
from ._ffi import InternalError as InternalError
from ._listeners import ChangeListener as ChangeListener
from ._native import *
from ._native import EncryptionKey as EncryptionKey
from ._native import Ranking as Ranking
from ._native import TestClock as TestClock
from ._polling import AsyncStream as AsyncStream
from ._types import *

# Further names for the same types, which the first release exported.
ChangeSubscriptionProtocol: _typing.TypeAlias = ChangeSubscription
DbProtocol: _typing.TypeAlias = Db
LeaderboardProtocol: _typing.TypeAlias = Leaderboard
RankingProtocol: _typing.TypeAlias = Ranking
Length: _typing.TypeAlias = _datetime.timedelta
Moment: _typing.TypeAlias = _datetime.datetime

# Tracebacks and pickles then name the package, and not a private module that may move.
for _value in list(globals().values()):
    if isinstance(_value, type) and _value.__module__.startswith(f"{__name__}."):
        _value.__module__ = __name__
