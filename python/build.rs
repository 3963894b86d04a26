//! Lets a plain `cargo build` leave Python's symbols for the interpreter to supply, as maturin does.

fn main() {
    pyo3_build_config::add_extension_module_link_args();
}
