//! `dbtool encrypt`, `rekey` and `decrypt`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rungdb::{Key, Upkeep};
use serde_json::json;

use crate::arguments::Flags;
use crate::{key, open, show, upkeep};

const NEW_VARIABLE: &str = "RUNGDB_NEW_PASSPHRASE";

/// Encrypt the file with a passphrase or a raw key
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dbtool encrypt game.db                      asks for a passphrase
  dbtool encrypt game.db --key-file game.key")]
pub struct Encrypt {
    /// The database
    file: PathBuf,
}

/// Change the passphrase or the key of an encrypted file
#[derive(clap::Args)]
#[command(after_help = "Examples:
  dbtool rekey game.db                        asks for both passphrases
  dbtool rekey game.db --key-file old.key --new-key-file new.key")]
pub struct Rekey {
    /// The database
    file: PathBuf,
    /// A file that holds the new passphrase, in place of the variable RUNGDB_NEW_PASSPHRASE
    #[arg(long, value_name = "FILE")]
    new_passphrase_file: Option<PathBuf>,
    /// A file that holds the new raw key: 32 bytes, or 64 hex digits
    #[arg(long, value_name = "FILE")]
    new_key_file: Option<PathBuf>,
}

/// Replace an encrypted file by one that is not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  dbtool decrypt game.db")]
pub struct Decrypt {
    /// The database
    file: PathBuf,
}

impl Encrypt {
    pub fn run(self, flags: Flags) -> Result<()> {
        let file = &self.file;
        ensure!(
            !open::is_encrypted(file)?,
            "{} is encrypted already; `dbtool rekey` changes its key",
            file.display()
        );
        let new_key = given_or_asked(key::for_encrypting()?, key::HOW_TO_GIVE)?;
        replace(file, None, "encrypted", flags, |upkeep| upkeep.encrypt(file, new_key))?;
        show::note("the unencrypted data may remain in the disk's free space, and in backups");
        Ok(())
    }
}

impl Rekey {
    pub fn run(self, flags: Flags) -> Result<()> {
        let file = &self.file;
        let given = key::read(self.new_passphrase_file, self.new_key_file, NEW_VARIABLE)?;
        let given = given.map(|given| given.for_encrypting()).transpose()?;
        let old_key = current_key(file)?;
        let how = format!("set {NEW_VARIABLE}, or give --new-passphrase-file or --new-key-file");
        let new_key = given_or_asked(given, &how)?;
        replace(file, old_key, "changed the key of", flags, |upkeep| upkeep.encrypt(file, new_key))
    }
}

impl Decrypt {
    pub fn run(self, flags: Flags) -> Result<()> {
        let file = &self.file;
        replace(file, current_key(file)?, "decrypted", flags, |upkeep| upkeep.decrypt(file))
    }
}

fn given_or_asked(given: Option<Key>, how_to_give: &str) -> Result<Key> {
    let key = if given.is_some() { given } else { key::ask_for_new()? };
    key.with_context(|| format!("there is no new key, and no terminal to ask on; {how_to_give}"))
}

/// The key that opens `file`, which must be encrypted.
fn current_key(file: &Path) -> Result<Option<Key>> {
    ensure!(open::is_encrypted(file)?, "{} is not encrypted", file.display());
    open::snapshot(file).map(|_| key::of(file))
}

/// Has `job` replace `file`, which has `old_key`, and prints what it has `done`.
fn replace(
    file: &Path,
    old_key: Option<Key>,
    done: &str,
    flags: Flags,
    job: impl FnOnce(&mut Upkeep) -> rungdb::Result<()>,
) -> Result<()> {
    let outcome = job(&mut upkeep::with_progress(old_key));
    outcome.map_err(|error| open::hinted(error, file))?;
    // The server opens its further databases with the key of `file`, and so too the file from which
    // it finishes an interrupted SWAPDB.
    let extensions = (1..16).map(|number| format!("db{number}")).chain(["db-swap".into()]);
    let others = extensions.map(|extension| file.with_added_extension(extension));
    for other in others.filter(|other| other.exists()) {
        show::note(format_args!("the server's database in {} needs the same", other.display()));
    }
    let bytes = file.metadata()?.len();
    let text = show::text(format!("{done} {} ({})", file.display(), show::bytes(bytes)));
    upkeep::print(flags, json!({ "bytes": bytes }), text)
}
