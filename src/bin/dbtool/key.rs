//! Finding the key of an encrypted file: in a file that a flag names, in a variable, or by asking.
//! It is never an argument, which other users and the shell's history would see.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail, ensure};
use console::Term;
use parking_lot::Mutex;
use rungdb::{ErrorKind, Key};
use zeroize::Zeroizing;

use crate::decode::decoded;
use crate::{secrets, show};

const VARIABLE: &str = "RUNGDB_PASSPHRASE";
pub const HOW_TO_GIVE: &str = "set RUNGDB_PASSPHRASE, or give --passphrase-file or --key-file";

/// The key from the flags or the variable, which is that of every file in this run.
static GIVEN: OnceLock<GivenKey> = OnceLock::new();
/// The passphrases that were typed, by the file that they opened.
static TYPED: Mutex<BTreeMap<PathBuf, Key>> = Mutex::new(BTreeMap::new());

#[derive(clap::Args)]
pub struct KeyFlags {
    /// A file that holds the database's passphrase, in place of the variable RUNGDB_PASSPHRASE
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    passphrase_file: Option<PathBuf>,
    /// A file that holds the database's raw key: 32 bytes, or 64 hex digits
    #[arg(long, global = true, value_name = "FILE", display_order = 100)]
    key_file: Option<PathBuf>,
}

impl KeyFlags {
    /// Reads the key, if one is given, for all that this run opens.
    pub fn install(self) -> Result<()> {
        if let Some(key) = read(self.passphrase_file, self.key_file, VARIABLE)? {
            GIVEN.get_or_init(|| key);
        }
        Ok(())
    }
}

/// A key from a flag or a variable.
pub struct GivenKey {
    key: Key,
    /// The file of a raw key whose 32 bytes are text, which random bytes practically never are.
    text_file: Option<PathBuf>,
}

impl GivenKey {
    /// The key, unless it is unfit to encrypt a file with. A raw key is not hashed slowly, so text
    /// could be guessed quickly. Such a key still opens a file that has it.
    pub fn for_encrypting(&self) -> Result<Key> {
        if let Some(path) = &self.text_file {
            bail!(
                "{} holds text, and a raw key must be 32 random bytes, or 64 hex digits; give a \
                 passphrase as a passphrase file",
                path.display()
            );
        }
        Ok(self.key.clone())
    }
}

/// The key in one of the two files, or else the passphrase in `variable`, if that is set.
pub fn read(
    passphrase_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    variable: &str,
) -> Result<Option<GivenKey>> {
    let passphrase = match (passphrase_file, key_file) {
        (Some(_), Some(_)) => return Err(anyhow!("give a passphrase or a raw key, and not both")),
        (None, Some(path)) => return read_raw(&path).map(Some),
        (Some(path), None) => Some(secrets::read_line(&path, "passphrase")?),
        (None, None) => std::env::var_os(variable).map(|text| text.into_encoded_bytes()),
    };
    let key = passphrase.map(|text| Key::passphrase(Zeroizing::new(text)));
    Ok(key.map(|key| GivenKey { key, text_file: None }))
}

fn read_raw(path: &Path) -> Result<GivenKey> {
    const LIMIT: usize = 512;
    let mut bytes = Zeroizing::new(Vec::with_capacity(2 * LIMIT));
    File::open(path)
        .and_then(|file| file.take(LIMIT as u64).read_to_end(&mut bytes))
        .map_err(|why| anyhow!("cannot read {}: {why}", path.display()))?;
    // This comes before decoding, since random bytes may start like a byte-order mark.
    if let Ok(key) = bytes[..].try_into() {
        let text_file = is_text(&bytes).then(|| path.into());
        return Ok(GivenKey { key: Key::raw(key), text_file });
    }
    let mut text = Zeroizing::new(Vec::with_capacity(2 * LIMIT));
    decoded(&bytes[..], encoding_rs::UTF_8).read_to_end(&mut text)?;
    let key = from_hex(text.trim_ascii())
        .with_context(|| format!("{} must hold only 32 bytes, or 64 hex digits", path.display()))?;
    Ok(GivenKey { key: Key::raw(key), text_file: None })
}

fn is_text(bytes: &[u8]) -> bool {
    str::from_utf8(bytes)
        .is_ok_and(|text| text.chars().all(|it| it.is_whitespace() || !it.is_control()))
}

fn from_hex(digits: &[u8]) -> Option<[u8; 32]> {
    let digits: &[u8; 64] = digits.try_into().ok()?;
    let mut key = [0; 32];
    for (at, &digit) in digits.iter().enumerate() {
        key[at / 2] = key[at / 2] << 4 | char::from(digit).to_digit(16)? as u8;
    }
    Some(key)
}

/// The key that was given, or typed for `file`. A file that [`unlocking`] has opened is encrypted if
/// there is one.
pub fn of(file: &Path) -> Option<Key> {
    GIVEN.get().map(|given| given.key.clone()).or_else(|| TYPED.lock().get(file).cloned())
}

/// The key that was given, if any. It fails if that is [unfit](GivenKey::for_encrypting) for a new file.
pub fn for_encrypting() -> Result<Option<Key>> {
    GIVEN.get().map(GivenKey::for_encrypting).transpose()
}

/// Runs `attempt`, which opens `file` with the key that it is given. If the file needs a key and there is
/// none, this asks for the passphrase on the terminal, and tries again.
pub fn unlocking<T>(
    file: &Path,
    attempt: impl Fn(Option<Key>) -> rungdb::Result<T>,
) -> Result<rungdb::Result<T>> {
    let is_refusal = |error: &rungdb::Error| error.kind() == ErrorKind::WrongKey;
    let known = of(file);
    let refusal = match attempt(known.clone()) {
        Err(error) if is_refusal(&error) && known.is_none() => error,
        outcome => return Ok(outcome),
    };
    let name = show::text(file.as_os_str().as_encoded_bytes());
    let typed = ask(&format!("Passphrase of {name}"))?;
    let key = Key::passphrase(&*typed.with_context(|| format!("{refusal}; {HOW_TO_GIVE}"))?);
    let outcome = attempt(Some(key.clone()));
    if !outcome.as_ref().is_err_and(is_refusal) {
        TYPED.lock().insert(file.into(), key);
    }
    Ok(outcome)
}

/// Asks twice for a passphrase to encrypt with. `None` if there is no terminal.
pub fn ask_for_new() -> Result<Option<Key>> {
    let Some(first) = ask("New passphrase")? else { return Ok(None) };
    ensure!(ask("The same again")?.as_ref() == Some(&first), "the two passphrases differ");
    Ok(Some(Key::passphrase(&*first)))
}

/// Reads a line without showing it. `None` if there is no terminal.
fn ask(prompt: &str) -> Result<Option<Zeroizing<String>>> {
    let terminal = Term::stderr();
    if !terminal.is_term() {
        return Ok(None);
    }
    let line = show::progress::hidden_during(|| {
        terminal.write_str(&format!("{prompt}: "))?;
        terminal.read_secure_line()
    });
    let line = Zeroizing::new(line.map_err(|why| anyhow!("cannot read the passphrase: {why}"))?);
    ensure!(!line.is_empty(), "the passphrase is empty");
    Ok(Some(line))
}
