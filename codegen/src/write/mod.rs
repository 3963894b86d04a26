//! Prints kernels and functions as MSL, WGSL and PTX.
//!
//! A writer makes no numerical choice. Each function is spelled as the instruction that the
//! target's model describes, so what was proved of the program holds of the text.

mod msl;
mod ptx;
mod structured;
#[cfg(test)]
mod tests;
mod wgsl;

use crate::function::Routine;
use crate::kernel::{Expr, Kernel, Statement};
use crate::manifest::Requirements;
use actlow_ir::target::Language;
use actlow_ir::{Error, Target};

/// The whole text of a file that holds `kernel`, bound as [`Entry`](crate::manifest::Entry) says.
pub(crate) fn source(kernel: &Kernel, target: &Target) -> Result<String, Error> {
    let text = match target.language {
        Language::Msl { precise } => msl::source(kernel, target, precise)?,
        Language::Wgsl => wgsl::source(kernel)?,
        Language::Ptx { arch } => ptx::source(kernel, ptx::Isa::for_arch(arch)?)?,
        _ => return Err(no_writer(target)),
    };
    Ok(comment(&heading(target, &kernel.summary)) + &text)
}

/// The definition of `routine`, after those of its helpers.
pub(crate) fn function(routine: &Routine, target: &Target) -> Result<String, Error> {
    match target.language {
        Language::Msl { precise } => msl::function(routine, target, precise),
        Language::Wgsl => wgsl::function(routine),
        Language::Ptx { arch } => ptx::function(routine, ptx::Isa::for_arch(arch)?),
        _ => Err(no_writer(target)),
    }
}

/// The first line of every file.
pub(crate) fn heading(target: &Target, summary: &str) -> String {
    format!("Written by actlow for {}: {summary}", target.name)
}

/// One line of comment, whatever `text` holds. PTX is ASCII, WGSL has line breaks beyond it, and in
/// MSL a backslash, or the trigraph for one, would take the next line in too.
pub(crate) fn comment(text: &str) -> String {
    let is_risky = |c| !matches!(c, ' '..='~') || matches!(c, '\\' | '?');
    format!("// {}", text.replace(is_risky, "_"))
        .trim_end()
        .to_owned()
        + "\n"
}

/// What the texts of `kernels` ask of the compiler and the device.
pub(crate) fn requirements(kernels: &[Kernel], target: &Target) -> Result<Requirements, Error> {
    let mut requires = Requirements::default();
    let (language, version) = match target.language {
        Language::Msl { precise } => ("metal", msl::version(precise)),
        Language::Wgsl => ("wgsl", "1.0"),
        Language::Ptx { arch } => {
            let isa = ptx::Isa::for_arch(arch)?;
            let gpu = format!("sm_{}", isa.arch);
            requires.options.insert("gpu-name".into(), gpu);
            ("ptx", isa.version)
        }
        _ => return Err(no_writer(target)),
    };
    requires.language = language.into();
    requires.version = version.into();
    requires.lanes = kernels.iter().filter_map(lanes).max();
    if target.language == Language::Wgsl && requires.lanes.is_some() {
        requires.features.push("subgroups".into());
    }
    Ok(requires)
}

/// The neighbouring threads that a kernel's shuffles span, if it has any.
fn lanes(kernel: &Kernel) -> Option<u32> {
    let mut lanes = None;
    walk(&kernel.body, &mut |statement| {
        if let Statement::Let(_, Expr::Shuffle(_, mask)) = statement {
            lanes = lanes.max(Some((mask + 1).next_power_of_two()));
        }
    });
    lanes
}

fn no_writer(target: &Target) -> Error {
    Error::new(format!("there is no writer for {}", target.name))
}

/// For a kernel that was scheduled for another target.
fn cannot_spell(language: &str, what: impl std::fmt::Debug) -> Error {
    Error::new(format!("{language} cannot express {what:?}"))
}

/// Visits each statement, and then those of its block.
fn walk(block: &[Statement], visit: &mut impl FnMut(&Statement)) {
    for statement in block {
        visit(statement);
        if let Statement::If(_, body) | Statement::For { body, .. } = statement {
            walk(body, visit);
        }
    }
}

/// A word in decimal if it looks like a count, and in hexadecimal if it looks like bits.
fn word_literal(word: u32) -> String {
    if word >= 1 << 24 || matches!(word, 0x7fff | 0xffff) {
        format!("{word:#x}")
    } else {
        word.to_string()
    }
}
