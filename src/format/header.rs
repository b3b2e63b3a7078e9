//! The file header, which identifies the file and says where its store and WAL are.
//!
//! The header has two slots, a page apart. An update writes and fsyncs one slot and then the other,
//! so a crash can tear at most one. Between updates the slots are equal, so damage to one of them
//! loses nothing. The header of an encrypted file is authenticated, but can be read without the key.

use crate::encryption::{Cipher, HeaderMac, KeyParams, SEAL_LEN};
use crate::error::{Error, ErrorKind, Result};

pub(crate) const MAGIC: &[u8; 8] = b"rungdb\x1a\n";

/// The latest format version that this release reads.
const NEWEST_VERSION: u32 = 2;

/// What a file uses beyond format version 1, as a set of flags.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Features(u32);

impl Features {
    /// Several processes may be writing the file.
    pub const SHARED: Self = Self(1);
    /// The store and the WAL are encrypted.
    pub const ENCRYPTED: Self = Self(2);
    const KNOWN: Self = Self(Self::SHARED.0 | Self::ENCRYPTED.0);

    pub fn has(self, feature: Self) -> bool {
        self.0 & feature.0 == feature.0
    }

    #[must_use]
    pub fn with(self, feature: Self, is_used: bool) -> Self {
        Self(if is_used { self.0 | feature.0 } else { self.0 & !feature.0 })
    }

    /// The format version of a file. One that uses no feature is in version 1, so that earlier
    /// releases can go on reading it.
    pub fn version(self) -> u32 {
        if self.0 == 0 { 1 } else { 2 }
    }
}

pub(crate) const PAGE: u64 = 4096;
pub(crate) const SLOT_LEN: usize = 128;
pub(crate) const SLOT_OFFSETS: [u64; 2] = [0, PAGE];
pub(crate) const STORE_START: u64 = 2 * PAGE;
/// The largest possible WAL. A header that states a larger size is damaged.
pub(crate) const MAX_RING_SIZE: u64 = 1 << 28;
/// Where a slot has the key parameters, and the MAC of all that comes before it.
const KEY_PARAMS_AT: usize = 80;
const MAC_AT: usize = KEY_PARAMS_AT + size_of::<KeyParams>();

/// The space that a page of an encrypted store takes.
pub(crate) const SEALED_PAGE: u64 = PAGE + SEAL_LEN as u64;

/// Where the page with `number` is in an encrypted file. Page 0, the store's header, has two copies:
/// one here, and one at [`STORE_START`].
pub(crate) fn sealed_page_offset(number: u64) -> u64 {
    STORE_START + PAGE + number * SEALED_PAGE
}

/// The WAL's place in the file. The WAL is a ring buffer: the byte at WAL position `p` is at file
/// offset `offset + p % size`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ring {
    pub offset: u64,
    pub size: u64,
}

impl Ring {
    pub fn end(self) -> u64 {
        self.offset + self.size
    }
}

/// The contents of a header slot.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Header {
    pub features: Features,
    /// The number of times that the header has been updated. The slot with the higher generation is
    /// the newer.
    pub generation: u64,
    /// The store holds the checkpoint with this number, or a later one. Zero until the file is
    /// fully created.
    pub checkpoint: u64,
    /// The WAL position of that checkpoint. Records before it may have been overwritten.
    pub position: u64,
    /// Every commit after the checkpoint with this number has had a WAL record, so a reader that has
    /// seen that checkpoint misses nothing by following the WAL. Zero promises nothing, and is what
    /// a release that does not know this field writes.
    pub logged_since: u64,
    pub store_len: u64,
    /// Where the WAL is, or `None` in a cleanly closed file, which has no WAL.
    pub ring: Option<Ring>,
    /// The number of times that the file has been opened for writing.
    pub epoch: u32,
    /// A random number that goes into the tag and checksum of each WAL record, so that no stored
    /// value can be mistaken for a record.
    pub salt: u32,
    /// How the keys of an encrypted file are derived. Zeros in any other.
    pub key_params: KeyParams,
    /// Authenticates all other fields of an encrypted file's header. Zeros in any other.
    pub mac: HeaderMac,
}

/// What [`Header::find`] found at the start of a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FileStart {
    /// There is no database yet: the file is empty, or its very first write was torn.
    Empty,
    /// The header, and the index of the slot from which it was read.
    Header(Header, usize),
}

impl Header {
    pub fn store_end(&self) -> u64 {
        match self.features.has(Features::ENCRYPTED) {
            true => sealed_page_offset(self.store_len.div_ceil(PAGE)).next_multiple_of(PAGE),
            false => STORE_START + self.store_len,
        }
    }

    /// The length that the file must have to hold the store and the WAL.
    pub fn file_len(&self) -> u64 {
        self.ring.map_or(self.store_end(), Ring::end)
    }

    /// Whether every commit between `checkpoint` and this header has had a WAL record.
    pub fn has_logged_all_since(&self, checkpoint: u64) -> bool {
        self.checkpoint <= checkpoint || (1..=checkpoint).contains(&self.logged_since)
    }

    pub fn encode(&self) -> [u8; SLOT_LEN] {
        let ring = self.ring.unwrap_or(Ring { offset: 0, size: 0 });
        let mut fields = MAGIC.to_vec();
        let u32_fields = [self.features.version(), self.epoch, self.salt, self.features.0];
        fields.extend(u32_fields.map(u32::to_le_bytes).as_flattened());
        let u64_fields = [
            self.generation,
            self.checkpoint,
            self.store_len,
            ring.offset,
            ring.size,
            self.position,
            self.logged_since,
        ];
        fields.extend(u64_fields.map(u64::to_le_bytes).as_flattened());
        let mut slot = [0; SLOT_LEN];
        slot[..fields.len()].copy_from_slice(&fields);
        slot[KEY_PARAMS_AT..MAC_AT].copy_from_slice(&self.key_params);
        slot[MAC_AT..SLOT_LEN - 4].copy_from_slice(&self.mac);
        let checksum = crc32fast::hash(&slot[..SLOT_LEN - 4]);
        slot[SLOT_LEN - 4..].copy_from_slice(&checksum.to_le_bytes());
        slot
    }

    /// Makes this the header of a file that is encrypted by `cipher`. No field may change afterwards.
    pub fn sign(&mut self, cipher: &Cipher) -> Result<()> {
        self.features = self.features.with(Features::ENCRYPTED, true);
        self.key_params = cipher.key_params()?;
        self.mac = cipher.header_mac(&self.encode()[..MAC_AT])?;
        Ok(())
    }

    /// Unlocks `cipher`, and fails unless it made this header. With no cipher, it fails if the file
    /// is encrypted. Only the very first header of a new file is accepted unsigned.
    pub fn authenticate(&self, cipher: Option<&Cipher>) -> Result<()> {
        let (kind, cause) = match (self.features.has(Features::ENCRYPTED), cipher) {
            (false, Some(cipher)) if *self != Self::default() || cipher.is_unlocked() => {
                (ErrorKind::NotEncrypted, "a key was given, but the file is not encrypted")
            }
            (false, _) => return Ok(()),
            (true, None) if cfg!(feature = "encryption") => {
                (ErrorKind::WrongKey, "the file is encrypted, and no key or passphrase was given")
            }
            (true, None) => (
                ErrorKind::WrongKey,
                "the file is encrypted, and rungdb was built without its `encryption` feature",
            ),
            (true, Some(cipher)) => {
                cipher.unlock(&self.key_params)?;
                return match cipher.is_header_authentic(&self.encode()[..MAC_AT], &self.mac) {
                    true => Ok(()),
                    false => Err(Error::corrupt("the header fails authentication")),
                };
            }
        };
        Err(Error::new(kind, cause))
    }

    /// Finds the current header in `start`, which is the first [`STORE_START`] bytes of a file, or
    /// all of a shorter file.
    pub fn find(start: &[u8]) -> Result<FileStart> {
        let slots = SLOT_OFFSETS.iter().enumerate().filter_map(|(index, &offset)| {
            let slot = start.get(offset as usize..)?.first_chunk::<SLOT_LEN>()?;
            slot.starts_with(MAGIC).then_some((index, HeaderSlot(slot)))
        });
        let (intact, damaged): (Vec<_>, Vec<_>) = slots.partition(|(_, slot)| slot.is_intact());
        let version_slots = if intact.is_empty() { &damaged } else { &intact };
        if let Some(version) = version_slots.iter().map(|(_, slot)| slot.u32(8)).max()
            && version > NEWEST_VERSION
        {
            let cause = format!(
                "the file is in format version {version}, and this rungdb reads only up to \
                 version {NEWEST_VERSION}; use a newer rungdb"
            );
            return Err(Error::new(ErrorKind::NewerFormat, cause));
        }
        // The first slot wins a tie.
        if let Some((index, slot)) = intact.iter().rev().max_by_key(|(_, slot)| slot.u64(24)) {
            return Ok(FileStart::Header(slot.header()?, *index));
        }
        let first_write = Self::default().encode();
        let is_torn =
            start.iter().zip(first_write).all(|(&byte, expected)| byte == 0 || byte == expected);
        if start.is_empty() || (start.len() == SLOT_LEN && is_torn) {
            Ok(FileStart::Empty)
        } else if damaged.is_empty() && !start.starts_with(MAGIC) {
            Err(Error::new(ErrorKind::NotADatabase, "the file is not a rungdb database"))
        } else {
            Err(Error::corrupt("neither copy of the header is intact"))
        }
    }
}

/// The raw bytes of one slot, which start with [`MAGIC`].
struct HeaderSlot<'a>(&'a [u8; SLOT_LEN]);

impl HeaderSlot<'_> {
    fn bytes<const N: usize>(&self, at: usize) -> [u8; N] {
        std::array::from_fn(|byte| self.0[at + byte])
    }

    fn u32(&self, at: usize) -> u32 {
        u32::from_le_bytes(self.bytes(at))
    }

    fn u64(&self, at: usize) -> u64 {
        u64::from_le_bytes(self.bytes(at))
    }

    fn is_intact(&self) -> bool {
        self.u32(SLOT_LEN - 4) == crc32fast::hash(&self.0[..SLOT_LEN - 4])
    }

    /// Decodes the slot, and rejects values that no valid file has.
    fn header(&self) -> Result<Header> {
        let [generation, checkpoint, store_len, offset, size, position, logged_since] =
            [24, 32, 40, 48, 56, 64, 72].map(|at| self.u64(at));
        let ring = (size > 0).then_some(Ring { offset, size });
        let epoch = self.u32(12);
        let salt = self.u32(16);
        let features = Features(self.u32(20));
        let is_known = self.u32(8) == features.version();
        if is_known && !Features::KNOWN.has(features) {
            let cause = "the file uses a feature that this rungdb lacks; use a newer rungdb";
            return Err(Error::new(ErrorKind::NewerFormat, cause));
        }
        let header = Header {
            features,
            generation,
            checkpoint,
            position,
            logged_since,
            store_len,
            ring,
            epoch,
            salt,
            key_params: self.bytes(KEY_PARAMS_AT),
            mac: self.bytes(MAC_AT),
        };
        let in_range =
            [generation, checkpoint, position, store_len, offset].iter().all(|&n| n < 1 << 60)
                && position.is_multiple_of(4);
        let fits = |ring: Ring| {
            ring.offset >= header.store_end() && size <= MAX_RING_SIZE && size.is_multiple_of(PAGE)
        };
        if is_known && in_range && epoch < u32::MAX && ring.map_or(offset == 0, fits) {
            Ok(header)
        } else {
            Err(Error::corrupt("the header describes an impossible layout"))
        }
    }
}
