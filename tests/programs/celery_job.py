"""A Celery worker, with the server as its broker and its result backend: celery_job.py URL."""

# mypy: disable-error-code="import-not-found, import-untyped"

import subprocess
import sys

from celery import Celery, chord

URL = sys.argv[1]
app = Celery(broker=URL, backend=URL)


@app.task(name="square")
def square(number):
    return number * number


@app.task(name="total")
def total(numbers):
    return sum(numbers)


if sys.argv[2:] == ["worker"]:
    app.worker_main(["--quiet", "worker", "--pool=solo", "--without-mingle"])
else:
    with subprocess.Popen([sys.executable, __file__, URL, "worker"]) as worker:
        try:
            assert square.delay(7).get(timeout=120) == 49
            assert chord(square.s(number) for number in range(4))(total.s()).get(timeout=120) == 14
        finally:
            worker.terminate()
