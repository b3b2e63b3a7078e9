//! A command's options, apart from the users' names and values, which may spell a keyword.

use crate::algo::number::parse_int;
use crate::command::args::{Words, is};

/// The keywords among `words`, with their numbers and destinations. It knows only the commands whose
/// keys or events depend on an option.
pub(super) fn of<'a>(name: &str, words: Words<'a>) -> Vec<&'a [u8]> {
    let count = |at: usize| {
        let count = words.get(at).and_then(|word| usize::try_from(parse_int(word)?).ok());
        count.unwrap_or(0).min(words.len())
    };
    let mut at = match name {
        "set" => 3,
        "msetex" => 2 + 2 * count(1),
        "lmpop" | "zmpop" => 2 + count(1),
        "blmpop" | "bzmpop" => 3 + count(2),
        _ => 2,
    };
    let mut options = Vec::new();
    while let Some(&word) = words.get(at) {
        let is_any = |keywords: &[&str]| keywords.iter().any(|keyword| is(word, keyword));
        options.push(word);
        at += 1 + match name {
            "set" if is_any(&["ifeq", "ifne", "ifdeq", "ifdne"]) => 1,
            "sort" if is_any(&["by", "get"]) => 1,
            "sort" if is(word, "limit") => 2,
            "hgetex" if is(word, "fields") => 1 + count(at + 1),
            "hsetex" if is(word, "fields") => 1 + 2 * count(at + 1),
            "xadd" if is(word, "idmpauto") => 1,
            "xadd" if is(word, "idmp") => 2,
            "xadd" if word == b"*" => break,
            _ => 0,
        };
    }
    options
}
