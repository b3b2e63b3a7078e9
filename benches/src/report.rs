//! The tables with a column for each peer, as Markdown.

use crate::config::Config;
use crate::contenders::Contender;
use crate::jobs::Target;
use crate::measure::{DiskFloor, RowCosts};

/// One measured row.
pub struct Row {
    pub title: String,
    pub unit: Unit,
    pub targets: &'static [Target],
    /// Whether `--chart` draws the row.
    pub is_charted: bool,
    pub costs: RowCosts,
}

/// How a row's costs are shown.
#[derive(Clone, Copy)]
pub enum Unit {
    Seconds,
    BytesPerMember,
    /// For costs in bytes.
    Megabytes,
}

/// Prints the table. `releases` names the contenders, in the order of [`Config::contenders`].
pub fn print(config: &Config, releases: &[String], rows: &[Row], floor: &DiskFloor) {
    println!("| job | {} | target | result |", releases.join(" | "));
    println!("|{}", "---|".repeat(releases.len() + 3));
    let contenders = config.contenders();
    for row in rows {
        let row = RowPrinter { row, contenders: &contenders, members: f64::from(config.members) };
        println!("| {} |", row.cells().join(" | "));
    }
    println!(
        "\nRounds: {}. Each figure is the median round's. A ratio is the other's cost \
         over ours in the same round, so above 1x rungdb is ahead. Brackets hold the lowest and \
         highest round.",
        config.rounds,
    );
    println!(
        "\nThe floor on this disk: {} for a {}-byte `pwrite`, {} with `fdatasync`.",
        time(floor.write),
        DiskFloor::RECORD_BYTES,
        time(floor.synced_write),
    );
}

struct RowPrinter<'a> {
    row: &'a Row,
    contenders: &'a [Contender],
    members: f64,
}

impl RowPrinter<'_> {
    fn cells(&self) -> Vec<String> {
        let ours = Spread::of(self.ours().to_vec());
        let mut our_cell = format!(
            "{} ({} to {})",
            self.cost(ours.median),
            self.cost(ours.low),
            self.cost(ours.high)
        );
        if !self.row.costs.own_baseline.is_empty() {
            our_cell += &format!("; against {}", self.comparison(&self.row.costs.own_baseline));
        }
        let mut cells = vec![self.row.title.clone(), our_cell];
        cells.extend(self.row.costs.contenders[1..].iter().map(|peer| self.comparison(peer)));
        let targets: Vec<_> = self.row.targets.iter().map(|target| self.describe(target)).collect();
        cells.extend([targets.join(", "), self.verdict()]);
        cells
    }

    fn ours(&self) -> &[f64] {
        &self.row.costs.contenders[0]
    }

    fn ratio(&self, theirs: &[f64]) -> Spread {
        Spread::ratio(theirs, self.ours())
    }

    fn comparison(&self, theirs: &[f64]) -> String {
        let cost = self.cost(Spread::of(theirs.to_vec()).median);
        let Spread { low, median, high } = self.ratio(theirs);
        format!("{cost}: **{}x** ({} to {})", number(median), number(low), number(high))
    }

    fn cost(&self, cost: f64) -> String {
        match self.row.unit {
            Unit::Seconds => time(cost),
            Unit::BytesPerMember => format!("{} B", number(cost)),
            Unit::Megabytes => format!("{} MB", number(cost / 1e6)),
        }
    }

    /// Converts a limit in bytes per member to the unit of this row's costs.
    fn limit(&self, bytes_per_member: f64) -> f64 {
        match self.row.unit {
            Unit::Megabytes => bytes_per_member * self.members,
            _ => bytes_per_member,
        }
    }

    fn describe(&self, target: &Target) -> String {
        match *target {
            Target::Peer(ratio, peer) => format!("{ratio}x {}", peer.title()),
            Target::OwnRate(ratio, title, _) => format!("{ratio}x {title}"),
            Target::BytesPerMember(bytes) => format!("at most {}", self.cost(self.limit(bytes))),
        }
    }

    /// Whether rungdb meets `target`, or `None` if the target's peer did not run.
    fn meets(&self, target: &Target) -> Option<bool> {
        Some(match *target {
            Target::Peer(ratio, peer) => {
                let column = self.contenders.iter().position(|&each| each == peer)?;
                self.ratio(&self.row.costs.contenders[column]).median >= ratio
            }
            Target::OwnRate(ratio, ..) => self.ratio(&self.row.costs.own_baseline).median >= ratio,
            Target::BytesPerMember(bytes) => {
                Spread::of(self.ours().to_vec()).median <= self.limit(bytes)
            }
        })
    }

    fn verdict(&self) -> String {
        let targets_with = |outcome| {
            let targets = self.row.targets.iter().filter(|target| self.meets(target) == outcome);
            targets.map(|target| self.describe(target)).collect::<Vec<_>>().join(", ")
        };
        let missed = targets_with(Some(false));
        let untested = targets_with(None);
        if !missed.is_empty() {
            format!("**short**: {missed}")
        } else if !untested.is_empty() {
            format!("not measured: {untested}")
        } else if self.row.targets.is_empty() {
            String::new()
        } else {
            "met".to_owned()
        }
    }
}

/// The lowest, median and highest of a figure's rounds.
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    /// The spread of `over / under`, taken round by round.
    pub fn ratio(over: &[f64], under: &[f64]) -> Self {
        Self::of(over.iter().zip(under).map(|(over, under)| over / under).collect())
    }

    /// The spread of `values`, of which there must be at least one.
    pub fn of(mut values: Vec<f64>) -> Self {
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
        Self { low: values[0], median, high: values[last] }
    }
}

/// Formats seconds in the unit that suits them, from ns to s.
pub fn time(seconds: f64) -> String {
    let (scale, unit) = match seconds {
        ..1e-6 => (1e9, "ns"),
        ..1e-3 => (1e6, "µs"),
        ..1.0 => (1e3, "ms"),
        _ => (1.0, "s"),
    };
    format!("{} {unit}", number(seconds * scale))
}

/// Formats a count with commas between its thousands.
pub fn grouped(count: u32) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

/// Formats a number with three digits, or more if the whole part needs them.
pub fn number(value: f64) -> String {
    let decimals = match value {
        0.0 => 0,
        ..0.01 => 5,
        ..10.0 => 2,
        ..100.0 => 1,
        _ => 0,
    };
    format!("{value:.decimals$}")
}
