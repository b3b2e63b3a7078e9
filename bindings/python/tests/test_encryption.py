"""Encrypted files."""

import asyncio

import rungdb
from rungdb import AsyncDb, Db, DbError, EncryptionKey
from support import InAFolder


class Encryption(InAFolder):
    def refusal(self, key: EncryptionKey | None) -> tuple[bool, bool]:
        with self.assertRaises(DbError.Other) as caught:
            Db.open(self.path, key=key)
        return rungdb.is_wrong_key(str(caught.exception)), rungdb.is_not_encrypted(str(caught.exception))

    def test_a_file_is_encrypted_given_another_key_and_decrypted(self) -> None:
        first, second = EncryptionKey.raw(bytes(range(32))), EncryptionKey.passphrase("correct horse")
        with Db.open(self.path) as db:
            db.set("name", "lovelace")
        self.assertEqual(self.refusal(first), (False, True))
        rungdb.encrypt_file(self.path, first)
        self.assertNotIn(b"lovelace", self.path.read_bytes())
        self.assertEqual(self.refusal(None), (True, False))
        rungdb.encrypt_file(self.path, second, old_key=first)
        self.assertEqual(self.refusal(first), (True, False))
        with Db.open(self.path, key=second) as db:
            self.assertEqual(db.get("name"), "lovelace")
        rungdb.decrypt_file(self.path, second)
        self.assertIn(b"lovelace", self.path.read_bytes())
        self.assertNotIn("horse", repr(second))

    def test_an_async_database_takes_a_key(self) -> None:
        async def create() -> None:
            db = await AsyncDb.open(self.path, key=EncryptionKey.raw(bytes(32)))
            await db.close()

        asyncio.run(create())
        self.assertEqual(self.refusal(None), (True, False))

    def test_a_raw_key_has_32_bytes(self) -> None:
        with self.assertRaisesRegex(DbError.InvalidInput, "32 bytes, and not 5"):
            EncryptionKey.raw(b"short")
