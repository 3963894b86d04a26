//! The `actlow` command.

fn main() {}
