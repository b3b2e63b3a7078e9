//! A table's ratios as an SVG: bars on a logarithmic scale, to the left of 1x where we lose.

use std::fmt::Write;

use crate::config::Config;
use crate::report::{Row, Spread, number};

const COLOURS: [&str; 4] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7"];
const BAR_HEIGHT: usize = 13;
const TOP_MARGIN: usize = 50;

/// The horizontal position of a ratio. A ratio beyond the scale is drawn at its edge, and the bar's
/// label gives the true value.
fn x(ratio: f64) -> f64 {
    540.0 + 100.0 * ratio.clamp(0.01, 100.0).log10()
}

pub fn draw(config: &Config, rows: &[Row]) -> String {
    let rows = Vec::from_iter(rows.iter().filter(|row| row.is_charted));
    let peers = &config.contenders()[1..];
    let row_height = BAR_HEIGHT * peers.len() + 10;
    let bottom = TOP_MARGIN + row_height * rows.len();
    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 840 {}' font-family='sans-serif' font-size='11'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='10' y='20' font-size='14'>The peer's cost over rungdb's: right of 1x, rungdb is ahead</text>\n",
        bottom + 10
    );
    for ratio in [0.01, 0.1, 1.0, 10.0, 100.0] {
        let x = x(ratio);
        let colour = if ratio == 1.0 { "black" } else { "#ddd" };
        _ = writeln!(svg, "<path d='M{x} {}V{bottom}' stroke='{colour}'/>", TOP_MARGIN - 5);
        _ = writeln!(
            svg,
            "<text x='{x}' y='{}' text-anchor='middle'>{ratio}x</text>",
            TOP_MARGIN - 10
        );
    }
    for (row, top) in rows.iter().zip((TOP_MARGIN..).step_by(row_height)) {
        _ = writeln!(
            svg,
            "<text x='10' y='{}' font-size='12'>{}</text>",
            top + row_height / 2,
            row.title
        );
        for (at, (peer, costs)) in peers.iter().zip(&row.costs.contenders[1..]).enumerate() {
            let ratio = Spread::ratio(costs, &row.costs.contenders[0]).median;
            let y = top + at * BAR_HEIGHT;
            let end = x(ratio);
            let colour = COLOURS[at];
            let (label_x, anchor) =
                if ratio < 1.0 { (end - 4.0, "end") } else { (end + 4.0, "start") };
            _ = writeln!(
                svg,
                "<path d='M{} {}H{end:.1}' stroke='{colour}' stroke-width='{}'/>",
                x(1.0),
                y + BAR_HEIGHT / 2,
                BAR_HEIGHT - 2
            );
            let label = format!("{}x {}", number(ratio), peer.title());
            _ = writeln!(
                svg,
                "<text x='{label_x:.1}' y='{}' text-anchor='{anchor}'>{label}</text>",
                y + BAR_HEIGHT - 3
            );
        }
    }
    svg + "</svg>\n"
}
