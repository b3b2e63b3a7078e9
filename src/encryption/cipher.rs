//! Encrypting and authenticating the bytes of one file, with AES-256-GCM.
//!
//! ```text
//! sealed := ciphertext subkey-id(12) counter(4) tag(16)
//! ```
//!
//! GCM fails badly if a key and nonce are used twice, and no counter in the file could rule that out:
//! the file may be a restored copy, or have other writers. So each writer draws a random *subkey id*,
//! derives a key of its own from it, and counts under that key in memory alone. A forked child has
//! the same counter, but its disk refuses every write.

use std::sync::{Arc, OnceLock};

use hmac::Mac;
use parking_lot::Mutex;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, Tag, UnboundKey};

use super::derive::{FileKeys, fill_randomly};
use super::{HeaderMac, Key, KeyParams, Place, SEAL_LEN};
use crate::error::Result;

const SUBKEY_ID_LEN: usize = 12;
const NONCE_LEN: usize = 16;
/// A writer moves on to a new subkey after this many bytes, far below GCM's limits. Each message
/// counts as at least its seal, so the counter cannot overflow.
const BYTES_PER_SUBKEY: u64 = if cfg!(test) { 1 << 18 } else { 1 << 32 };
const CACHED_SUBKEYS: usize = 32;

/// A user's key as it applies to one file. It is *locked*, and decrypts nothing, until it has been
/// given the file's key parameters, or has made them up for a new file.
pub(crate) struct Cipher {
    key: Key,
    keys: OnceLock<Arc<FileKeys>>,
    /// The WAL and the store each have their own, so that no commit waits for a checkpoint.
    wal_sealer: Mutex<Option<Box<Sealer>>>,
    store_sealer: Mutex<Option<Box<Sealer>>>,
    /// The subkeys that were last used for decrypting, by the first byte of their id.
    cache: [Mutex<Option<Arc<Subkey>>>; CACHED_SUBKEYS],
}

struct Subkey {
    id: [u8; SUBKEY_ID_LEN],
    aead: LessSafeKey,
}

impl Subkey {
    fn new(keys: &FileKeys, id: [u8; SUBKEY_ID_LEN]) -> Self {
        Self { id, aead: aes_gcm(&keys.subkey(&id)) }
    }
}

/// *ring* does not zero its keys, so this overwrites the key schedule with that of a key of zeros.
impl Drop for Subkey {
    fn drop(&mut self) {
        self.aead = aes_gcm(&[0; 32]);
        std::hint::black_box(&mut self.aead);
    }
}

fn aes_gcm(key: &[u8; 32]) -> LessSafeKey {
    LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key).expect("a key of the right length"))
}

/// A subkey that is being used for encrypting.
struct Sealer {
    subkey: Subkey,
    counter: u32,
    bytes: u64,
}

impl Place {
    /// The associated data, which is the first so many bytes of the array.
    fn encode(self) -> ([u8; 17], usize) {
        let mut bytes = [0; 17];
        let (kind, number, len) = match self {
            Self::Record { position, epoch, unsynced } => {
                bytes[9..].copy_from_slice([epoch, unsynced].map(u32::to_le_bytes).as_flattened());
                (b'r', position, bytes.len())
            }
            Self::Page(number) => (b'p', number, 9),
            Self::StoreHeader(copy) => (b'h', copy, 9),
        };
        bytes[0] = kind;
        bytes[1..9].copy_from_slice(&number.to_le_bytes());
        (bytes, len)
    }
}

fn gcm_nonce(counter: &[u8]) -> Nonce {
    let mut nonce = [0; 12];
    nonce[..counter.len()].copy_from_slice(counter);
    Nonce::assume_unique_for_key(nonce)
}

impl Cipher {
    pub fn new(key: &Key) -> Self {
        Self {
            key: key.clone(),
            keys: OnceLock::new(),
            wal_sealer: Mutex::default(),
            store_sealer: Mutex::default(),
            cache: Default::default(),
        }
    }

    /// Derives the file's keys, unless that has been done. It fails if the user's key is wrong.
    pub fn unlock(&self, params: &KeyParams) -> Result<()> {
        if self.keys.get().is_none() {
            _ = self.keys.set(self.key.keys_for(params)?);
        }
        Ok(())
    }

    pub fn is_unlocked(&self) -> bool {
        self.keys.get().is_some()
    }

    /// Bytes that no other writer of any copy of the file will draw.
    pub fn random_id(&self) -> Result<[u8; SUBKEY_ID_LEN]> {
        let mut id = [0; SUBKEY_ID_LEN];
        fill_randomly(&mut id).map(|()| id)
    }

    /// The keys to write with. A cipher that is still locked belongs to a new file, and makes some.
    fn keys_for_writing(&self) -> Result<&FileKeys> {
        match self.keys.get() {
            Some(keys) => Ok(keys),
            None => self.key.create_keys().map(|keys| &**self.keys.get_or_init(|| keys)),
        }
    }

    /// The key parameters for the header.
    pub fn key_params(&self) -> Result<KeyParams> {
        Ok(self.keys_for_writing()?.params)
    }

    pub fn header_mac(&self, header: &[u8]) -> Result<HeaderMac> {
        let mac = self.keys_for_writing()?.header_mac().chain_update(header).finalize();
        Ok(*mac.into_bytes().first_chunk().expect("a hash is longer"))
    }

    pub fn is_header_authentic(&self, header: &[u8], mac: &HeaderMac) -> bool {
        self.keys.get().is_some_and(|keys| {
            keys.header_mac().chain_update(header).verify_truncated_left(mac).is_ok()
        })
    }

    /// Encrypts `bytes` in place, except for the last [`SEAL_LEN`], which it fills in.
    pub fn encrypt(&self, place: Place, bytes: &mut [u8]) -> Result<()> {
        let mut sealer = match place {
            Place::Record { .. } => self.wal_sealer.lock(),
            Place::Page(_) | Place::StoreHeader(_) => self.store_sealer.lock(),
        };
        let sealer = match &mut *sealer {
            Some(sealer) if sealer.bytes < BYTES_PER_SUBKEY => sealer,
            spent => spent.insert(self.new_sealer()?),
        };
        let counter = sealer.counter.to_le_bytes();
        sealer.counter += 1;
        sealer.bytes += bytes.len() as u64;

        let (data, seal) = bytes.split_at_mut(bytes.len() - SEAL_LEN);
        let (place, place_len) = place.encode();
        let aead = &sealer.subkey.aead;
        let tag = aead
            .seal_in_place_separate_tag(gcm_nonce(&counter), Aad::from(&place[..place_len]), data)
            .expect("no record or page is as long as GCM's limit");
        seal[..SUBKEY_ID_LEN].copy_from_slice(&sealer.subkey.id);
        seal[SUBKEY_ID_LEN..NONCE_LEN].copy_from_slice(&counter);
        seal[NONCE_LEN..].copy_from_slice(tag.as_ref());
        #[cfg(test)]
        NONCES.with_borrow_mut(|log| log.iter_mut().for_each(|it| it.push(nonce_number(seal))));
        Ok(())
    }

    #[cold]
    fn new_sealer(&self) -> Result<Box<Sealer>> {
        let subkey = Subkey::new(self.keys_for_writing()?, self.random_id()?);
        Ok(Box::new(Sealer { subkey, counter: 0, bytes: 0 }))
    }

    /// Decrypts in place what [`Self::encrypt`] made, and returns it without the seal. `None` unless
    /// these very bytes were encrypted for this place of this file.
    pub fn decrypt<'a>(&self, place: Place, bytes: &'a mut [u8]) -> Option<&'a [u8]> {
        let (data, seal) = bytes.split_last_chunk_mut::<SEAL_LEN>()?;
        let subkey = self.subkey(*seal.first_chunk()?)?;
        let nonce = gcm_nonce(&seal[SUBKEY_ID_LEN..NONCE_LEN]);
        let tag = Tag::try_from(&seal[NONCE_LEN..]).ok()?;
        let (place, place_len) = place.encode();
        let place = Aad::from(&place[..place_len]);
        Some(subkey.aead.open_in_place_separate_tag(nonce, place, tag, data, 0..).ok()?)
    }

    fn subkey(&self, id: [u8; SUBKEY_ID_LEN]) -> Option<Arc<Subkey>> {
        let keys = self.keys.get()?;
        let mut cached = self.cache[usize::from(id[0]) % CACHED_SUBKEYS].lock();
        cached.take_if(|subkey| subkey.id != id);
        Some(cached.get_or_insert_with(|| Arc::new(Subkey::new(keys, id))).clone())
    }
}

#[cfg(test)]
thread_local! {
    /// The nonces that this thread has written, while a test asks for them.
    static NONCES: std::cell::RefCell<Option<Vec<u128>>> = const { std::cell::RefCell::new(None) };
}

#[cfg(test)]
fn nonce_number(seal: &[u8]) -> u128 {
    u128::from_le_bytes(*seal.first_chunk().unwrap())
}

/// Runs `work`, and returns the subkey id and counter of all that this thread encrypts meanwhile.
#[cfg(test)]
pub(crate) fn nonces_used_by(work: impl FnOnce()) -> Vec<u128> {
    NONCES.set(Some(Vec::new()));
    work();
    NONCES.take().unwrap()
}
