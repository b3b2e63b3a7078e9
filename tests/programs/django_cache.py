"""Django's cache: django_cache.py URL."""

# mypy: disable-error-code="import-not-found, import-untyped"

import sys

from django.conf import settings
from django.core.cache import cache

BACKEND = "django.core.cache.backends.redis.RedisCache"
settings.configure(CACHES={"default": {"BACKEND": BACKEND, "LOCATION": sys.argv[1]}})

cache.set("page", {"title": "Scores"}, timeout=600)
assert cache.get("page") == {"title": "Scores"}
assert not cache.add("page", "other")
assert cache.touch("page", None)
cache.set_many({"ada": 1, "bo": 2})
assert cache.incr("ada", 4) == 5
assert cache.delete("bo")
assert cache.get_many(["ada", "bo"]) == {"ada": 5}
cache.clear()
assert cache.get("page") is None
