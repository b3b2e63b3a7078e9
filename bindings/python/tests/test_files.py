"""Upkeep, sharing, and failures of the file."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import rungdb
from rungdb import CheckReport, Db, DbError, Options
from support import PATIENCE, InAFolder, lines, posix_only


class Upkeep(InAFolder):
    def test_compacting_shrinks_the_file_and_leaves_it_sound(self) -> None:
        with Db.open(self.path) as db:
            db.mset({str(n): "x" * 100_000 for n in range(30)})
        with Db.open(self.path) as db:
            db.delete_many([str(n) for n in range(1, 30)])
            before = self.path.stat().st_size
            db.compact()
            self.assertLess(self.path.stat().st_size, before / 2)
            self.assertEqual(db.check(), CheckReport(keys=1, problems=[]))

    def test_a_transaction_does_not_keep_the_file_open(self) -> None:
        self.assertEqual(Db.open(self.path).transaction(lambda tx: tx.incr("n")), 1)
        with Db.open(self.path) as db:
            self.assertEqual(db.get("n"), "1")


class Sharing(InAFolder):
    def test_a_live_view_wakes_for_another_process(self) -> None:
        widget = """
with Db.open(sys.argv[1], Options(shared=True)) as db:
    print(db.leaderboard("steps").submit("bo", 900).rank)
"""
        with Db.open(self.path, Options(shared=True)) as app:
            board = app.leaderboard("steps")
            board.submit("ada", 500)
            with board.watch_top(1) as view, ThreadPoolExecutor() as pool:
                self.assertEqual(lines(view.receive()), [(1, "ada", 500)])
                woken = pool.submit(view.receive, timedelta(seconds=PATIENCE))
                self.assert_prints(widget, "1\n")
                self.assertEqual(lines(woken.result()), [(1, "bo", 900)])

    def test_a_writer_is_busy_after_its_timeout_or_if_it_does_not_share(self) -> None:
        options = Options(shared=True, busy_timeout=timedelta(milliseconds=20))
        with Db.open(self.path, options) as app, Db.open(self.path, options) as widget:
            self.assertRaisesRegex(DbError.Busy, "open as shared", Db.open, self.path)
            with self.assertRaisesRegex(DbError.Busy, "20ms"):
                app.transaction(lambda _: widget.incr("n"))
            self.assertEqual((widget.incr("n"), app.incr("n")), (1, 2))


@posix_only
class Failures(InAFolder):
    def test_a_deleted_file_is_reported_and_its_data_can_be_saved(self) -> None:
        db = Db.open(self.path)
        db.leaderboard("points").submit("ada", 12)
        self.path.unlink()
        with self.assertRaisesRegex(DbError.Other, "deleted") as caught:
            db.close()
        self.assertTrue(rungdb.is_file_replaced(str(caught.exception)))
        self.assertFalse(rungdb.is_outcome_unknown(str(caught.exception)))
        db.backup(self.path)
        with Db.open(self.path) as db:
            self.assertEqual(lines(db.leaderboard("points").top(9)), [(1, "ada", 12)])

    def test_a_commit_that_the_disk_fails_has_an_unknown_outcome(self) -> None:
        source = """
import resource
db = Db.open(sys.argv[1])
resource.setrlimit(resource.RLIMIT_FSIZE, (1, 1))
for _ in range(2):
    try:
        db.transaction(lambda tx: tx.incr("count"))
    except DbError.Io as error:
        print(is_outcome_unknown(str(error)), is_file_replaced(str(error)))
"""
        self.assert_prints(source, "True False\nFalse False\n")
