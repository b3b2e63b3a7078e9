import Foundation
import Rungdb
import XCTest

final class EncryptionTests: XCTestCase {
    func testAFileOpensOnlyWithItsLatestKey() throws {
        let path = try temporaryFile().path
        let first = try EncryptionKey.raw(secret: Data(repeating: 7, count: 32))
        let second = try EncryptionKey.passphrase(text: "correct horse")
        let db = try Db.open(path: path, key: first)
        try db.set(key: "name", value: "ada")
        try db.close()
        try encryptFile(path: path, key: second, oldKey: first)
        XCTAssertThrowsError(try Db.open(path: path, key: first)) { error in
            XCTAssertTrue(isWrongKey(message: error.localizedDescription))
        }
        same(try Db.open(path: path, key: second).get(key: "name"), "ada")
    }
}
