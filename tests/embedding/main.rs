//! actlow inside someone else's compiler, kernel or host, through the public interface alone.

mod examples;
mod function;
mod manifest;
mod pasted;
mod released;
#[cfg(feature = "unstable")]
mod rules;
