//! Sorted sets, which are indexed in memory and stored as chunks of rows.
//!
//! | module | job |
//! |---|---|
//! | `policy` | Which sets should be resident |
//! | `stored` | Reading a set from the store and its pending edits |
//! | `loader` | Loading sets outside the state lock, and keeping them until they are resident |
//! | `residency` | The resident sets: tracking changes, evicting |

mod loader;
mod policy;
mod residency;
mod stored;

pub(crate) use loader::{LoadCounts, SetLoad, WantedSet};
pub(crate) use residency::{ResidentSets, SetRef};
pub(crate) use stored::{PendingEdits, SalvagedSet, read_set};
