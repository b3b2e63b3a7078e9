//! The one implementation of each command: a method of `Reader` if it only reads, and of `Writer`
//! if not. A method's body runs inside `look` or `change`, on a `View` or a `Txn`.

mod bitmap;
mod blocking;
mod combine;
mod generic;
mod geo;
mod hash;
mod hyperloglog;
pub(crate) mod integrity;
mod iter;
mod list;
mod pick;
pub(crate) mod piece;
pub(crate) mod portable;
mod set;
mod sorted_set;
mod stream;
mod string;
mod table;
mod typed;

pub use iter::Iter;
pub(crate) use stream::{IN_XREADGROUP, MOST_TOKENS, TOKEN_SECONDS};
pub(crate) use string::{Number, bounds};
