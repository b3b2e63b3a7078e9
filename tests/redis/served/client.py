"""redis-py against a server on loopback: client.py PORT PROTOCOL."""

import sys
from concurrent.futures import ThreadPoolExecutor

import redis


def pipelines(db):
    for is_transaction in (True, False):
        pipe = db.pipeline(transaction=is_transaction)
        pipe.delete("board").zadd("board", {"ada": 1.5}).zscore("board", "ada")
        assert pipe.execute()[1:] == [1, 1.5]
    with db.pipeline() as pipe:
        pipe.watch("n")
        db.incr("n")
        pipe.multi()
        pipe.incr("n")
        try:
            pipe.execute()
        except redis.WatchError:
            assert db.get("n") == "1"
        else:
            raise AssertionError("the watch held")


def lock(db):
    def add_one(_):
        with db.lock("lock", timeout=60, sleep=0.001) as held:
            assert held.owned() and held.extend(1) and held.reacquire()
            db.set("guarded", int(db.get("guarded") or 0) + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add_one, range(100)))


def messages(db):
    with db.pubsub() as listener:
        listener.psubscribe("news:*")
        assert listener.get_message(timeout=60)["type"] == "psubscribe"
        assert db.publish("news:sport", "ada wins") == 1
        assert listener.get_message(timeout=60)["data"] == "ada wins"
        assert db.pubsub_numpat() == 1


def waiting(db):
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(db.blpop, "jobs", 60)
        db.rpush("jobs", "resize")
        assert list(job.result()) == ["jobs", "resize"]


def looking_around(db):
    info = db.info()
    assert info["redis_version"] == "8.8.0" and info["blocked_clients"] == 0
    assert info["db0"]["keys"] == db.dbsize()
    assert db.client_info()["name"] == "python"
    assert db.client_list()[0]["lib-name"].startswith("redis-py")
    assert db.config_get("databases") == {"databases": "1"}
    assert db.command()["zadd"]["arity"] == -4
    assert db.command_getkeys("MSET", "a", 1, "b", 2) == ["a", "b"]
    assert db.memory_usage("board") > 0 and db.time()[0] > 0 and db.save()


client = redis.Redis(
    host="127.0.0.1",
    port=int(sys.argv[1]),
    protocol=int(sys.argv[2]),
    password="sesame",
    client_name="python",
    decode_responses=True,
)
for check in (pipelines, lock, messages, waiting, looking_around):
    check(client)
