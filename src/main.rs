//! The `actlow` command.

fn main() -> std::process::ExitCode {
    actlow::cli::main(&Vec::from_iter(std::env::args_os())).into()
}
