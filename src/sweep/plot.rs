//! Draws error against input. The classes let a page that holds the picture give it other colours.

use super::Accuracy;
use std::collections::BTreeMap;
use svg::Document;
use svg::node::element::path::Data;
use svg::node::element::{Group, Line, Path, Rectangle, Text};

/// The measurements of one target, drawn over each other.
#[derive(Clone, Copy, Debug)]
pub struct Panel<'a> {
    /// The heading.
    pub title: &'a str,
    /// The graph as written.
    pub as_written: &'a Accuracy,
    /// The graph as lowered.
    pub lowered: &'a Accuracy,
}

const WIDTH: f64 = 820.0;
const HEIGHT: f64 = 190.0;
const LEFT: f64 = 80.0;
const RIGHT: f64 = 30.0;
const HEADER: f64 = 36.0;
/// From the top of one panel's frame to the top of the next.
const PITCH: f64 = HEIGHT + 72.0;
/// The height of the row for NaN and infinity, at the top of a frame.
const BAND: f64 = 16.0;

/// The errors at the bottom and the top of the scale. Others are drawn at the nearer end.
const ULP: (f64, f64) = (0.25, 1e8);

/// Orange and blue, which most colour-blind readers can tell apart.
const COLOURS: [(&str, &str); 2] = [("written", "#d55e00"), ("lowered", "#0072b2")];

pub(super) fn draw(title: &str, against: &str, panels: &[Panel<'_>]) -> String {
    let (width, height) = (LEFT + WIDTH + RIGHT, HEADER + PITCH * panels.len() as f64);
    let heading = format!("{title}: largest error in ULP, against {against}");
    let mut document = Document::new()
        .set("viewBox", (0.0, 0.0, width, height))
        .set("width", width)
        .set("font-family", "sans-serif")
        .set("font-size", 12)
        .add(
            Rectangle::new()
                .set("width", width)
                .set("height", height)
                .set("class", "paper")
                .set("fill", "white"),
        )
        .add(label(&heading, LEFT, 24.0, "start").set("font-size", 16));
    for (index, panel) in panels.iter().enumerate() {
        let top = HEADER + 30.0 + PITCH * index as f64;
        document =
            document.add(draw_panel(panel).set("transform", format!("translate({LEFT} {top})")));
    }
    document.to_string()
}

fn draw_panel(panel: &Panel<'_>) -> Group {
    let mut group = axes().add(label(panel.title, 0.0, -8.0, "start").set("font-weight", "bold"));
    let series = [("as written", panel.as_written), ("lowered", panel.lowered)];
    for (index, ((name, accuracy), (class, colour))) in series.into_iter().zip(COLOURS).enumerate()
    {
        let legend = format!("{name}: {accuracy}");
        let (finite, nonfinite) = trace(accuracy, BAND * (1.0 + index as f64) / 3.0);
        let stroke = |data: Data, width: f64| {
            let path = Path::new()
                .set("d", data)
                .set("class", class)
                .set("fill", "none")
                .set("stroke", colour);
            path.set("stroke-width", width)
                .set("stroke-linecap", "round")
                .set("stroke-linejoin", "round")
        };
        group = group
            .add(stroke(finite, 1.3))
            .add(stroke(nonfinite, 4.0))
            .add(
                label(&legend, 130.0 + 380.0 * index as f64, -8.0, "start")
                    .set("class", class)
                    .set("fill", colour),
            );
    }
    group
}

fn axes() -> Group {
    let mut group = Group::new();
    let magnitudes = [
        (1e-6, "1e-6"),
        (0.01, "0.01"),
        (0.25, "0.25"),
        (1.0, "1"),
        (3.0, "3"),
        (10.0, "10"),
        (100.0, "100"),
        (1e6, "1e6"),
        (1e38, "1e38"),
    ];
    let signed = |(x, text): (f64, &str)| [(x, text.to_owned()), (-x, format!("−{text}"))];
    for (x, text) in magnitudes
        .into_iter()
        .flat_map(signed)
        .chain([(0.0, "0".into())])
    {
        let x = across(x).round();
        group = group
            .add(grid((x, 0.0), (x, HEIGHT)))
            .add(label(&text, x, HEIGHT + 16.0, "middle").set("font-size", 10));
    }
    for (ulp, text) in [
        (1.0, "1"),
        (8.0, "8"),
        (1e2, "100"),
        (1e4, "1e4"),
        (1e6, "1e6"),
        (ULP.1, "≥ 1e8"),
    ] {
        let y = down(ulp);
        let rule = match ulp {
            8.0 => line((0.0, y), (WIDTH, y), "#777"),
            _ => grid((0.0, y), (WIDTH, y)),
        };
        group = group.add(rule).add(label(text, -6.0, y + 4.0, "end"));
    }
    let frame = Rectangle::new().set("width", WIDTH).set("height", HEIGHT);
    group
        .add(label("NaN or inf", -6.0, BAND / 2.0 + 2.0, "end"))
        .add(frame.set("fill", "none").set("stroke", "#777"))
}

/// A line through the finite errors, and marks at the height `row` where a result was not finite.
fn trace(accuracy: &Accuracy, row: f64) -> (Data, Data) {
    let mut columns = BTreeMap::<u32, f64>::new();
    for (x, ulp) in accuracy.curve.points() {
        let worst = columns.entry(across(x).round() as u32).or_default();
        *worst = worst.max(ulp);
    }
    let (mut finite, mut nonfinite) = (Data::new(), Data::new());
    let mut previous = None;
    for (column, ulp) in columns {
        let continues = previous
            .is_some_and(|(last, was_finite)| column - last < 8 && was_finite == ulp.is_finite());
        previous = Some((column, ulp.is_finite()));
        let (data, y) = match ulp.is_finite() {
            true => (&mut finite, down(ulp)),
            false => (&mut nonfinite, row.round()),
        };
        let point = (f64::from(column), y);
        let start = std::mem::take(data);
        *data = if continues {
            start
        } else {
            start.move_to(point)
        }
        .line_to(point);
    }
    (finite, nonfinite)
}

/// Places every float, in order. Most of the room goes to the few binades where functions bend.
fn across(x: f64) -> f64 {
    let squeeze = |exponent: f64| libm::asinh((exponent - 1.0) / 3.0);
    let (least, most) = (squeeze(-126.0), squeeze(128.0));
    let share = ((squeeze(libm::log2(x.abs())) - least) / (most - least)).clamp(0.0, 1.0);
    WIDTH / 2.0 * (1.0 + share.copysign(x))
}

fn down(ulp: f64) -> f64 {
    let share = libm::log2(ulp.clamp(ULP.0, ULP.1) / ULP.0) / libm::log2(ULP.1 / ULP.0);
    (HEIGHT - 2.0 - share * (HEIGHT - BAND - 10.0)).round()
}

fn line(from: (f64, f64), to: (f64, f64), colour: &str) -> Line {
    let line = Line::new().set("x1", from.0).set("y1", from.1);
    line.set("x2", to.0).set("y2", to.1).set("stroke", colour)
}

fn grid(from: (f64, f64), to: (f64, f64)) -> Line {
    line(from, to, "#e4e4e4").set("class", "grid")
}

fn label(text: &str, x: f64, y: f64, anchor: &str) -> Text {
    Text::new(crate::printable::escaped(text, &[]))
        .set("x", x)
        .set("y", y)
        .set("text-anchor", anchor)
}
