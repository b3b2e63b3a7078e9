//! Keeping text from being taken for a formula, a number or a date: an apostrophe goes before it.

use std::borrow::Cow;

const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
/// Beside digits, these or their first three letters make a date or a time.
const DATE_WORDS: &str = "january february march april may june july august september sept october \
                          november december am pm e";

fn is_converted(text: &str) -> bool {
    let text = text.to_lowercase();
    let is_date_word = |word: &str| {
        word.is_empty() || DATE_WORDS.split(' ').any(|it| it == word || it.get(..3) == Some(word))
    };
    let is_numeric = text.contains(|c: char| c.is_ascii_digit())
        && text.split(|c: char| c.is_ascii_digit() || " .,:/-+%$()".contains(c)).all(is_date_word);
    // A spreadsheet shows these as they are.
    let is_plain =
        text.len() <= 11 && text.parse::<u64>().is_ok_and(|number| number.to_string() == text);
    (is_numeric && !is_plain) || ["true", "false"].contains(&&*text)
}

fn needs_guard(cell: &str) -> bool {
    let text = cell.trim_start_matches('\'');
    text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(FORMULA_STARTS)
        || is_converted(text)
}

/// Of a part that is not the first. A number with a sign runs nothing.
fn is_formula(part: &str) -> bool {
    let text = part.trim_start_matches(['\'', '"', ' ']);
    text.starts_with(FORMULA_STARTS)
        && (!text.starts_with(['+', '-']) || text.contains(char::is_alphabetic))
}

/// A spreadsheet that expects another separator than the file's makes a cell of each of these parts,
/// whatever the quotes. `change` gets those after the first that it would run.
fn with_parts(cell: &str, separator: u8, change: fn(&str) -> Cow<str>) -> String {
    let mut parts = cell.split_inclusive(|c| c != char::from(separator) && ",;\t\r\n".contains(c));
    let first = parts.next().map(Cow::from);
    let rest = parts.map(|part| if is_formula(part) { change(part) } else { part.into() });
    first.into_iter().chain(rest).collect()
}

pub fn guarded(cell: &str, separator: u8) -> String {
    let cell = with_parts(cell, separator, |part| format!("'{part}").into());
    if needs_guard(&cell) { format!("'{cell}") } else { cell }
}

pub fn unguarded(cell: &str, separator: u8) -> Cow<'_, str> {
    if !cell.contains('\'') {
        return cell.into();
    }
    let cell = cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell);
    with_parts(cell, separator, |part| part.strip_prefix('\'').unwrap_or(part).into()).into()
}
