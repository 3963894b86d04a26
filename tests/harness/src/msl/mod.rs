//! MSL, compiled by clang as C++ against a stand-in `metal_stdlib`.
//!
//! This checks types, arithmetic, indexing and alignment. Only `xcrun metal` shows that Apple's
//! compiler takes the text.

#[cfg(test)]
mod tests;

use crate::emulator::Emulated;
use crate::{Error, tool};
use actlow_runtime::Launch;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;
use tempfile::TempDir;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/msl");

/// Metal's default, which the kernel's own pragmas turn off.
const FAST_MATH: &[&str] = &["-ffast-math", "-ffp-contract=fast"];

const SAFE_PRAGMAS: &str = "#pragma METAL fp math_mode(safe)\n#pragma METAL fp contract(off)\n";

static HOST_OBJECT: LazyLock<Result<Vec<u8>, String>> =
    LazyLock::new(|| compile_host().map_err(|error| error.to_string()));

static HAS_APPLE_COMPILER: LazyLock<bool> =
    LazyLock::new(|| tool::run(Command::new("xcrun").args(["metal", "--version"])).is_ok());

/// Checks that `text` keeps to Metal's dialect of C++14.
pub fn validate(text: &str) -> Result<(), Error> {
    let folder = TempDir::new()?;
    fs::write(folder.path().join("kernel.metal"), text)?;
    tool::run(
        clang(&folder)?
            .args(["-std=c++14", "-DCHECK", "-fsyntax-only", "-Werror"])
            .args([
                "-Wdouble-promotion",
                "-Wfloat-conversion",
                "-Wuninitialized",
            ])
            // Only a C cast lets clang change an address space.
            .args(["-Wold-style-cast", "-x", "c++", "kernel.metal"]),
    )?;
    if *HAS_APPLE_COMPILER {
        tool::run(
            Command::new("xcrun")
                .args(["metal", "-c", "kernel.metal"])
                .current_dir(&folder),
        )?;
    }
    Ok(())
}

/// A kernel, built into a program that runs it.
pub struct Kernel {
    folder: TempDir,
}

impl Emulated for Kernel {
    /// Compiles `text`, with fast math unless it asks otherwise. Undefined behaviour will trap.
    fn compile(text: &str) -> Result<Self, Error> {
        let folder = TempDir::new()?;
        let call = call(text).ok_or("the text has no kernel")?;
        let source = format!("#include \"host.h\"\n{text}\nvoid host::run_thread() {{ {call}; }}");
        fs::write(folder.path().join("kernel.cpp"), source)?;
        fs::write(
            folder.path().join("host.o"),
            HOST_OBJECT.as_deref().map_err(String::clone)?,
        )?;
        let math = match text.contains(SAFE_PRAGMAS) {
            true => &["-ffp-contract=off"],
            false => FAST_MATH,
        };
        tool::run(
            clang(&folder)?
                .args(["-std=c++17", "-O1", "-fno-exceptions"])
                .args(math)
                // An x86 processor fuses only if clang is told that it can.
                .args(cfg!(target_arch = "x86_64").then_some("-march=native"))
                .args(["-fsanitize=undefined", "-fsanitize-trap=undefined"])
                .args(["kernel.cpp", "host.o", "-o", "kernel"]),
        )?;
        Ok(Self { folder })
    }

    fn launch(&self, launch: &Launch, threads: u32, memory: &mut [&mut [u8]]) -> Result<(), Error> {
        let files = TempDir::new()?;
        let file = |buffer: usize| files.path().join(buffer.to_string());
        for &buffer in &launch.buffers {
            fs::write(file(buffer), &memory[buffer])?;
        }
        let params = launch.params.iter().flat_map(|param| param.to_le_bytes());
        fs::write(files.path().join("params"), params.collect::<Vec<_>>())?;

        let [x, y] = launch.groups;
        tool::run(
            Command::new(self.folder.path().join("kernel"))
                .args([x, y, threads].map(|count| count.to_string()))
                .args(launch.buffers.iter().map(|&buffer| file(buffer)))
                .arg(files.path().join("params")),
        )?;
        for &buffer in &launch.buffers {
            memory[buffer].copy_from_slice(&fs::read(file(buffer))?);
        }
        Ok(())
    }
}

/// A call of the kernel, whose arguments are the functions of `host.h` that its attributes name.
fn call(text: &str) -> Option<String> {
    let (name, rest) = text.split_once("kernel void ")?.1.split_once('(')?;
    let attributes = rest.split("[[").skip(1);
    let arguments = attributes.map(|rest| match rest.split_once("]]")?.0 {
        call if call.ends_with(')') => Some(format!("host::{call}")),
        name => Some(format!("host::{name}()")),
    });
    let arguments: Vec<_> = arguments.collect::<Option<_>>()?;
    Some(format!("::{name}({})", arguments.join(", ")))
}

fn compile_host() -> Result<Vec<u8>, Error> {
    let folder = TempDir::new()?;
    tool::run(
        clang(&folder)?
            .args([
                "-std=c++17",
                "-O1",
                "-ffp-contract=off",
                "-fno-exceptions",
                "-c",
            ])
            .arg(format!("{SOURCES}/host.cpp")),
    )?;
    Ok(fs::read(folder.path().join("host.o"))?)
}

fn clang(folder: &TempDir) -> Result<Command, Error> {
    let mut clang = tool::installed("clang++")?;
    clang.current_dir(folder).args([
        "-I",
        SOURCES,
        "-Wno-unknown-attributes",
        "-Wno-unknown-pragmas",
    ]);
    Ok(clang)
}
