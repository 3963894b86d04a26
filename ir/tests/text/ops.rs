//! Each named op has the value that PyTorch documents.

use crate::parsed;
use actlow_ir::{DType, Tensor, reference};

/// An expression, its shape and its elements. These come from NumPy and mpmath, by other formulas
/// than ours where there are any.
#[rustfmt::skip]
const VALUES: &[(&str, &[usize], &[f64])] = &[
    ("gelu(w)", &[3], &[1.9545, -0.1586553, 0.3457312]),
    (r#"gelu(w, approximate="tanh")"#, &[3], &[1.954598, -0.158808, 0.345714]),
    (r#"gelu(w, "sigmoid")"#, &[3], &[1.935659, -0.1542042, 0.3503884]),
    ("sigmoid(w)", &[3], &[0.8807971, 0.2689414, 0.6224593]),
    ("log_sigmoid(w)", &[3], &[-0.126928, -1.313262, -0.474077]),
    ("silu(w)", &[3], &[1.761594, -0.2689414, 0.3112297]),
    ("mish(w)", &[3], &[1.943959, -0.3034015, 0.3752452]),
    ("softplus(w)", &[3], &[2.126928, 0.3132617, 0.974077]),
    ("softplus(w, beta=2)", &[3], &[2.009075, 0.06346401, 0.6566308]),
    ("softplus(w, 2, 1)", &[3], &[2.0, 0.06346401, 0.6566308]),
    ("relu(w)", &[3], &[2.0, 0.0, 0.5]),
    ("leaky_relu(w)", &[3], &[2.0, -0.01, 0.5]),
    ("leaky_relu(w, 3)", &[3], &[2.0, -3.0, 0.5]),
    ("elu(w)", &[3], &[2.0, -0.6321206, 0.5]),
    ("elu(w, alpha=0.5)", &[3], &[2.0, -0.3160603, 0.5]),
    ("selu(w)", &[3], &[2.101402, -1.111331, 0.5253505]),
    ("hardswish(4 * w)", &[3], &[8.0, 0.0, 1.666667]),
    ("logaddexp(w, 1)", &[3], &[2.313262, 1.126928, 1.474077]),
    ("clamp(w, 0, 1)", &[3], &[1.0, 0.0, 0.5]),
    ("clamp(w, max=0)", &[3], &[0.0, -1.0, 0.0]),
    ("cast(w * 1.5, i32)", &[3], &[3.0, -1.0, 0.0]),
    ("sum(x)", &[], &[10.5]),
    ("sum(x, 0)", &[3], &[-1.0, 4.5, 7.0]),
    ("sum(x, [0, -1], true)", &[1, 1], &[10.5]),
    ("sum(x > 1)", &[], &[3.0]),
    ("mean(x, -1)", &[2], &[0.5, 3.0]),
    ("mean(x > 1)", &[], &[0.5]),
    ("max(x, 1, keepdims=true)", &[2, 1], &[3.0, 4.0]),
    ("min(x)", &[], &[-2.0]),
    ("argmax(x)", &[], &[4.0]),
    ("argmax(x, 1)", &[2], &[2.0, 1.0]),
    ("argmax(-x, dim=0, keepdim=true)", &[1, 3], &[0.0, 0.0, 0.0]),
    ("argmax(x, keepdims=true)", &[1, 1], &[4.0]),
    ("argmax(sum(x))", &[], &[0.0]),
    ("argmax(log(w))", &[], &[1.0]),
    ("var(x)", &[], &[5.575]),
    ("var(x, -1, correction=0)", &[2], &[4.166667, 2.0]),
    ("var(x, -1, correction=2)", &[2], &[12.5, 6.0]),
    ("std(3 * x, 0)", &[3], &[6.363961, 7.424621, 2.12132]),
    ("norm(x)", &[], &[6.800735]),
    ("norm(x, 0, -1)", &[2], &[3.0, 3.0]),
    ("norm(x, 1, -1)", &[2], &[5.5, 9.0]),
    ("norm(x, 3, -1)", &[2], &[3.274956, 5.052774]),
    ("norm(x, inf, -1)", &[2], &[3.0, 4.0]),
    ("norm(x, -inf, -1)", &[2], &[0.5, 1.0]),
    ("logsumexp(x, -1)", &[2], &[3.085097, 4.717736]),
    ("cumsum(x, 1)", &[2, 3], &[-2.0, -1.5, 1.5, 1.0, 5.0, 9.0]),
    ("cumsum(w, 0, exclusive=true)", &[3], &[0.0, 2.0, 1.0]),
    ("cummin(w, 0)", &[3], &[2.0, -1.0, -1.0]),
    ("cummax(-w, 0)", &[3], &[-2.0, 1.0, 1.0]),
    ("logcumsumexp(w, 0)", &[3], &[2.0, 2.048587, 2.241311]),
    ("recurrence(0.5, w, 0)", &[3], &[2.0, 0.0, 0.5]),
    ("softmax(x, 0)", &[2, 3], &[0.04742587, 0.02931223, 0.2689414, 0.9525741, 0.9706878, 0.7310586]),
    ("log_softmax(w, -1)", &[3], &[-0.2413113, -3.241311, -1.741311]),
    ("layer_norm(x, w, 1, eps=0.5)", &[2, 3], &[-1.31455, 1.0, 1.578638, -1.529822, 0.3675445, 1.316228]),
    ("layer_norm(w / 100)", &[3], &[1.185854, -1.185854, 0.0]),
    ("rms_norm(x, w, eps=1)", &[2, 3], &[-1.718676, -0.2148345, 0.6445034, 0.5773503, -1.154701, 0.5773503]),
    ("rms_norm(w / 1e4)", &[3], &[0.5409174, -0.2704587, 0.1352294]),
    ("cross_entropy(x, 2 * iota([n]))", &[], &[2.901417]),
    (r#"cross_entropy(x, iota([n]), reduction="none")"#, &[2], &[5.085097, 0.7177359]),
    ("cross_entropy(x, iota([n]), ignore_index=0)", &[], &[0.7177359]),
    ("cross_entropy(x, 0 * iota([n]) - 100)", &[], &[0.0]),
    (r#"cross_entropy(w, cast(1, i64), reduction="sum")"#, &[], &[3.241311]),
    ("cross_entropy(x, broadcast_to(1 / 3, [n, 3]))", &[], &[2.151417]),
    ("reshape(x, [-1, n])", &[3, 2], &[-2.0, 0.5, 3.0, 1.0, 4.0, 4.0]),
    ("transpose(x)", &[3, 2], &[-2.0, 1.0, 0.5, 4.0, 3.0, 4.0]),
    ("transpose(x, -1, 0)", &[3, 2], &[-2.0, 1.0, 0.5, 4.0, 3.0, 4.0]),
    ("transpose(reshape(x, [1, n, 3]), perm=[2, 0, 1])", &[3, 1, 2], &[-2.0, 1.0, 0.5, 4.0, 3.0, 4.0]),
    ("broadcast_to(w, [n, 3])", &[2, 3], &[2.0, -1.0, 0.5, 2.0, -1.0, 0.5]),
    ("concat([x, -x], -1)", &[2, 6], &[-2.0, 0.5, 3.0, 2.0, -0.5, -3.0, 1.0, 4.0, 4.0, -1.0, -4.0, -4.0]),
    ("slice(x, 1, -2)", &[2, 2], &[0.5, 3.0, 4.0, 4.0]),
    ("slice(x, 0, end=-1)", &[1, 3], &[-2.0, 0.5, 3.0]),
    ("slice(w, 0, -9, 9, 2)", &[2], &[2.0, 0.5]),
    ("slice(w, 0, 1, step=2)", &[1], &[-1.0]),
    ("slice(w, 0, 2, 1)", &[0], &[]),
    ("iota([n, 2], 0)", &[2, 2], &[0.0, 0.0, 1.0, 1.0]),
    ("n * size(3 * n - 1)", &[], &[10.0]),
];

#[test]
fn named_ops_have_their_documented_values() {
    let inputs = [
        Tensor::from_values(DType::F32, &[2, 3], [-2.0, 0.5, 3.0, 1.0, 4.0, 4.0]).unwrap(),
        Tensor::from_values(DType::F32, &[3], [2.0, -1.0, 0.5]).unwrap(),
    ];
    for &(expression, shape, expected) in VALUES {
        let graph = parsed(&format!(
            "input x: f32[n, 3]\ninput w: f32[3]\noutput y = {expression}"
        ));
        let result = reference::evaluate(&graph, &inputs)
            .unwrap()
            .remove(0)
            .rounded;
        assert_eq!(result.shape(), shape, "{expression}");
        for (got, want) in result.values().zip(expected) {
            assert!(
                (got - want).abs() <= 1e-6 * want.abs(),
                "{expression}: {got} is not {want}"
            );
        }
    }
}

#[test]
fn no_constant_is_negated_out_of_its_type() {
    let op = |least: &str| {
        let graph = crate::parsed(&format!("input x: f32[]\noutput y = -cast({least}, i32)"));
        graph[graph.outputs()[0].node].op.name()
    };
    assert_eq!(op("-2147483647"), "constant");
    assert_eq!(op("-2147483648"), "neg");
}
