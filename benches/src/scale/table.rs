//! Printing the rows of the scale table.

use crate::paired::PairedCosts;
use crate::report::{Spread, number};

/// Prints one row. `max_ratio` is the target for our cost over the other, if the row has one.
pub fn print_row(
    title: &str,
    against: &str,
    max_ratio: Option<f64>,
    show: fn(f64) -> String,
    costs: PairedCosts,
) {
    println!("{}", format_row(title, against, max_ratio, show, costs));
}

/// The text of the row that [`print_row`] prints.
pub fn format_row(
    title: &str,
    against: &str,
    max_ratio: Option<f64>,
    show: fn(f64) -> String,
    costs: PairedCosts,
) -> String {
    let ratio = Spread::ratio(&costs[0], &costs[1]);
    let [ours, other] = costs.map(|costs| show(Spread::of(costs).median));
    let [median, low, high] = [ratio.median, ratio.low, ratio.high].map(number);
    let result = max_ratio
        .map_or("", |max_ratio| if ratio.median <= max_ratio { "met" } else { "**short**" });
    let max_ratio = max_ratio.map(number).unwrap_or_default();
    format!(
        "| {title} | {ours} | {against}: {other} | **{median}** ({low} to {high}) | {max_ratio} | {result} |"
    )
}

/// Prints a row whose target is a few bytes.
pub fn print_bytes(title: &str, limit: f64, bytes: Vec<f64>) {
    let limits = vec![limit; bytes.len()];
    print_row(title, "the limit", Some(1.0), |it| format!("{} B", number(it)), [bytes, limits]);
}

/// Prints a row whose target is a number of bytes, which it shows in MiB.
pub fn print_memory(title: &str, limit: usize, bytes: Vec<f64>) {
    let limits = vec![limit as f64; bytes.len()];
    print_row(title, "the limit", Some(1.0), mebibytes, [bytes, limits]);
}

pub fn mebibytes(bytes: f64) -> String {
    format!("{} MiB", number(bytes / 1048576.0))
}
