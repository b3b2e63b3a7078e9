"""Runs each program on database 1 of a server on loopback, and watches database 0: check.py PORT."""

import subprocess
import sys

import redis

PORT = int(sys.argv[1])
PROGRAMS = [
    [sys.executable, "django_cache.py"],
    [sys.executable, "celery_job.py"],
    [sys.executable, "rq_job.py"],
    ["node", "bullmq_job.js"],
]


def connect(number):
    return redis.Redis("127.0.0.1", PORT, number, decode_responses=True)


def events_until_now(listener):
    """The keyspace events that have come since the last call, as (channel, event)."""
    connect(0).publish("now", "")
    events = []
    while (message := listener.get_message(timeout=60))["channel"] != "now":
        if message["type"] == "pmessage":
            events.append((message["channel"], message["data"]))
    return events


zero = connect(0)
zero.set("precious", "data")
zero.config_set("notify-keyspace-events", "KA")
listener = zero.pubsub()
listener.psubscribe("__keyspace@*")
listener.subscribe("now")
assert [listener.get_message(timeout=60)["type"] for _ in range(2)] == ["psubscribe", "subscribe"]

for program in PROGRAMS:
    subprocess.run([*program, f"redis://127.0.0.1:{PORT}/1"], check=True, timeout=300)
    events = events_until_now(listener)
    assert {channel.split(":")[0] for channel, _ in events} == {"__keyspace@1__"}, events
    # A flush has no event.
    assert (zero.keys(), zero.get("precious")) == (["precious"], "data")
    print(f"{program[-1]}: {len(events)} events, all in database 1")
