//! The comment above a function, which does the job of a manifest.

use super::{Passed, Routine};
use crate::manifest::{Admitted, Requirements};
use crate::write;
use actlow_ir::target::Language;
use actlow_ir::{DType, Input, Program};

const SAFE_MATH_NOTE: &str = "\
- Safe math covers Metal's own inline functions, which the pragmas in here cannot reach. Put
  the same two above that #include, or compile with -fmetal-math-mode=safe -ffp-contract=off.";

const ZERO_NOTE: &str = "\
- zero is 0, and comes from a buffer at run time. It keeps the compiler from regrouping the
  arithmetic. A literal, or a constant that is set when the pipeline is built, does not.";

pub(super) fn above(
    routine: &Routine,
    program: &Program,
    requires: &Requirements,
    verdict: &[String],
) -> String {
    let target = program.target();
    let mut lines = vec![write::heading(target, &routine.name), String::new()];
    lines.extend_from_slice(verdict);
    lines.extend([
        String::new(),
        "The verdict assumes all of this, and the function tests none of it:".into(),
        format!(
            "- The compiler and the device keep to the model {}: {}.",
            target.name, target.summary
        ),
        format!("- {}", compilation(routine, target.language, requires)),
    ]);
    if matches!(target.language, Language::Msl { precise: true }) {
        lines.extend(SAFE_MATH_NOTE.lines().map(String::from));
    }
    for (argument, input) in routine.arguments.iter().zip(program.graph().inputs()) {
        let (name, kind) = (&argument.name, kind(argument));
        lines.push(format!("- {name} ({kind}) is {}.", promise(input)));
    }
    if routine.takes_zero {
        lines.extend(ZERO_NOTE.lines().map(String::from));
    }
    lines.push(String::new());
    for result in &routine.results {
        lines.push(format!("It returns {} ({}).", result.name, kind(result)));
    }
    lines.iter().map(|line| write::comment(line)).collect()
}

fn compilation(routine: &Routine, language: Language, requires: &Requirements) -> String {
    let version = &*requires.version;
    match language {
        Language::Msl { .. } => {
            let mut all = routine.arguments.iter().chain(&routine.results);
            let has_bfloat = all.any(|passed| passed.dtype == DType::Bf16 && !passed.as_bits);
            let version = if has_bfloat {
                version.max("3.1")
            } else {
                version
            };
            format!("It is compiled as MSL {version} or later, below #include <metal_stdlib>.")
        }
        Language::Ptx { .. } => {
            let gpu = &requires.options["gpu-name"];
            format!("Its module has .version {version} and .target {gpu}, or later ones.")
        }
        _ => "It is compiled as WGSL, and needs no extension.".into(),
    }
}

fn kind(passed: &Passed) -> String {
    match passed.dtype {
        DType::Bool if passed.as_bits => "a bool, as 0 or 1".into(),
        DType::Bool => "a bool".into(),
        DType::F32 if passed.as_bits => "the bits of an f32".into(),
        DType::F16 if passed.as_bits => "the bits of an f16, in the low half".into(),
        DType::Bf16 if passed.as_bits => "the bits of a bf16, in the low half".into(),
        DType::Bf16 => "a bf16".into(),
        dtype => format!("an {dtype}"),
    }
}

fn promise(input: &Input) -> String {
    let (admitted, dtype) = (Admitted::by(input), input.ty.dtype);
    let mut text = match (admitted.lo, admitted.hi) {
        (lo, hi) if lo == dtype.lowest() && hi == dtype.largest() => match dtype.is_float() {
            true => "finite".into(),
            false => "any value".into(),
        },
        (lo, hi) if dtype.is_float() => format!("in [{:?}, {:?}]", lo as f32, hi as f32),
        (lo, hi) => format!("in [{}, {}]", lo as i64, hi as i64),
    };
    text.extend(admitted.minus_infinity.then_some(" or -inf"));
    text.extend(admitted.plus_infinity.then_some(" or inf"));
    text
}
