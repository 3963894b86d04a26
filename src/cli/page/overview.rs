//! The verdicts at a glance.

use super::{Chapter, Standing, badge, chapter_id};
use crate::{Target, Verdict};
use maud::{Markup, html};

/// `As written, it is refuted on metal and proved on ptx. Lowered, it is proved on every target.`
pub fn sentence(standings: &[Standing], targets: &[Target]) -> Markup {
    let clauses = |verdict_of: fn(&Standing) -> Option<Verdict>| {
        let clause = |verdict| {
            let all = targets.iter().zip(standings);
            let own = all.filter(|(_, standing)| verdict_of(standing) == Some(verdict));
            let names = match &Vec::from_iter(own.map(|(target, _)| &*target.name))[..] {
                [] => return None,
                [only] => (*only).into(),
                all if all.len() == targets.len() => "every target".into(),
                [rest @ .., last] => format!("{} and {last}", rest.join(", ")),
            };
            Some(html! { strong class=(verdict) { (verdict) } " on " (names) })
        };
        let verdicts = [Verdict::Refuted, Verdict::Unproved, Verdict::Proved];
        Vec::from_iter(verdicts.into_iter().filter_map(clause))
    };
    let forms = [
        ("As written", clauses(|it| Some(it.as_written))),
        ("Lowered", clauses(|it| it.lowered)),
    ];
    html! {
        p.lede {
            @if standings.is_empty() { "It could not be checked." }
            @for (form, clauses) in forms {
                @if let Some((first, rest)) = clauses.split_first() {
                    span { (form) ", it is " (first) @for clause in rest { "; " (clause) } ". " }
                }
            }
        }
    }
}

pub fn of_one(standings: &[Standing], targets: &[Target]) -> Markup {
    html! {
        div.frame { table {
            tr { th { "Target" } th { "As written" } th { "Lowered" } th.wide { "Assumes" } }
            @for (target, standing) in targets.iter().zip(standings) {
                tr {
                    th scope="row" { (target.name) }
                    td { (as_written(standing)) }
                    td { @if let Some(verdict) = standing.lowered { (badge(verdict)) } }
                    td.wide.aside { (target.summary) }
                }
            }
        } }
    }
}

pub fn of_all(chapters: &[Chapter], targets: &[Target]) -> Markup {
    html! {
        p.lede { "Each file’s verdict as written, and then as lowered where that differs." }
        nav.frame { table {
            tr { th { "File" } @for target in targets { th title=(target.summary) { (target.name) } } }
            @for (position, Chapter { name, standings, .. }) in chapters.iter().enumerate() {
                tr {
                    th scope="row" { a href={ "#" (chapter_id(position)) } { (name) } }
                    @if standings.is_empty() { td.aside colspan=(targets.len()) { "not checked" } }
                    @for standing in standings {
                        td {
                            (as_written(standing))
                            @if let Some(verdict) = standing.lowered.filter(|&it| it != standing.as_written) {
                                span.aside { " → " } (badge(verdict))
                            }
                        }
                    }
                }
            }
        } }
    }
}

fn as_written(standing: &Standing) -> Markup {
    html! { (badge(standing.as_written)) @if standing.is_accepted { " " span.badge.accepted { "accepted" } } }
}

pub fn legend() -> Markup {
    html! {
        dl {
            dt { (badge(Verdict::Proved)) }
            dd { "No admitted input overflows or leaves a function’s domain, whatever the target permits." }
            dt { (badge(Verdict::Refuted)) }
            dd { "A concrete input faults, and the simulator has confirmed it." }
            dt { (badge(Verdict::Unproved)) }
            dd { "There is neither a proof nor such an input." }
        }
        p { "Written by actlow " (env!("CARGO_PKG_VERSION")) ". Accuracy is measured on its simulator, and not proved." }
    }
}
