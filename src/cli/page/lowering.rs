//! What lowering made of a graph, with a tab for each target.

use super::findings::Cards;
use super::{badge, prose, ranges, source};
use crate::cli::console::{Console, counted};
use crate::cli::emit::Emitted;
use crate::cli::verdicts::Verdicts;
use crate::sweep::{Accuracy, Coverage, Panel, Sweep};
use crate::{
    DType, Device, Error, Form, Graph, Rewrite, RunError, Sizes, Target, ValueRange, text,
};
use maud::{Markup, PreEscaped, html};
use std::collections::HashSet;
use std::path::PathBuf;

/// Enough for the shape of a curve. A reduction gets a quarter, since the reference is slow on it.
const SAMPLES: u64 = 1 << 14;

/// The most elements that one batch of samples may have in all its values.
const MOST_WORK: usize = 1 << 21;

/// HTML implies it, and without it the page holds no address at all.
const NAMESPACE: &str = r#" xmlns="http://www.w3.org/2000/svg""#;

pub fn tabs(
    id: &str,
    graph: &Graph,
    targets: &[Target],
    lowered: &[Emitted],
    console: &Console,
) -> Markup {
    let errors = Errors::measure(graph, targets);
    html! {
        div.tabs {
            @for (position, (target, emitted)) in targets.iter().zip(lowered).enumerate() {
                @let tab = format!("{id}-target{position}");
                input type="radio" name=(id) id=(tab) checked[position == 0];
                label for=(tab) { (target.name) " " (badge(emitted.report.verdict)) }
                section {
                    @let verdicts = Verdicts::of_graph([(target, &emitted.report)], Form::Lowered, console);
                    (Cards::of(&verdicts).render(None, console))
                    h4 { "Stable form" }
                    (stable_form(&emitted.stable))
                    h4 { "Rewrites" }
                    (rewrites(emitted, console))
                    h4 { "Error" }
                    @match &errors {
                        Ok(errors) => (errors.plot(position, target)),
                        Err(error) => p.aside { "It was not measured: " (prose(&error.to_string())) "." },
                    }
                    h4 { "Code: " (emitted.summary) }
                    div.frame { @for file in &emitted.files { (listing(file)) } }
                }
            }
        }
    }
}

fn stable_form(stable: &Graph) -> Markup {
    let mut values = ValueRange::all(stable);
    // Kernels store 16-bit floats, and compute in f32.
    for value in values.iter_mut().filter(|value| value.dtype.is_float()) {
        let is_stored = ["input ", "output "]
            .iter()
            .any(|it| value.statement.starts_with(it));
        value.dtype = if is_stored { value.dtype } else { DType::F32 };
    }
    html! {
        (source::marked("", &text::print(stable), &[]))
        details { summary { "Its ranges" } (ranges::chart(&values)) }
    }
}

fn rewrites(emitted: &Emitted, console: &Console) -> Markup {
    let mut seen = HashSet::new();
    let is_new = |rewrite: &&Rewrite| seen.insert((rewrite.rule, rewrite.origin.span));
    let rewrites: Vec<_> = emitted.rewrites.iter().filter(is_new).collect();
    html! {
        @if rewrites.is_empty() {
            p.aside { "No rule was needed." }
        } @else {
            ol.rewrites.frame {
                @for rewrite in rewrites {
                    li {
                        b { (rewrite.rule) }
                        span { (prose(rewrite.summary)) }
                        span { (source::place(rewrite.origin, console)) }
                    }
                }
            }
        }
        @if emitted.exhausted { p.aside { "A budget ended the search, so a better form may exist." } }
    }
}

fn listing((path, text): &(PathBuf, String)) -> Markup {
    let heading = text.lines().next().and_then(|line| line.split_once(": "));
    html! {
        details.file {
            summary {
                code { (path.display()) }
                span.aside { (heading.unwrap_or_default().1) }
                span.position { (counted(text.lines().count(), "line", "lines")) }
            }
            pre { (text) }
        }
    }
}

/// Each target's error as written, and then as lowered.
struct Errors {
    sweep: Sweep,
    measured: Vec<Accuracy>,
}

impl Errors {
    fn measure(graph: &Graph, targets: &[Target]) -> Result<Self, RunError> {
        let coverage = Coverage::Sampled {
            elements: graph.flattened().map_or(SAMPLES / 4, |_| SAMPLES),
            seed: 0,
        };
        let sweep = Sweep::new(graph, coverage)?;
        if least_work(sweep.graph()) > MOST_WORK {
            let cause =
                "the graph is too large for that to be quick; `actlow sweep --plot` draws it";
            return Err(Error::new(cause).into());
        }
        let forms = |target| [Form::AsWritten, Form::Lowered].map(|form| (target, form));
        let load = |(target, form)| sweep.load(&Device::sim(None), target, form);
        let executables: Result<Vec<_>, _> = targets.iter().flat_map(forms).map(load).collect();
        let measured = sweep.run(&executables?, || {})?;
        Ok(Self { sweep, measured })
    }

    fn plot(&self, position: usize, target: &Target) -> Markup {
        let panel = Panel {
            title: &target.name,
            as_written: &self.measured[2 * position],
            lowered: &self.measured[2 * position + 1],
        };
        let (lowered, svg) = (panel.lowered, self.sweep.plot("Simulated", &[panel]));
        html! {
            div.plot.frame { (PreEscaped(svg.replacen(NAMESPACE, "", 1))) }
            p.aside {
                "Of " (lowered.compared) " lowered results, "
                @if lowered.nonfinite > 0 { (lowered.nonfinite) " are NaN or infinite, and " }
                "the worst has " (format!("{:.2}", lowered.bar_ratio())) " times the error that the accuracy bar allows: "
                "8 ULP, and more where the formula is ill-conditioned or sums many terms."
            }
        }
    }
}

/// The elements of all the values in a batch, at the least.
fn least_work(graph: &Graph) -> usize {
    let promises = graph.dims().iter();
    let sizes: Sizes = promises
        .map(|(name, sizes)| (name.clone(), *sizes.start()))
        .collect();
    let counts = graph.live().map(|(_, node)| {
        let shape = node.ty.resolve(&sizes).unwrap_or_default();
        let count = shape.into_iter().fold(1, usize::saturating_mul);
        count.max(SAMPLES as usize / 8)
    });
    counts.fold(0, usize::saturating_add)
}
