//! The one implementation of each command: a method of `Reader` if it only reads, and of `Writer`
//! if not. A method's body runs inside `look` or `change`, on a `View` or a `Txn`.

mod generic;
pub(crate) mod integrity;
mod pick;
mod sorted_set;
mod string;

pub(crate) use string::Number;
