"""An RQ worker, with a job that succeeds, one that waits for it, and one that fails: rq_job.py URL."""

# mypy: disable-error-code="import-not-found, import-untyped"

import sys

from redis import Redis
from rq import Queue, Worker

queue = Queue(connection=Redis.from_url(sys.argv[1]))
first = queue.enqueue("math.factorial", 5)
second = queue.enqueue("math.gcd", 12, 18, depends_on=first)
failing = queue.enqueue("math.sqrt", -1)
assert second.is_deferred

Worker([queue], connection=queue.connection).work(burst=True, logging_level="CRITICAL")
assert (first.return_value(), second.return_value()) == (120, 6)
assert queue.failed_job_registry.get_job_ids() == [failing.id]
assert queue.is_empty()
