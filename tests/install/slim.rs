//! A compiler that only lowers, which scripts/check-install builds as a crate of its own.

use actlow::{Target, Verdict};

fn main() -> Result<(), actlow::Error> {
    let gelu = actlow::text::parse("input x: f32[n]\noutput y = gelu(x, approximate=\"tanh\")")?;
    let lowered = actlow::lower(&gelu, &Target::metal())?;
    assert_eq!(lowered.report.verdict, Verdict::Proved);
    assert!(lowered.sources[0].contains("kernel void"));
    println!("ok: the library with no features");
    Ok(())
}
