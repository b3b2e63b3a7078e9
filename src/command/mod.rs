//! Commands as text. A handler parses its arguments, calls one typed method, and shapes the reply.

mod answer;
mod args;
mod generic;
mod line;
#[cfg(test)]
mod manual;
mod reply;
mod scan;
mod sorted_set;
mod spec;
mod string;
mod table;
mod time;

pub use line::split_command;
pub use reply::Reply;
pub use spec::Command;
