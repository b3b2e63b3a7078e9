package rungdb.tests

import kotlinx.coroutines.flow.produceIn
import kotlinx.coroutines.flow.take
import org.junit.Test
import rungdb.AsyncDb
import rungdb.Db
import rungdb.DbException
import rungdb.Options
import java.time.Duration
import kotlin.test.assertContains
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith

class SharingTest : DbTestCase() {
    @Test fun aLiveViewWakesForAnotherHandle() = coroutines {
        AsyncDb.open(file(), Options(shared = true)).use { app ->
            val leaders = app.leaderboard("steps").watchTop(1).take(2).produceIn(this)
            assertEquals(emptyList(), leaders.receive())
            Db.open(file(), Options(shared = true)).use { widget -> widget.leaderboard("steps").submit("ada", 500) }
            assertEquals(listOf("ada" to 500.0), leaders.receive().scores())
        }
    }

    @Test fun aWriterIsBusyAfterItsTimeoutOrIfItDoesNotShare() {
        val options = Options(shared = true, busyTimeout = Duration.ofMillis(20))
        Db.open(file(), options).use { app ->
            assertFailsWith<DbException.Busy> { Db.open(file()) }
            Db.open(file(), options).use { widget ->
                val busy = assertFailsWith<DbException.Busy> { app.transaction { widget.incr("n") } }
                assertContains(busy.message.orEmpty(), "20ms")
                assertEquals(listOf(1L, 2L), listOf(widget.incr("n"), app.incr("n")))
            }
        }
    }
}
