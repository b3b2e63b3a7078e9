//! Algorithms and in-memory data structures. Nothing here does I/O, reads a clock or takes a lock.

pub(crate) mod clock_marks;
pub(crate) mod columns;
pub(crate) mod decimal_sum;
pub(crate) mod exact_sum;
pub(crate) mod geo;
pub(crate) mod glob;
pub(crate) mod hyperloglog;
pub(crate) mod lcs;
pub(crate) mod long_double;
mod natural;
pub(crate) mod number;
mod rank_tree;
pub(crate) mod slab;
mod slot_table;
pub(crate) mod sorted_set;
