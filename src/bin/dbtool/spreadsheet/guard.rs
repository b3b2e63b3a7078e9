//! Keeping text from being taken for a formula, a number or a date: an apostrophe goes before it.

fn needs_guard(cell: &str) -> bool {
    let text = cell.trim_start_matches('\'');
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    let is_numeric = text.contains(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || " .,:/-+%$()eE".contains(c));
    // A spreadsheet shows these as they are.
    let is_plain =
        text.len() <= 11 && text.parse::<u64>().is_ok_and(|number| number.to_string() == text);
    is_formula || (is_numeric && !is_plain)
}

pub fn guarded(cell: String) -> String {
    if needs_guard(&cell) { format!("'{cell}") } else { cell }
}

pub fn unguarded(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| needs_guard(text)).unwrap_or(cell)
}
