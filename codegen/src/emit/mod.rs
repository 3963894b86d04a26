//! Builds kernel IR: the meaning of each op and type in words and floats. It knows nothing of
//! regions or of which thread does what.

mod code;
mod element;
mod finish;
mod float;
mod indexed;
mod integer;
mod memory;
mod monoid;
mod random;
mod word;

pub(crate) use code::{Code, TRUE, ZERO, intern};
pub(crate) use element::{Element, words};
pub(crate) use finish::Body;
pub(crate) use indexed::Checked;
pub(crate) use memory::{Fetched, Port};
pub(crate) use monoid::{Monoid, RADIX, accumulate, accumulate_onto, combine_each};
pub(crate) use random::Stream;
