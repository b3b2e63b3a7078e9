//! A column of numbers. `1,234` alone has two meanings, so the column is read both ways, and all of
//! its cells decide between them.

use anyhow::{Result, bail};

/// Marks that can only group digits.
const GROUPING: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl Decimal {
    fn parse(self, cell: &str) -> Option<f64> {
        let (mark, grouping) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let unsigned = cell.strip_prefix(['-', '\u{2212}', '+']).unwrap_or(cell);
        let sign = if cell.starts_with(['-', '\u{2212}']) { -1.0 } else { 1.0 };
        if ["inf", "infinity"].iter().any(|word| unsigned.eq_ignore_ascii_case(word)) {
            return Some(sign * f64::INFINITY);
        }
        let (whole, fraction) = unsigned.split_once(mark).unwrap_or((unsigned, ""));
        let groups: Vec<_> = whole.split(|c| c == grouping || GROUPING.contains(&c)).collect();
        if let [first, middle @ .., last] = &groups[..] {
            // India groups by two above the thousands.
            let is_regular = |len| middle.iter().all(|group| group.len() == len);
            let starts_well = (1..=3).contains(&first.len()) && !first.starts_with('0');
            (starts_well && (is_regular(3) || is_regular(2)) && last.len() == 3).then_some(())?;
        }
        let point = if fraction.is_empty() { "" } else { "." };
        let digits = [&groups.concat(), point, fraction].concat();
        let is_numeral = digits.starts_with(|c: char| c.is_ascii_digit() || c == '.');
        digits.parse().ok().filter(|n: &f64| is_numeral && n.is_finite()).map(|n| sign * n)
    }
}

/// The column under each decimal mark that its cells have allowed so far.
pub struct Scores {
    readings: Vec<(Decimal, Vec<f64>)>,
    /// The first cell that the readings differ on.
    ambiguous: Option<(u64, String)>,
    /// Why only one reading is left.
    decided_by: String,
}

impl Scores {
    pub fn new(stated: Option<Decimal>) -> Self {
        let marks = stated.map_or(vec![Decimal::Point, Decimal::Comma], |mark| vec![mark]);
        let readings = marks.into_iter().map(|mark| (mark, Vec::new())).collect();
        Self { readings, ambiguous: None, decided_by: "--decimal".into() }
    }

    pub fn add(&mut self, line: u64, cell: &str) -> Result<()> {
        let before = self.readings.len();
        self.readings
            .retain_mut(|(mark, scores)| mark.parse(cell).map(|n| scores.push(n)).is_some());
        match &self.readings[..] {
            [] if Decimal::Point.parse(cell).or(Decimal::Comma.parse(cell)).is_some() => {
                bail!(
                    "line {line}: the score {cell:?} has another decimal mark than {}",
                    self.decided_by
                )
            }
            [] => bail!("line {line}: the score \"{cell:.100}\" is not a number"),
            [_] if before == 2 => self.decided_by = format!("{cell:?} on line {line}"),
            [(_, one), (_, other)] if one.last() != other.last() => {
                self.ambiguous.get_or_insert_with(|| (line, cell.into()));
            }
            _ => {}
        }
        Ok(())
    }

    pub fn finish(mut self, separator: u8) -> Result<Vec<f64>> {
        match self.ambiguous {
            // Where the comma is the decimal mark, spreadsheets do not separate cells with it.
            Some((line, cell)) if self.readings.len() == 2 && separator != b',' => bail!(
                "line {line}: the score {cell:?} could have decimals or thousands; give --decimal \
                 point or --decimal comma"
            ),
            _ => Ok(self.readings.swap_remove(0).1),
        }
    }
}
