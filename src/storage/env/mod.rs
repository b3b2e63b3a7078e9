//! What the engine takes from the operating system: the disk with its locks and events, the process's
//! identity, and threads that may panic. The simulation replaces the disk.

pub(super) mod disk;
pub(super) mod file_events;
pub(super) mod fork;
pub(super) mod panics;
pub(super) mod turn_queue;
