//! Random graph texts: arithmetic, functions, reductions and layout ops under random promises.

use crate::formulas::*;
use fastrand::Rng;

const CONSTANTS: &[&str] = &[
    "1", "2", "0.5", "0.1", "3", "1e-3", "1e-6", "7.5", "100", "1e4", "1e-20", "1e20", "0.125",
];

const BOUNDS: &[f64] = &[
    1.0, 1.0, 2.0, 0.5, 8.0, 8.0, 11.0, 43.0, 88.0, 250.0, 1e-3, 1e4, 6e4, 1e9, 1e19, 1e30, 3e38,
    1e-19, 1e-37,
];

fn pick<T: Copy>(rng: &mut Rng, all: &[T]) -> T {
    all[rng.usize(..all.len())]
}

fn promise(rng: &mut Rng) -> String {
    let [a, b] = [(); 2].map(|()| pick(rng, BOUNDS));
    let (least, most) = (a.min(b), a.max(b));
    match rng.u8(..18) {
        0 => String::new(),
        1 => format!(" in [-inf, {a:e}]"),
        2..5 => format!(" in [{least:e}, {most:e}]"),
        5 => format!(" in [{:e}, {:e}]", -most, -least),
        6..8 => format!(" in [0, {a:e}]"),
        8..11 => format!(" in [{:e}, {b:e}]", -a),
        11 if rng.bool() => format!(" in [{:e}, inf]", -a),
        _ => format!(" in [{:e}, {least:e}]", -least),
    }
}

/// The text of a graph. Every value in it has one shape.
pub fn random(rng: &mut Rng) -> String {
    let mut draft = Draft::new(rng);
    draft.input("x", true);
    if draft.rng.bool() {
        draft.input("z", true);
    }
    for _ in 0..draft.rng.usize(1..=4) {
        let family = match draft.rng.u8(..21) {
            0 | 1 if draft.is_square() => SQUARE,
            2..5 => ROWS,
            5..8 => IDIOMS,
            8 => SCANS,
            9 => CHOICES,
            10 => MASKS,
            11 => EDGES,
            12 => STEERED,
            _ => ELEMENTWISE,
        };
        draft.step(family);
    }
    draft.finish()
}

/// The text of a function of one unbounded input, which lowering must clamp.
pub fn curve(rng: &mut Rng) -> String {
    let mut draft = Draft::new(rng);
    draft.input("x", false);
    draft.step(CURVES);
    draft.finish()
}

/// A graph so far.
struct Draft<'r> {
    rng: &'r mut Rng,
    dtype: &'static str,
    shape: [&'static str; 2],
    lines: Vec<String>,
    names: Vec<String>,
}

impl<'r> Draft<'r> {
    fn new(rng: &'r mut Rng) -> Self {
        let dtype = pick(rng, &["f32", "f32", "f32", "f32", "f16", "bf16"]);
        let shape = match rng.u8(..4) {
            0 => ["3", "3"],
            _ => ["r", pick(rng, &["n", "n", "2", "5"])],
        };
        Self {
            rng,
            dtype,
            shape,
            lines: Vec::new(),
            names: Vec::new(),
        }
    }

    fn is_square(&self) -> bool {
        self.shape[0] == self.shape[1]
    }

    /// Declares an input. After the first, it may be one row or one column.
    fn input(&mut self, name: &str, is_promised: bool) {
        let mut shape = self.shape;
        if !self.names.is_empty() && self.rng.u8(..4) == 0 {
            shape[self.rng.usize(..2)] = "1";
        }
        let promise = if is_promised {
            promise(self.rng)
        } else {
            String::new()
        };
        let (dtype, shape) = (self.dtype, shape.join(", "));
        self.lines
            .push(format!("input {name}: {dtype}[{shape}]{promise}"));
        self.define(name);
    }

    /// Adds one of `family`. A 16-bit graph sometimes computes it in `f32`, as models do.
    fn step(&mut self, family: &[&str]) {
        let is_widened = self.dtype != "f32" && self.rng.u8(..3) == 0;
        let read = |name: &String| match is_widened {
            true => format!("cast({name}, f32)"),
            false => name.clone(),
        };
        let rng = &mut *self.rng;
        let a = read(&self.names[self.names.len() - 1]);
        let [b, c] = [(); 2].map(|()| read(&self.names[rng.usize(..self.names.len())]));
        let [p, k] = [(); 2].map(|()| pick(rng, CONSTANTS));
        let k = format!("({}{k})", if rng.u8(..4) == 0 { "-" } else { "" });
        let axis = usize::from(rng.u8(..4) != 0);
        let extreme = pick(rng, &["max", "max", "max", "min"]);
        let comparison = pick(rng, &["<", "<=", "<=", ">", ">=", "=="]);
        let dtype = if is_widened { "f32" } else { self.dtype };
        let [rows, columns] = self.shape;
        let template = pick(rng, family);
        let choose = |symbol: char| match symbol {
            'X' if rng.u8(..8) == 0 => near_miss(rng, &a, &b, [rows, columns]),
            'A' | 'X' => a.clone(),
            'B' => b.clone(),
            'C' => c.clone(),
            'K' => k.clone(),
            'P' => p.into(),
            'T' => dtype.into(),
            'R' => rows.into(),
            'N' => columns.into(),
            'M' => extreme.into(),
            '?' => comparison.into(),
            'I' => format!("iota([{rows}, {columns}], {axis})"),
            'J' => format!("iota([{rows}, {columns}], {})", 1 - axis),
            'Q' if rng.bool() => format!("cast(clamp({c}, -2, 6), i32)"),
            'Q' => format!("iota([{rows}, {columns}], {}) - 1", rng.u8(..2)),
            '#' => axis.to_string(),
            '%' if rng.u8(..6) == 0 => {
                format!("axis={}, keepdims=true", pick(rng, &["0", "1", "[0, 1]"]))
            }
            '@' | '%' => format!("axis={axis}, keepdims=true"),
            other => other.into(),
        };
        let formula: String = template.chars().map(choose).collect();
        self.define(&format!("cast({formula}, {})", self.dtype));
    }

    fn define(&mut self, formula: &str) {
        let (name, shape) = (format!("v{}", self.names.len()), self.shape.join(", "));
        self.lines
            .push(format!("{name} = broadcast_to({formula}, [{shape}])"));
        self.names.push(name);
    }

    /// Gives the last value, and sometimes another.
    fn finish(mut self) -> String {
        if self.shape[1] == "n" {
            let (least, most) = (
                self.rng.u8(1..=2),
                pick(self.rng, &[4, 64, 4096, 1_u32 << 31]),
            );
            self.lines.push(format!("dim n in [{least}, {most}]"));
        }
        let last = self.names.len() - 1;
        self.lines.push(format!("output y = v{last}"));
        if self.rng.u8(..6) == 0 {
            self.lines
                .push(format!("output w = v{}", self.rng.usize(..last)));
        }
        self.lines.join("\n") + "\n"
    }
}

/// Something that a careless rule would take for `a`.
fn near_miss(rng: &mut Rng, a: &str, b: &str, [rows, columns]: [&str; 2]) -> String {
    match (rng.u8(..7), columns) {
        (0, "3") => format!("transpose({a}, perm=[1, 0])"),
        (1, "2" | "3" | "5") => {
            format!("concat([slice({a}, 1, 1, {columns}), slice({a}, 1, 0, 1)], axis=1)")
        }
        (2, _) => format!("broadcast_to(slice({a}, 1, 0, 1), [{rows}, {columns}])"),
        (3, _) => format!("({a} * 1.001)"),
        (4, _) => format!("(-{a})"),
        (5, _) => format!("keep({a})"),
        _ => b.into(),
    }
}
