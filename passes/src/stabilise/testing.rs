//! What the tests of rules and of repairs share.

use super::estimate::NEGLIGIBLE;
use actlow_ir::{DType, Graph, Input, Interval, Tensor, reference, text};

/// The name of a law, and the arguments of [`graph`].
pub type Case = (&'static str, &'static str, &'static str);

const ROWS: usize = 32;

/// A formula of `x`, which is in `range`. `z` is a second input in [0, 8], `t` is in [0.5, 4] and
/// constant along a row, and `ROW` reduces over a row of 4. `long` is like `x` but of any length,
/// and `k` has an index into a row for each of its elements.
pub fn graph(range: &str, formula: &str) -> Graph {
    let formula = formula.replace("ROW", "axis=1, keepdims=true");
    let inputs = format!(
        "input x: f32[{ROWS}, 4] in [{range}]\ninput z: f32[{ROWS}, 4] in [0, 8]\ninput t: f32[{ROWS}, 1] in [0.5, 4]\n\
        input long: f32[{ROWS}, n] in [{range}]\ninput k: i32[{ROWS}, n] in [0, 3]"
    );
    text::parse(&format!("{inputs}\noutput y = {formula}")).unwrap()
}

/// Fails unless, on the reference evaluator, `after` is within `share` of `before` wherever that is
/// defined.
pub fn assert_agree(before: &Graph, after: &Graph, share: f64, what: &str) {
    let mut rng = fastrand::Rng::with_seed(1);
    let tensor = |input: &Input| {
        let shape = [ROWS, input.ty.shape[1].as_fixed().unwrap_or(4) as usize];
        let values = (0..shape[0] * shape[1]).map(|_| draw(input.admitted(), &mut rng));
        let dtype = input.ty.dtype;
        Tensor::from_values(
            dtype,
            &shape,
            values.map(|x| if dtype.is_int() { x.floor() } else { x }),
        )
        .unwrap()
    };
    let inputs: Vec<_> = before.inputs().iter().map(tensor).collect();
    let [want, got] =
        [before, after].map(|graph| reference::evaluate(graph, &inputs).unwrap().remove(0).exact);
    let pairs = want.iter().zip(&got);
    let defined: Vec<_> = pairs.filter(|(want, _)| want.is_finite()).collect();
    assert!(4 * defined.len() > want.len(), "{what} is mostly undefined");
    for (want, got) in defined {
        assert!(
            (want - got).abs() <= share * want.abs() + NEGLIGIBLE,
            "{what}: {got:e} for {want:e}\n{}",
            text::print(after)
        );
    }
}

/// The ends of the range, the points where signs change, the powers of two at which a repair may
/// switch, and ordinary values of every size.
fn draw(range: Interval, rng: &mut fastrand::Rng) -> f64 {
    let finite = range.clamp(Interval::symmetric(DType::F32.largest()));
    let sign = if rng.bool() { 1.0 } else { -1.0 };
    let value = match rng.u8(..12) {
        0 => range.lo,
        1 => range.hi,
        2 => sign * f64::from(rng.bool()),
        3..=5 => (rng.f64() - 0.5) * 10_f64.powi(rng.i32(-6..3)),
        6 | 7 => sign * 2_f64.powi(rng.i32(-4..8)) * [1.0 - 1e-7, 1.0, 1.0 + 2e-7][rng.usize(..3)],
        8 | 9 => sign * finite.magnitude().powf(rng.f64()),
        _ => finite.lo + (finite.hi - finite.lo) * rng.f64(),
    };
    value.clamp(range.lo, range.hi)
}

pub fn assert_in_manual(law: &str) {
    let manual = include_str!("../../../docs/rules.md");
    assert!(
        manual.contains(&format!("| `{law}` |")),
        "docs/rules.md lacks `{law}`"
    );
}
