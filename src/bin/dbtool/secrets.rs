//! Keeping the password in a URL out of what is printed.

use std::ffi::OsString;
use std::path::Path;

/// Whether it is a URL, or one with a password that lacks its scheme.
pub fn is_url(argument: &str) -> bool {
    let (login, host) = argument.rsplit_once('@').unwrap_or_default();
    let is_path = argument.starts_with(['.', '/']) || Path::new(argument).is_absolute();
    argument.contains("://") || (!is_path && (login.contains(':') || host.contains(':')))
}

/// An argument without what could be a password.
pub fn hidden(argument: &OsString) -> OsString {
    let text = argument.to_string_lossy();
    let flag = text.find('=').filter(|_| text.starts_with("--")).map_or(0, |at| at + 1);
    let (flag, value) = text.split_at(flag);
    match value.split_once("://") {
        Some((scheme, _)) if !scheme.contains([':', '@']) => format!("{flag}{scheme}://...").into(),
        _ if is_url(value) => format!("{flag}...").into(),
        _ => argument.clone(),
    }
}

/// A message can quote a key or a pattern, for which a URL may have been given.
pub fn without_passwords(message: String) -> String {
    std::env::args_os().fold(message, |message, argument| match argument.to_str() {
        Some(url) if url.contains("://") && (url.contains('@') || url.contains("pass=")) => {
            message.replace(url, &hidden(&argument).to_string_lossy())
        }
        _ => message,
    })
}
