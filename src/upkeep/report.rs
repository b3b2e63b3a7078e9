//! What upkeep tells its caller.

use std::fmt;

use crate::types::Bytes;

/// What a [check](super::Upkeep::check) or a [recovery](super::Upkeep::recover) found.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Report {
    /// How many keys are intact. Those that have expired count until they are removed.
    pub keys: u64,
    /// None, if the file is sound.
    pub problems: Vec<Problem>,
}

/// Something that is wrong with a file. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The key that is damaged or lost, if the problem concerns one whose name is known.
    pub key: Option<Bytes>,
    /// For people: the wording may change.
    pub description: String,
}

impl Report {
    pub(super) fn add(&mut self, key: Option<&[u8]>, description: impl ToString) {
        let description = description.to_string().replace("the file is damaged: ", "");
        self.problems.push(Problem { key: key.map(Bytes::from), description });
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.iter().try_for_each(|key| write!(f, "key {key:?}: "))?;
        f.write_str(&self.description)
    }
}

/// How far a long job has got.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What it is doing, for people: "reading pages", say. A job has several steps.
    pub step: &'static str,
    /// How much of the step is done.
    pub done: u64,
    /// How much there is at most, if that is known.
    pub total: Option<u64>,
}
