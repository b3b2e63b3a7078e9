//! The flags that every subcommand takes, and the handling of the command line that clap cannot do.

use std::ffi::OsString;
use std::iter::successors;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::secrets::{is_url, redact_url};

/// The subcommands that came after the first release. A script may have a file with such a name, on
/// which `dbtool NAME` alone still starts the shell.
const LATER_SUBCOMMANDS: [&str; 5] = ["board", "browse", "decrypt", "encrypt", "rekey"];

#[derive(clap::Args, Clone, Copy)]
pub struct Flags {
    /// Print results as JSON
    #[arg(long, global = true, display_order = 100)]
    pub json: bool,
    #[command(flatten)]
    pub writing: crate::open::WriteFlags,
}

/// Parses the command line without ever printing a password.
///
/// clap's usage errors quote arguments, so after one the arguments are parsed again with their
/// URLs redacted. Other messages and results name files, so a URL in place of a file is refused.
pub fn parse<T: clap::Parser>(arguments: Vec<OsString>) -> Result<T> {
    let matches = T::command().try_get_matches_from(&arguments).unwrap_or_else(|error| {
        T::try_parse_from(arguments.iter().map(redact_url)).err().unwrap_or(error).exit()
    });
    let innermost = successors(matches.subcommand(), |(_, outer)| outer.subcommand()).last();
    if let Some((subcommand, given)) = innermost {
        let paths = given.ids().filter_map(|id| given.try_get_many::<PathBuf>(id.as_str()).ok()?);
        let advice = match subcommand {
            "push" | "pull" => "the file comes first, then the URL, which starts with redis://",
            "merge" => "the file comes first, then the board, and then the URL",
            _ => "`dbtool pull FILE URL` copies from a server, and `dbtool push FILE URL` to one",
        };
        let is_file = |path: &PathBuf| !is_url(&path.to_string_lossy()) || path.exists();
        ensure!(paths.flatten().all(is_file), "a URL stands where a file belongs; {advice}");
    }
    Ok(T::from_arg_matches(&matches)?)
}

/// Rewrites the command line for clap. The words of `exec` move behind `--`, so that `-1` and `-inf`
/// are not taken for flags while real flags can still follow them. `dbtool FILE` becomes
/// `dbtool shell FILE`.
pub fn normalize(
    mut arguments: Vec<OsString>,
    is_subcommand: impl Fn(&str) -> bool,
) -> Vec<OsString> {
    let mut flags = Vec::new();
    let mut words = Vec::new();
    let mut remaining = arguments.iter().skip(1);
    while let Some(argument) = remaining.next() {
        match argument.as_encoded_bytes() {
            b"--" => words.extend(remaining.by_ref()),
            b"--durability" | b"--key-file" | b"--passphrase-file" => {
                flags.extend([argument].into_iter().chain(remaining.next()))
            }
            [b'-', b'-', ..] => flags.push(argument),
            [b'-', ..] if words.len() <= 2 => flags.push(argument),
            _ => words.push(argument),
        }
    }
    // A word that does not look like a path is more likely a mistyped subcommand.
    let is_file =
        |path: &Path| path.is_file() || path.extension().is_some() || path.iter().count() > 1;
    let wants_help = flags.iter().any(|&flag| flag == "--help" || flag == "-h");
    let may_be_file =
        |name: &str| !is_subcommand(name) || (LATER_SUBCOMMANDS.contains(&name) && !wants_help);
    match words[..] {
        [name, ref words @ ..] if name == "exec" => {
            let start = [&arguments[0], name];
            let end_of_flags = "--".into();
            let all = start.into_iter().chain(flags).chain([&end_of_flags]);
            return all.chain(words.iter().copied()).cloned().collect();
        }
        [word] if word.to_str().is_none_or(may_be_file) && is_file(word.as_ref()) => {
            arguments.insert(1, "shell".into());
        }
        [word, name, ..]
            if !word.to_str().is_some_and(&is_subcommand)
                && is_file(word.as_ref())
                && rungdb::Command::find(name.as_encoded_bytes()).is_some() =>
        {
            crate::show::note("the subcommand comes first, as in `dbtool exec FILE COMMAND`");
        }
        _ => {}
    }
    arguments
}
