//! Reading a password from a file, and keeping the one in a URL out of what is printed.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use zeroize::Zeroizing;

use crate::decode::decoded;

const MAX_SECRET_BYTES: usize = 4096;

/// The one line in the file at `path`, which is a secret that messages call `noun`.
pub fn read_line(path: &Path, noun: &str) -> Result<Vec<u8>> {
    let mut text = Zeroizing::new(Vec::with_capacity(2 * MAX_SECRET_BYTES));
    File::open(path)
        .and_then(|file| {
            decoded(file, encoding_rs::UTF_8)
                .take(MAX_SECRET_BYTES as u64 + 1)
                .read_to_end(&mut text)
        })
        .map_err(|why| anyhow!("cannot read {}: {why}", path.display()))?;
    let mut lines = text.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty());
    let secret = lines.next().unwrap_or_default();
    ensure!(
        lines.next().is_none() && text.len() <= MAX_SECRET_BYTES,
        "{} must hold only the {noun}: one line, of at most {MAX_SECRET_BYTES} bytes",
        path.display()
    );
    Ok(secret.to_vec())
}

/// Whether `argument` is a URL, or looks like one that has a password and lacks its scheme.
pub fn is_url(argument: &str) -> bool {
    let (login, host) = argument.rsplit_once('@').unwrap_or_default();
    let is_path = argument.starts_with(['.', '/']) || Path::new(argument).is_absolute();
    argument.contains("://") || (!is_path && (login.contains(':') || host.contains(':')))
}

/// The argument, with everything after a URL's scheme replaced by `...`.
pub fn redact_url(argument: &OsString) -> OsString {
    let text = argument.to_string_lossy();
    let flag = text.find('=').filter(|_| text.starts_with("--")).map_or(0, |at| at + 1);
    let (flag, value) = text.split_at(flag);
    match value.split_once("://") {
        Some((scheme, _)) if !scheme.contains([':', '@']) => format!("{flag}{scheme}://...").into(),
        _ if is_url(value) => format!("{flag}...").into(),
        _ => argument.clone(),
    }
}

/// Redacts each URL from the command line that appears in `message` and may hold a password. A
/// message can quote a key or a pattern, for which the user may have typed a URL.
pub fn without_passwords(message: String) -> String {
    std::env::args_os().fold(message, |message, argument| match argument.to_str() {
        Some(url) if url.contains("://") && (url.contains('@') || url.contains("pass=")) => {
            message.replace(url, &redact_url(&argument).to_string_lossy())
        }
        _ => message,
    })
}
