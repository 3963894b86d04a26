//! A model's chapter: its findings by node, and each distinct region as a graph.

use super::findings::Cards;
use super::{Page, badge, lowering, not_lowered, prose, ranges, source};
use crate::cli::console::{Console, counted, progress_bar};
use crate::cli::emit::Emitted;
use crate::cli::verdicts::{Verdicts, worst};
use crate::model::Region;
use crate::{Error, ValueRange, text};
use maud::{Markup, html};

impl Page {
    /// `lowered` has the regions for each target, which are the same ones in the same order.
    pub fn add_model(
        &mut self,
        name: String,
        written: &Verdicts,
        lowered: Result<&[Vec<Region>], &Error>,
        console: &Console,
    ) {
        let body = html! {
            @if !written.assumptions.is_empty() {
                h3 { "Assumptions" }
                ul { @for assumption in &written.assumptions { li { (prose(assumption)) } } }
            }
            @if !written.findings.is_empty() {
                h3 { "As written" }
                (Cards::of(written).render(Some(&self.next_id()), console))
            }
            @if !written.needs_f32.is_empty() {
                details {
                    summary { (counted(written.needs_f32.len(), "node", "nodes")) " may need f32" }
                    pre.frame { (written.needs_f32.join("\n")) }
                }
            }
            h3 { "Lowered" }
            @match lowered {
                Ok(lowered) if lowered[0].is_empty() => p.aside { "The model has no activation, softmax or norm." },
                Ok(lowered) => {
                    p.aside { "Each distinct activation, softmax and norm, with the ranges that the weights give its inputs." }
                    @for position in progress_bar(lowered[0].len() as u64).wrap_iter(0..lowered[0].len()) {
                        (self.region(position, &Vec::from_iter(lowered.iter().map(|all| &all[position])), console))
                    }
                }
                Err(error) => (not_lowered(error)),
            }
        };
        let verdicts =
            |regions: &Vec<Region>| worst(regions.iter().map(|it| it.lowered.report.verdict));
        self.push(
            name,
            written,
            |target| Some(verdicts(&lowered.ok()?[target])),
            body,
        );
    }

    fn region(&self, position: usize, on_each_target: &[&Region], console: &Console) -> Markup {
        let Region {
            name, graph, uses, ..
        } = on_each_target[0];
        let id = format!("{}-region{position}", self.next_id());
        let lowered = on_each_target.iter().map(|region| &region.lowered);
        let emitted: Result<Vec<_>, _> = lowered.clone().cloned().map(Emitted::kernels).collect();
        html! {
            details.region {
                summary {
                    b { (name) } " " (badge(worst(lowered.map(|it| it.report.verdict))))
                    span.aside { (counted(uses.len(), "use", "uses")) ", the first from " code { (uses[0].nodes[0]) } }
                }
                (source::marked(&id, &text::print(graph), &[]))
                (ranges::chart(&ValueRange::all(graph)))
                @match &emitted {
                    Ok(emitted) => (lowering::tabs(&id, graph, &self.targets, emitted, console)),
                    Err(error) => (not_lowered(error)),
                }
            }
        }
    }
}
