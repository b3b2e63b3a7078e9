//! The number under which a collection's elements are stored.

use serde::{Deserialize, Serialize};

/// Names a collection. Never reused, so the elements of a dropped one cannot come back.
#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub u64);
