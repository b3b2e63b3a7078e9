//! From the user's key to the keys of one file, by Argon2id and HKDF.
//!
//! ```text
//! key parameters := kind(1) passes(1) MiB(2) salt(16) check(8)
//! ```

use std::io;
use std::ops::{Range, RangeInclusive};

use argon2::{Algorithm, Argon2, Block, Params, Version};
use hkdf::Hkdf;
use hmac::{Hmac, KeyInit};
use sha2::Sha256;
use zeroize::Zeroizing;

use super::KeyParams;
use crate::error::{Error, ErrorKind, Result};

const SALT: Range<usize> = 4..20;
/// Derived from the key, to tell a wrong key from a damaged file.
const CHECK: Range<usize> = 20..28;

/// Argon2id's cost for a new file. It is one of OWASP's equally strong minimums, and fits the 30 MB
/// that iOS allows a widget.
const PASSES: u8 = 4;
const MEBIBYTES: u16 = 9;
/// The cost that a file may ask for. Nothing vouches for it until it has been paid.
const ALLOWED_PASSES: RangeInclusive<u8> = 1..=10;
const ALLOWED_MEBIBYTES: RangeInclusive<u16> = 1..=256;

/// What the user's key is. The number is the first byte of the key parameters.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum SecretKind {
    Raw = 1,
    Passphrase = 2,
}

/// The keys of one file. Dropping them zeroes them.
pub(super) struct FileKeys {
    /// The parameters that they were derived by, with the check value that this key gives.
    pub params: KeyParams,
    master: Hkdf<Sha256>,
}

/// Fills `bytes` from the operating system's secure generator.
pub(super) fn fill_randomly(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).map_err(|source| Error::io("get random numbers", source.into()))
}

impl FileKeys {
    /// Derives keys with a new salt.
    pub fn create(kind: SecretKind, secret: &[u8]) -> Result<Self> {
        let mut params = KeyParams::default();
        params[0] = kind as u8;
        if kind == SecretKind::Passphrase {
            params[1] = PASSES;
            params[2..4].copy_from_slice(&MEBIBYTES.to_le_bytes());
        }
        fill_randomly(&mut params[SALT])?;
        Self::derive(kind, secret, &params)
    }

    /// Derives keys as `params` say, without comparing their check value.
    pub fn derive(kind: SecretKind, secret: &[u8], params: &KeyParams) -> Result<Self> {
        require_kind(kind, params[0])?;
        let extract = |secret| Hkdf::new(Some(&params[SALT]), secret);
        let master = match kind {
            SecretKind::Raw => extract(secret),
            SecretKind::Passphrase => extract(&*hash_passphrase(secret, params)?),
        };
        let mut keys = Self { params: *params, master };
        let check = keys.expand(b"rungdb check", &[]);
        keys.params[CHECK].copy_from_slice(&check[..CHECK.len()]);
        Ok(keys)
    }

    /// Whether deriving by `params` would give these keys again.
    pub fn has_inputs_of(&self, params: &KeyParams) -> bool {
        self.params[..CHECK.start] == params[..CHECK.start]
    }

    pub fn header_mac(&self) -> Hmac<Sha256> {
        Hmac::new_from_slice(&*self.expand(b"rungdb header", &[])).expect("any length is a key")
    }

    /// The AES key of all seals that start with `subkey_id`.
    pub fn subkey(&self, subkey_id: &[u8]) -> Zeroizing<[u8; 32]> {
        self.expand(b"rungdb data", subkey_id)
    }

    fn expand(&self, label: &[u8], suffix: &[u8]) -> Zeroizing<[u8; 32]> {
        let mut key = Zeroizing::new([0; 32]);
        self.master.expand_multi_info(&[label, suffix], &mut *key).expect("one hash long");
        key
    }
}

fn require_kind(given: SecretKind, stored: u8) -> Result<()> {
    let (kind, cause) = if stored == given as u8 {
        return Ok(());
    } else if stored == SecretKind::Raw as u8 {
        (ErrorKind::WrongKey, "the file is encrypted with a raw key, and not with a passphrase")
    } else if stored == SecretKind::Passphrase as u8 {
        (ErrorKind::WrongKey, "the file is encrypted with a passphrase, and not with a raw key")
    } else {
        (ErrorKind::NewerFormat, "the file has an unknown kind of key; use a newer rungdb")
    };
    Err(Error::new(kind, cause))
}

fn hash_passphrase(passphrase: &[u8], params: &KeyParams) -> Result<Zeroizing<[u8; 32]>> {
    let passes = params[1];
    let mebibytes = u16::from_le_bytes([params[2], params[3]]);
    if !ALLOWED_PASSES.contains(&passes) || !ALLOWED_MEBIBYTES.contains(&mebibytes) {
        return Err(Error::corrupt(format_args!(
            "its header asks to hash the passphrase in {passes} passes over {mebibytes} MiB"
        )));
    }
    let cost = Params::new(u32::from(mebibytes) << 10, passes.into(), 1, None).expect("allowed");
    let mut memory = Zeroizing::new(Vec::new());
    memory
        .try_reserve_exact(cost.block_count())
        .map_err(|_| Error::io("hash the passphrase", io::ErrorKind::OutOfMemory.into()))?;
    memory.resize(cost.block_count(), Block::new());
    let mut hash = Zeroizing::new([0; 32]);
    Argon2::new(Algorithm::Argon2id, Version::V0x13, cost)
        .hash_password_into_with_memory(passphrase, &params[SALT], &mut *hash, &mut memory[..])
        .map_err(|why| Error::invalid(format!("cannot hash the passphrase: {why}")))?;
    Ok(hash)
}
