//! Text for people. Nothing that passes through here can drive a terminal.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

/// Text as it is, but for escapes in place of control characters and bytes that are not UTF-8.
pub fn text(bytes: impl AsRef<[u8]>) -> String {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut shown = String::new();
    for chunk in bytes.as_ref().utf8_chunks() {
        for character in chunk.valid().chars() {
            match character {
                c if c.is_ascii_control() => _ = write!(shown, "{}", (c as u8).escape_ascii()),
                c if c.is_control() || reorders(c) => shown.extend(c.escape_unicode()),
                c => shown.push(c),
            }
        }
        _ = write!(shown, "{}", chunk.invalid().escape_ascii());
    }
    shown
}

/// For JSON, which escapes control characters itself: text as it is, and other bytes as [`text`].
pub fn exact(bytes: &[u8]) -> String {
    str::from_utf8(bytes).map_or_else(|_| text(bytes), str::to_owned)
}

/// A message on stderr.
pub fn note(message: impl Display) {
    _ = writeln!(io::stderr(), "dbtool: {}", text(message.to_string()));
}

/// "1 member", "15,280 members".
pub fn count(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

/// The shortest digits that read back the same, with an exponent only far from one.
pub fn score(score: f64) -> String {
    format!("{score:?}").trim_end_matches(".0").into()
}
