//! A lowered graph as a function to paste, with its verdict in a comment.

use crate::{Error, Function, Lowered, Report, Verdict};

impl Lowered {
    /// The proved program as a function of one element, called `<name>_fn`, to paste or splice into
    /// a kernel of your own. It takes the inputs in order, whatever their shapes, and returns the
    /// outputs. Its comment has the verdict, and all that the caller must keep to.
    ///
    /// Fails at the first op of the graph that is not elementwise.
    ///
    /// ```
    /// let graph = actlow::text::parse("input x: f32[n]\noutput y = x / (1 + exp(-x))")?;
    /// let function = actlow::lower(&graph, &actlow::Target::wgsl())?.function("silu")?;
    /// assert!(function.source.contains("fn silu_fn(x_in0: f32, zero: u32) -> f32"));
    /// # Ok::<(), actlow::Error>(())
    /// ```
    pub fn function(&self, name: &str) -> Result<Function, Error> {
        actlow_codegen::function(&self.written, &self.program, name, &verdict(&self.report))
    }
}

fn verdict(report: &Report) -> Vec<String> {
    let headline = match report.verdict {
        Verdict::Proved => "Proved: no op overflows, is invalid or leaves its domain.",
        Verdict::Unproved => "*** NOT PROVED: no input is known to fault, but one may. ***",
        Verdict::Refuted => "*** NOT PROVED: it is refuted, and faults on an admitted input. ***",
    };
    let mut lines = vec![headline.into()];
    for finding in &report.findings {
        lines.push(format!("- {}", finding.message));
        let witness = finding.witness.as_ref().map(ToString::to_string);
        let details = witness.iter().chain(&finding.settled_by);
        lines.extend(details.map(|detail| format!("  {detail}")));
    }
    if !report.safe_ranges.is_empty() {
        let ranges: Vec<_> = report.safe_ranges.iter().map(ToString::to_string).collect();
        lines.push(format!("It is proved only for {}.", ranges.join(" and ")));
    }
    lines
}
