package rungdb.tests

import org.junit.Test
import rungdb.Db
import rungdb.DbException
import rungdb.EncryptionKey
import rungdb.encryptFile
import rungdb.isWrongKey
import kotlin.test.assertEquals
import kotlin.test.assertFailsWith
import kotlin.test.assertTrue

class EncryptionTest : DbTestCase() {
    @Test fun aFileOpensOnlyWithItsLatestKey() {
        val path = file().path
        val first = EncryptionKey.raw(ByteArray(32) { it.toByte() })
        val second = EncryptionKey.passphrase("correct horse")
        Db.open(path, key = first).use { it.set("name", "ada") }
        encryptFile(path, second, oldKey = first)
        val refusal = assertFailsWith<DbException.Other> { Db.open(path, key = first) }
        assertTrue(isWrongKey(refusal.message.orEmpty()))
        assertEquals("ada", Db.open(path, key = second).use { it.get("name") })
    }
}
