//! A formula pasted from Python means what it does there.

use crate::{assert_same, parsed};
use actlow_ir::{DType, Tensor, reference, text};

const INPUTS: &str = "input x: f32[2, 3]\ninput w: f32[3]\n";

/// Each formula of `pasted.txt`, and the shape and the values on the line after it.
fn cases() -> Vec<(&'static str, &'static str)> {
    let lines = include_str!("pasted.txt").lines();
    let lines = Vec::from_iter(lines.filter(|line| !line.starts_with('#')));
    assert!(lines.len() > 70);
    lines.chunks(2).map(|pair| (pair[0], pair[1])).collect()
}

#[test]
fn each_formula_gives_what_its_own_library_does() {
    let inputs = [
        Tensor::from_values(DType::F32, &[2, 3], [-1.5, 0.25, 3.0, 2.0, -0.5, 1.0]).unwrap(),
        Tensor::from_values(DType::F32, &[3], [0.5, -1.0, 2.0]).unwrap(),
    ];
    for (formula, expected) in cases() {
        let graph = parsed(&format!("{INPUTS}output y = {formula}"));
        let result = reference::evaluate(&graph, &inputs).unwrap().remove(0);
        let (shape, values) = expected.trim().split_once(']').unwrap();
        let got = result.rounded;
        assert_eq!(
            format!("{:?}", got.shape()),
            format!("{shape}]"),
            "{formula}"
        );
        for (got, right) in got.values().zip(values.split_whitespace()) {
            let right: f64 = right.parse().unwrap();
            let is_near = (got - right).abs() <= 1e-5 * right.abs().max(1.0);
            assert!(is_near, "{formula} gives {got}, not {right}");
        }
    }
}

#[test]
fn formatting_keeps_the_prefixes_that_the_meaning_depends_on() {
    for (formula, _) in cases() {
        let source = format!("{INPUTS}output y = {formula}\n");
        assert_same(&parsed(&text::format(&source).unwrap()), &parsed(&source));
    }
    let source =
        format!("{INPUTS}output y = np.var((x + 1).T, axis=0) * (2).exp() / x.shape[-1]\n");
    assert_eq!(text::format(&source).unwrap(), source);
}

#[test]
fn a_prefix_before_one_of_our_own_forms_changes_nothing() {
    for (pasted, plain) in [
        ("np.sigmoid(x) + math.tanh(x)", "sigmoid(x) + tanh(x)"),
        ("F.layer_norm(x, w, w)", "layer_norm(x, w, w)"),
        ("torch.max(x, dim=1, keepdim=True)", "max(x, 1, true)"),
        ("F.softplus(x)", "softplus(x, threshold=20)"),
        ("scipy.special.logsumexp(x, 1)", "logsumexp(x, 1)"),
        ("jnp.var(x)", "var(x, correction=0)"),
        ("x * float(2) + float('inf')", "x * 2 + inf"),
    ] {
        let graph = |formula| parsed(&format!("{INPUTS}output y = {formula}"));
        assert_same(&graph(pasted), &graph(plain));
    }
}

#[test]
fn names_bind_as_they_do_in_python() {
    for (pasted, plain) in [
        (
            "output v, i = torch.max(x, 1)",
            "output v = max(x, 1)\noutput i = argmax(x, 1)",
        ),
        (
            "m = x.max(dim=1)\noutput y = m.values",
            "output y = max(x, 1)",
        ),
        ("rows, _ = x.shape\noutput y = x / rows", "output y = x / 2"),
        ("F = x\noutput y = F.exp()", "output y = exp(x)"),
    ] {
        let graph = |lines| parsed(&format!("{INPUTS}{lines}"));
        assert_same(&graph(pasted), &graph(plain));
    }
    assert_same(
        &parsed("input x: f32[B, F]\noutput y = F.relu(x) / F"),
        &parsed("input x: f32[B, F]\noutput y = relu(x) / F"),
    );
}
