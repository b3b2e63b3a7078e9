import Rungdb
import XCTest

/// Several handles that write one file.
final class SharingTests: XCTestCase {
    func testALiveViewWakesForAnotherHandle() async throws {
        let url = try temporaryFile()
        let app = try await AsyncDb.open(url: url, options: Options(shared: true))
        let top = try await app.leaderboard(name: "steps").watchTop(count: 1).makeAsyncIterator()
        same(try await top.next(), [])
        let widget = try await AsyncDb.open(url: url, options: Options(shared: true))
        try await widget.leaderboard(name: "steps").submit(member: "ada", score: 500)
        same(try await top.next(), [Entry(rank: 1, member: "ada", score: 500)])
        try await widget.close()
        try await app.close()
    }

    func testAWriterIsBusyAfterItsTimeoutOrIfItDoesNotShare() throws {
        let url = try temporaryFile()
        let options = Options(shared: true, busyTimeout: 0.02)
        let app = try Db.open(url: url, options: options)
        let widget = try Db.open(url: url, options: options)
        fails(as: DbError.Busy) { try Db.open(url: url) }
        XCTAssertThrowsError(try app.transaction { _ in try widget.incr(key: "n") }) { error in
            XCTAssertTrue(error.localizedDescription.contains("20ms"), "\(error)")
        }
        same([try widget.incr(key: "n"), try app.incr(key: "n")], [1, 2])
        try widget.close()
        try app.close()
    }
}
