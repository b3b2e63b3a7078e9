//! Boards that are small, large, many, or full of ties.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};

use super::child::{self, Task};
use super::setup::{BOARDS, MEMBERS_EACH, load_board, periodic_options};
use super::table::{print_memory, print_row};
use crate::config::Config;
use crate::jobs;
use crate::measure::Bench;
use crate::paired::{alternate, time_writes};
use crate::report::{number, time};
use crate::workload::{BOARD, MAX_MEMBERS, Pick, Picks};

/// The library's default memory budget.
const BUDGET: usize = 256 << 20;

/// How the costs grow from 1,000 to 10,000,000 members, beside kevy.
pub fn sizes(config: &Config, folder: &Path) -> Result<()> {
    const JOBS: [&str; 4] = ["zincrby", "zrevrank", "memory-reopened", "open"];
    // Indexed by size, job, contender and round.
    let mut figures = Vec::new();
    for members in [1000, jobs::STANDARD_MEMBERS, MAX_MEMBERS] {
        let config = Config {
            members,
            peers: vec!["kevy".into()],
            dir: Some(folder.into()),
            ..config.clone()
        };
        let mut bench = Bench::new(&config)?;
        let run =
            |id| Ok(bench.run(jobs::ALL.iter().find(|job| job.id == id).context(id)?)?.contenders);
        figures.push(JOBS.into_iter().map(run).collect::<Result<Vec<_>>>()?);
    }
    let ratios =
        |large: &[f64], small: &[f64]| large.iter().zip(small).map(|(a, b)| a / b).collect();
    for (job, name) in ["ZINCRBY", "ZREVRANK"].into_iter().enumerate() {
        for (size, members) in ["1,000", "1,000,000", "10,000,000"].into_iter().enumerate() {
            let costs = [0, 1].map(|variant| figures[size][job][variant].clone());
            print_row(&format!("{name}, {members} members"), "kevy", None, time, costs);
        }
        let growth =
            [0, 1].map(|variant| ratios(&figures[2][job][variant], &figures[0][job][variant]));
        let title = format!("{name}: growth from 1,000 to 10,000,000");
        print_row(&title, "kevy", Some(1.0), |ratio| format!("{}x", number(ratio)), growth);
    }
    // A quarter more is still taken as linear: sorting is n log n, and tables grow in steps.
    let memory = [2, 1].map(|size| figures[size][2][0].clone());
    print_row(
        "Memory a member, at 10,000,000",
        "at 1,000,000",
        Some(1.25),
        |it| format!("{} B", number(it)),
        memory,
    );
    let open =
        [(2, 1e7), (1, 1e6)].map(|(size, n)| figures[size][3][0].iter().map(|it| it / n).collect());
    print_row("Open, a member, at 10,000,000", "at 1,000,000", Some(1.25), time, open);
    Ok(())
}

/// The time to open, and the peak memory, of a file with many small boards.
pub fn many(config: &Config, folder: &Path) -> Result<()> {
    let path = folder.join("boards.db");
    let db = periodic_options().open(&path)?;
    for board in (0..BOARDS).map(Pick::initial) {
        let picks = (board.index..board.index + MEMBERS_EACH).map(Pick::initial);
        db.zadd_many(board.name, picks.map(|pick| (pick.name, pick.score().into())))?;
    }
    db.close()?;
    let costs = alternate(config, |variant, _| match variant {
        0 => child::measure(Task::RankAmongMany, &path),
        _ => {
            let start = Instant::now();
            std::io::copy(
                &mut std::io::BufReader::with_capacity(1 << 20, std::fs::File::open(&path)?),
                &mut std::io::sink(),
            )?;
            Ok(start.elapsed().as_secs_f64())
        }
    })?;
    print_row(
        "100,000 boards of 100: open until the first rank",
        "reading the file",
        Some(3.0),
        time,
        costs,
    );
    print_memory(
        "The same: most memory, ranking in each",
        BUDGET,
        vec![child::measure(Task::RankInEach, &path)?],
    );
    Ok(())
}

/// ZINCRBY on a board where most scores are tied, beside one with random scores.
pub fn ties(config: &Config, folder: &Path) -> Result<()> {
    let dbs = [
        periodic_options().open(folder.join("tied"))?,
        periodic_options().open(folder.join("random"))?,
    ];
    load_board(&dbs[0], config.members, |pick| pick.score() % 100 + 1)?;
    load_board(&dbs[1], config.members, Pick::score)?;
    let costs = alternate(config, |variant, seed| {
        time_writes(config, &dbs[variant], Picks::new(seed, config.members), |pick| {
            let by = if variant == 0 { 1 } else { pick.increment() };
            dbs[variant].zincrby(BOARD, pick.name, by.into()).map(drop)
        })
    })?;
    print_row("ZINCRBY by 1, on scores of 1 to 100", "random scores", Some(2.0), time, costs);
    Ok(())
}
