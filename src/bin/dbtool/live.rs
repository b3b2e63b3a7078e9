//! `dbtool push` and `dbtool pull`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow};
use indicatif::HumanCount;
use rungdb::interchange::{Copied, Transfer};
use rungdb::{ErrorKind, Redis};
use serde_json::json;

use crate::arguments::Flags;
use crate::{open, show, suggest};

/// The most keys to name, of those that the final comparison finds different.
const MAX_KEYS_SHOWN: usize = 10;

const PUSH_HELP: &str = "\
After a failure, run it again: it carries on. REDISCLI_AUTH may hold the password.

Examples:
  dbtool push game.db redis://localhost:6379
  dbtool push game.db rediss://app@node1.example.com --pattern 'user:*' --cacert ca.pem";

const PULL_HELP: &str = "\
After a failure, run it again: it carries on. REDISCLI_AUTH may hold the password.

Example:
  dbtool pull game.db redis://localhost:6379/2 --pattern 'user:*'";

/// Copy keys to a running Redis or Valkey, single or clustered
#[derive(clap::Args)]
#[command(after_help = PUSH_HELP)]
pub struct Push {
    #[command(flatten)]
    args: TransferArgs,
}

/// Copy keys from a running Redis or Valkey, single or clustered
#[derive(clap::Args)]
#[command(after_help = PULL_HELP)]
pub struct Pull {
    #[command(flatten)]
    args: TransferArgs,
    /// Leave out keys of types that rungdb lacks, which are otherwise an error
    #[arg(long)]
    skip_unsupported: bool,
}

#[derive(clap::Args)]
struct TransferArgs {
    /// The database
    file: PathBuf,
    /// redis://[[USER]:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS. Any node of a cluster
    url: String,
    /// Only the keys that match this glob
    #[arg(long, value_name = "GLOB", default_value = "*")]
    pattern: OsString,
    /// Replace keys that exist with another value, which is otherwise an error
    #[arg(long)]
    overwrite: bool,
    #[command(flatten)]
    connection: ConnectionFlags,
}

#[derive(clap::Args)]
pub struct ConnectionFlags {
    /// How long to wait for the server
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    /// The authorities to trust [default: the system's]
    #[arg(long, value_name = "PEM", help_heading = "TLS")]
    cacert: Option<PathBuf>,
    /// A certificate, for a server that asks its clients for one
    #[arg(long, value_name = "PEM", help_heading = "TLS")]
    cert: Option<PathBuf>,
    /// Its private key [default: in the same file]
    #[arg(long, value_name = "PEM", requires = "cert", help_heading = "TLS")]
    cert_key: Option<PathBuf>,
}

impl Push {
    /// Returns whether the file and the server have the same keys afterwards.
    pub fn run(self, flags: Flags) -> Result<bool> {
        let args = self.args;
        // Connecting comes first. If the user swapped the file and the URL, it fails before a message
        // about the file can show the URL's password.
        let redis = args.connection.connect(&args.url)?;
        let db = open::snapshot(&args.file)?;
        if crate::key::of(&args.file).is_some() {
            show::note("the copy on the server is not encrypted");
        }
        let copied = args.transfer().push(&db, &redis).map_err(with_hint)?;
        args.report(&copied, ("pushed", "to"), &redis, flags)
    }
}

impl Pull {
    /// Returns whether the file and the server have the same keys afterwards.
    pub fn run(self, flags: Flags) -> Result<bool> {
        let args = self.args;
        let redis = args.connection.connect(&args.url)?;
        let copied = open::for_import(&args.file, flags.writing, |db| {
            args.transfer()
                .skip_unsupported(self.skip_unsupported)
                .pull(db, &redis)
                .map_err(with_hint)
        })?;
        args.report(&copied, ("pulled", "from"), &redis, flags)
    }
}

fn with_hint(error: rungdb::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::Io => anyhow!("{error}; running it again carries on"),
        _ => suggest::flag(error),
    }
}

impl ConnectionFlags {
    pub fn connect(&self, url: &str) -> Result<Redis> {
        let read = |path: &PathBuf| {
            std::fs::read(path).map_err(|error| anyhow!("{}: {error}", path.display()))
        };
        let mut options = Redis::options().timeout(Duration::from_secs(self.timeout.into()));
        if let Some(password) = std::env::var("REDISCLI_AUTH").ok().filter(|it| !it.is_empty()) {
            options = options.password(password);
        }
        if let Some(path) = &self.cacert {
            options = options.ca_certificates(read(path)?);
        }
        if let Some(path) = &self.cert {
            let key = self.cert_key.as_ref().unwrap_or(path);
            options = options.client_certificate(read(path)?, read(key)?);
        }
        Ok(options.connect(url)?)
    }
}

impl TransferArgs {
    fn transfer(&self) -> Transfer<'static> {
        let transfer = Transfer::new().pattern(self.pattern.as_encoded_bytes());
        transfer.overwrite(self.overwrite).on_progress(show::progress::of_steps())
    }

    /// Prints what was copied, and returns whether the final comparison found no difference.
    fn report(
        &self,
        copied: &Copied,
        (verb, preposition): (&str, &str),
        redis: &Redis,
        flags: Flags,
    ) -> Result<bool> {
        let Copied { keys, same, expired, skipped, warnings, differing, .. } = copied;
        show::left_out(skipped, warnings);
        if *expired > 0 {
            let keys = show::count(*expired, "key");
            show::note(format_args!("left out {keys} that had expired or been deleted"));
        }
        if *copied == Copied::default() {
            show::note(suggest::no_match(self.pattern.as_encoded_bytes()));
        }
        let names = differing.iter().take(MAX_KEYS_SHOWN).map(|key| show::word(key));
        let more = if differing.len() > MAX_KEYS_SHOWN { ", …" } else { "" };
        let verdict = match differing.len() as u64 {
            0 => "no difference".into(),
            count => {
                show::note(
                    "if something wrote meanwhile, or the server evicts keys, stop that and run \
                     again with --overwrite",
                );
                let names = Vec::from_iter(names).join(", ");
                format!("differences in {}: {names}{more}", show::count(count, "key"))
            }
        };
        let differing = Vec::from_iter(differing.iter().map(|key| show::exact(key)));
        let printed = show::print(match flags.json {
            true => show::json(&json!({
                "keys": keys, "same": same, "expired": expired, "skipped": skipped,
                "warnings": warnings, "differing": differing
            })),
            false => show::text(format!(
                "{verb} {} {preposition} {redis}, and {} there already; the comparison found {verdict}",
                show::count(*keys, "key"),
                format_args!("{} {}", HumanCount(*same), if *same == 1 { "was" } else { "were" }),
            )),
        });
        show::verdict(printed, differing.is_empty())
    }
}
