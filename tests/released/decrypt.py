"""Decrypts a rungdb file by what docs/format.md says, with none of rungdb's code or libraries.

    decrypt.py ENCRYPTED PLAIN < secret

It reads the passphrase or the raw key from stdin, and writes the same database as a file that is not
encrypted. It needs the `cryptography` package, which uses OpenSSL.
"""

import hmac
import struct
import sys
import zlib
from pathlib import Path

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

PAGE = 4096


class EncryptedFile:
    def __init__(self, data: bytes, secret: bytes) -> None:
        self.data = data
        self.slot = data[:128]
        assert struct.unpack_from("<I8xI", self.slot, 8) == (2, 2), "version 2, encrypted"
        kind, passes, mebibytes, self.key_salt = struct.unpack_from("<BBH16s", self.slot, 80)
        if kind == 2:
            argon2 = Argon2id(salt=self.key_salt, length=32, iterations=passes, lanes=1, memory_cost=mebibytes * 1024)
            secret = argon2.derive(secret)
        self.secret = secret
        assert self.derive(b"rungdb check")[:8] == self.slot[100:108], "the key is wrong"
        assert hmac.digest(self.derive(b"rungdb header"), self.slot[:108], "sha256")[:16] == self.slot[108:124]

    def derive(self, info: bytes) -> bytes:
        return HKDF(SHA256(), 32, self.key_salt, info).derive(self.secret)

    def decrypt(self, sealed: bytes, place: bytes) -> bytes:
        subkey_id, counter, tag = struct.unpack("12s4s16s", sealed[-32:])
        return AESGCM(self.derive(b"rungdb data" + subkey_id)).decrypt(counter + bytes(8), sealed[:-32] + tag, place)

    def page(self, number: int) -> bytes:
        if number == 0:
            copies = [self.decrypt(self.data[8192 + PAGE * n :][:360], struct.pack("<cQ", b"h", n)) for n in (0, 1)]
            return max(copies, key=lambda copy: struct.unpack_from("<Q", copy))[8:].ljust(PAGE, b"\0")
        try:
            return self.decrypt(self.data[12288 + 4128 * number :][:4128], struct.pack("<cQ", b"p", number))
        except InvalidTag:
            # A page that has never been written.
            return bytes(PAGE)

    def plain_wal(self, offset: int, size: int, start: int) -> bytes:
        """The ring with the same records, which are shorter and so at other positions."""
        (salt,) = struct.unpack_from("<I", self.slot, 16)
        ring = self.data[offset:][:size] * 2
        position, plain = start, b""
        while size:
            tag, epoch, length, unsynced = struct.unpack_from("<4I", ring, position % size + 4)
            if tag != (salt ^ position) & 0xFFFFFFFF:
                break
            place = struct.pack("<cQII", b"r", position, epoch, unsynced)
            payload = self.decrypt(ring[position % size + 20 :][:length], place)
            position += 20 + length + -length % 4
            moved = start + len(plain)
            body = struct.pack("<4I", (salt ^ moved) & 0xFFFFFFFF, epoch, len(payload), 0) + payload
            plain += struct.pack("<I", zlib.crc32(body, salt ^ moved >> 32)) + body + bytes(-len(body) % 4)
        plain = plain.ljust(size, b"\0")
        cut = size and size - start % size
        return plain[cut:] + plain[:cut]

    def plain(self) -> bytes:
        store_len, offset, size, position = struct.unpack_from("<4Q", self.slot, 40)
        slot = bytearray(self.slot[:80] + bytes(44))
        struct.pack_into("<I", slot, 8, 1)
        struct.pack_into("<I", slot, 20, 0)
        header = bytes(slot + struct.pack("<I", zlib.crc32(slot))).ljust(PAGE, b"\0") * 2
        store = b"".join(self.page(number) for number in range(store_len // PAGE))
        return (header + store).ljust(offset, b"\0") + self.plain_wal(offset, size, position)


if __name__ == "__main__":
    Path(sys.argv[2]).write_bytes(EncryptedFile(Path(sys.argv[1]).read_bytes(), sys.stdin.buffer.read()).plain())
