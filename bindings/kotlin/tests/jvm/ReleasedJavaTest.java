package rungdb.tests;

import static java.util.Collections.emptyList;
import static java.util.Collections.singletonList;
import static org.junit.Assert.assertEquals;

import org.junit.Rule;
import org.junit.Test;
import org.junit.rules.TemporaryFolder;
import rungdb.BoardSettings;
import rungdb.Db;
import rungdb.DbException;
import rungdb.Entry;
import rungdb.Keep;
import rungdb.Leaderboard;
import rungdb.LeaderboardInterface;
import rungdb.Options;
import rungdb.Outcome;
import rungdb.Period;
import rungdb.Submitted;

/** Java has no default arguments, so it passes exactly those that the last release had. */
public class ReleasedJavaTest {
    @Rule public final TemporaryFolder folder = new TemporaryFolder();

    private final BoardSettings sums = new BoardSettings(null, Keep.SUM, null, null, emptyList(), null, null, null);

    @Test
    public void theReleasedCallsWork() throws DbException {
        try (Db db = Db.Companion.open(folder.getRoot() + "/test.db", new Options())) {
            Leaderboard board = db.leaderboard("points", sums);
            Outcome outcome = new Outcome(Period.AllTime.INSTANCE, null, 1L, null, 12.0, true);
            Submitted expected = new Submitted(null, 1L, null, 12.0, true, singletonList(outcome));
            assertEquals(expected, board.submit("ada", 12, null));
            ((LeaderboardInterface) board).submit("ada", 1.0, "replay");
            assertEquals(singletonList(new Entry(1, "ada", 13.0, "replay")), board.top(9));
        }
        try (Db db = Db.Companion.inMemory(new Options())) {
            assertEquals(emptyList(), db.leaderboardNames());
        }
    }

    @Test
    public void theReleasedCopiesWork() {
        assertEquals(sums, new BoardSettings().copy(null, Keep.SUM, null, null, emptyList(), null, null, null));
        Options options = new Options(null, null, true, false, null, null, null);
        assertEquals(options, new Options().copy(null, null, true, false, null, null, null));
        Entry entry = new Entry(1, "ada", 1.0, null, singletonList(7.0));
        assertEquals(new Entry(2, "bo", 3.0, "m", singletonList(7.0)), entry.copy(2, "bo", 3.0, "m"));
        Outcome outcome = new Outcome(Period.Day.INSTANCE, null, 1L, null, 1.0, true, false);
        assertEquals(outcome, outcome.copy(Period.Day.INSTANCE, null, 1L, null, 1.0, true));
        Submitted submitted = new Submitted(null, 1L, null, 1.0, true, emptyList(), false, "id", true);
        assertEquals(submitted, submitted.copy(null, 1L, null, 1.0, true, emptyList()));
    }
}
