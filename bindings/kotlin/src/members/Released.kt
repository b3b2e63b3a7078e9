// The released forms of methods that have since gained arguments, for Java, which has no default arguments.
// `@JvmOverloads` does this for constructors, but cannot for these. The generator adds each body here to the class
// of the same name.

package rungdb

interface LeaderboardInterface {
    /** Submits a score that was made just now, and has no id or tie-breakers. */
    fun submit(member: String, score: Double, metadata: String? = null): Submitted
}

class Leaderboard {
    @Throws(DbException::class)
    override fun submit(member: String, score: Double, metadata: String?): Submitted =
        submit(member, score, metadata, at = null)
}

class BoardSettings {
    /** @suppress */
    fun copy(
        wins: Wins?,
        keep: Keep?,
        ties: Ties?,
        periods: List<Period>?,
        retain: List<Retention>,
        timeZone: String?,
        weekStart: WeekStart?,
        cap: Long?,
    ): BoardSettings = copy(wins, keep, ties, periods, retain, timeZone, weekStart, cap, history)
}

class Entry {
    /** @suppress */
    fun copy(rank: Long, member: String, score: Double, metadata: String?): Entry =
        copy(rank, member, score, metadata, tieBreakers)
}

class Options {
    /** @suppress */
    fun copy(
        durability: Durability?,
        flushInterval: Length?,
        readOnly: Boolean,
        create: Boolean,
        memoryBudget: Long?,
        indexing: Indexing?,
        verifyUpTo: Long?,
    ): Options = copy(durability, flushInterval, readOnly, create, memoryBudget, indexing, verifyUpTo, shared)
}

class Outcome {
    /** @suppress */
    fun copy(
        period: Period,
        oldRank: Long?,
        rank: Long?,
        oldScore: Double?,
        score: Double,
        isNewBest: Boolean,
    ): Outcome = copy(period, oldRank, rank, oldScore, score, isNewBest, isCounted)
}

class Submitted {
    /** @suppress */
    fun copy(
        oldRank: Long?,
        rank: Long?,
        oldScore: Double?,
        score: Double,
        isNewBest: Boolean,
        outcomes: List<Outcome>,
    ): Submitted = copy(oldRank, rank, oldScore, score, isNewBest, outcomes, isCounted)
}
