//! Each value's range, drawn against its type's limits.

use crate::cli::explain::brief;
use crate::{DType, Interval, ValueRange};
use maud::{Markup, html};

/// The most values of one chart. Past that, those that pass their limits have first claim.
const MOST_ROWS: usize = 60;

/// The base-2 logarithm of the magnitude at either end of the axis.
const REACH: f64 = 200.0;

/// Bounds are rounded outward, which alone does not take a value past its type.
const SLACK: f64 = 1.0 + 1e-6;

pub fn chart(values: &[ValueRange]) -> Markup {
    let mut rows: Vec<_> = values.iter().enumerate().collect();
    rows.retain(|(_, value)| value.dtype != DType::Bool);
    rows.sort_by_key(|(_, value)| fits(value));
    let hidden = rows.split_off(rows.len().min(MOST_ROWS)).len();
    rows.sort_by_key(|&(position, _)| position);
    let (half, single) = (DType::F16.largest(), DType::F32.largest());
    let ticks = [
        (-single, "−3.4e38"),
        (-half, "−65504"),
        (0.0, "0"),
        (half, "65504"),
        (single, "3.4e38"),
    ];
    html! {
        div.ranges.frame {
            div.axis {
                span { "Value" }
                span.track { @for (x, text) in ticks { span style=(format!("left:{:.1}%", across(x))) { (text) } } }
                span { "Bounds" }
            }
            @for (_, value) in rows { (row(value)) }
        }
        @if hidden > 0 { p.aside { "And " (hidden) " more, which " code { "actlow explain" } " lists." } }
    }
}

fn row(value: &ValueRange) -> Markup {
    let (Interval { lo, hi }, dtype) = (value.range, value.dtype);
    html! {
        div.beyond[!fits(value)] {
            code { (value.statement) }
            span.track title=(format!("{dtype} ends at ±{}", brief(dtype.largest()))) {
                span.room style=(extent(dtype.lowest(), dtype.largest())) {}
                span.bar style=(extent(lo, hi)) {}
            }
            span.bounds { "[" (brief(lo)) ", " (brief(hi)) "] " b { @if !fits(value) { "past " } (dtype) } }
        }
    }
}

fn fits(value: &ValueRange) -> bool {
    value.range.magnitude() <= -value.dtype.lowest() * SLACK
}

fn extent(lo: f64, hi: f64) -> String {
    format!("left:{:.1}%;right:{:.1}%", across(lo), 100.0 - across(hi))
}

/// A percentage of the axis. The root of the logarithm leaves room both near 1 and near 2^128.
fn across(x: f64) -> f64 {
    let share = (libm::log2(1.0 + x.abs()) / REACH).sqrt().min(1.0);
    50.0 + 50.0 * share.copysign(x)
}
