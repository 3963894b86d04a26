//! The indexed ops and the contractions: their values, their printed form, and bad indices.

use crate::{assert_same, parsed};
use actlow_ir::{DType, Error, Tensor, reference, text};

const DECLARATIONS: &str = "\
input x: f32[2, 3]
input w: f32[3]
input v: f32[4]
input ids: i64[4]
input at: i32[2, 2]
input offsets: i64[3]
input grid: f32[1, 1, 3, 2]
image = reshape(x, [1, 1, 2, 3])";

fn data() -> Vec<Tensor> {
    vec![
        tensor(DType::F32, &[2, 3], &[-2.0, 0.5, 3.0, 1.0, 4.0, 4.0]),
        tensor(DType::F32, &[3], &[2.0, -1.0, 0.5]),
        tensor(DType::F32, &[4], &[1.0, 2.0, 3.0, 4.0]),
        tensor(DType::I64, &[4], &[2.0, 0.0, 2.0, 2.0]),
        tensor(DType::I32, &[2, 2], &[2.0, 2.0, 0.0, 1.0]),
        tensor(DType::I64, &[3], &[0.0, 3.0, 3.0]),
        tensor(DType::F32, &[1, 1, 3, 2], &[-1.2, 0.1, 0.5, -0.5, 2.5, 1.0]),
    ]
}

/// An expression, its shape and its elements, from PyTorch in f64.
#[rustfmt::skip]
const VALUES: &[(&str, &[usize], &[f64])] = &[
    ("gather(x, 1, at)", &[2, 2], &[3.0, 3.0, 1.0, 4.0]),
    ("gather(x, -1, reshape(ids, [1, 4]))", &[1, 4], &[3.0, -2.0, 3.0, 3.0]),
    ("embedding(at, transpose(x), padding_idx=-1)", &[2, 2, 2], &[3.0, 4.0, 3.0, 4.0, -2.0, 1.0, 0.5, 4.0]),
    ("embedding_bag(ids, transpose(x), offsets)", &[3, 2], &[1.333333, 3.0, 0.0, 0.0, 3.0, 4.0]),
    (r#"embedding_bag(ids, transpose(x), offsets, "sum", v)"#, &[3, 2], &[8.0, 18.0, 0.0, 0.0, 12.0, 16.0]),
    (r#"embedding_bag(ids, -transpose(x), offsets, mode="max")"#, &[3, 2], &[2.0, -1.0, 0.0, 0.0, -3.0, -4.0]),
    (r#"embedding_bag(ids, transpose(x), offsets, mode="max", padding_idx=2)"#, &[3, 2], &[-2.0, 1.0, 0.0, 0.0, 0.0, 0.0]),
    ("embedding_bag(ids, transpose(x), 2 * iota([3]), include_last_offset=true)", &[2, 2], &[0.5, 2.5, 3.0, 4.0]),
    ("embedding_bag(at, transpose(x), padding_idx=1)", &[2, 2], &[3.0, 4.0, -2.0, 1.0]),
    (r#"embedding_bag(at, transpose(x), mode="max", padding_idx=2)"#, &[2, 2], &[0.0, 0.0, 0.5, 4.0]),
    ("index_add(w, 0, ids, v, alpha=-2)", &[3], &[-2.0, -1.0, -15.5]),
    ("index_add(x, 1, offsets - (offsets > 0), x)", &[2, 3], &[-4.0, 0.5, 6.5, 2.0, 4.0, 12.0]),
    ("scatter(w, 0, ids, v)", &[3], &[2.0, -1.0, 4.0]),
    ("scatter(x, 1, reshape(ids, [1, 4]), 7)", &[2, 3], &[7.0, 0.5, 7.0, 1.0, 4.0, 4.0]),
    ("scatter_add(x, 1, at, x)", &[2, 3], &[-2.0, 0.5, 1.5, 2.0, 8.0, 4.0]),
    (r#"scatter_reduce(w, 0, ids, v - 4.5, "sum")"#, &[3], &[-0.5, -1.0, -5.0]),
    (r#"scatter_reduce(w, 0, ids, v - 4.5, "sum", false)"#, &[3], &[-2.5, -1.0, -5.5]),
    (r#"scatter_reduce(w, 0, ids, v - 4.5, "prod")"#, &[3], &[-5.0, -1.0, -1.3125]),
    (r#"scatter_reduce(w, 0, ids, v - 4.5, "prod", false)"#, &[3], &[-2.5, -1.0, -2.625]),
    (r#"scatter_reduce(w, 0, ids, v - 4.5, "mean")"#, &[3], &[-0.25, -1.0, -1.25]),
    (r#"scatter_reduce(w, 0, ids, v - 4.5, "mean", false)"#, &[3], &[-2.5, -1.0, -1.833333]),
    (r#"scatter_reduce(w, 0, ids, v - 4.5, "amax")"#, &[3], &[2.0, -1.0, 0.5]),
    (r#"scatter_reduce(w, 0, ids, v - 4.5, "amax", false)"#, &[3], &[-2.5, -1.0, -0.5]),
    (r#"scatter_reduce(w, 0, ids, v - 4.5, "amin")"#, &[3], &[-2.5, -1.0, -3.5]),
    (r#"scatter_reduce(w, 0, ids, v - 4.5, "amin", false)"#, &[3], &[-2.5, -1.0, -3.5]),
    ("index_put(w, [ids - 3], v)", &[3], &[2.0, -1.0, 4.0]),
    ("index_put(x, [-1, ids], v, accumulate=true)", &[2, 3], &[-2.0, 0.5, 3.0, 3.0, 4.0, 12.0]),
    ("index_put(x, [0], w)", &[2, 3], &[2.0, -1.0, 0.5, 1.0, 4.0, 4.0]),
    ("index_put(x, [x > 2], 9)", &[2, 3], &[-2.0, 0.5, 9.0, 1.0, 9.0, 9.0]),
    ("argsort(x, descending=true)", &[2, 3], &[2.0, 1.0, 0.0, 1.0, 2.0, 0.0]),
    ("argsort(-x, 0)", &[2, 3], &[1.0, 1.0, 1.0, 0.0, 0.0, 0.0]),
    ("x @ w", &[2], &[-3.0, 0.0]),
    ("w @ w", &[], &[5.25]),
    ("2 * w @ transpose(x)", &[2], &[-6.0, 0.0]),
    ("matmul(transpose(x), x)", &[3, 3], &[5.0, 3.0, -2.0, 3.0, 16.25, 17.5, -2.0, 17.5, 25.0]),
    ("reshape(x, [2, 1, 3]) @ transpose(x)", &[2, 1, 2], &[13.25, 12.0, 12.0, 33.0]),
    ("at @ at", &[2, 2], &[4.0, 6.0, 0.0, 1.0]),
    ("attention(x / 4, x, x)", &[2, 3], &[-0.6349506, 2.092558, 3.455016, 0.8618771, 3.838857, 3.953959]),
    ("attention(x, x, x, causal=true, scale=0.1)", &[2, 3], &[-2.0, 0.5, 3.0, 0.6727095, 3.618161, 3.890903]),
    ("attention(x, x, x, mask=at < 2)", &[2, 3], &[0.0, 0.0, 0.0, 0.9999837, 3.999981, 3.999995]),
    ("attention(x / 8, x, x, mask=cast(at, f32))", &[2, 3], &[-0.5676124, 2.171119, 3.477463, 0.7756732, 3.738285, 3.925224]),
    ("cross_entropy(x, iota([2]) + 1, w + 2)", &[], &[1.251268]),
    ("cross_entropy(x, iota([2]), w + 2, ignore_index=1, label_smoothing=0.25)", &[], &[4.295869]),
    ("cross_entropy(x, softmax(-x, 1), w + 2, label_smoothing=0.5)", &[], &[11.5056]),
    ("interpolate(image, size=[1, 7])", &[1, 1, 1, 7], &[-2.0, -2.0, -2.0, 0.5, 0.5, 3.0, 3.0]),
    (r#"interpolate(image, size=[1, 4], mode="nearest-exact")"#, &[1, 1, 1, 4], &[1.0, 4.0, 4.0, 4.0]),
    (r#"interpolate(image, scale_factor=[0.5, 1.5], mode="bilinear")"#, &[1, 1, 1, 4], &[-0.5, 0.875, 2.458333, 3.291667]),
    (r#"interpolate(image, [1, 4], mode="bilinear", align_corners=true)"#, &[1, 1, 1, 4], &[-2.0, -0.3333333, 1.333333, 3.0]),
    ("grid_sample(image, grid)", &[1, 1, 1, 3], &[-0.03999998, 2.375, 0.0]),
    (r#"grid_sample(image, grid, padding_mode="border", align_corners=true)"#, &[1, 1, 1, 3], &[-0.35, 2.3125, 4.0]),
    (r#"grid_sample(image, grid, padding_mode="reflection")"#, &[1, 1, 1, 3], &[-0.2, 2.375, 1.75]),
    (r#"grid_sample(image, grid, "nearest", "reflection", true)"#, &[1, 1, 1, 3], &[1.0, 3.0, 1.0]),
];

fn tensor(dtype: DType, shape: &[usize], values: &[f64]) -> Tensor {
    Tensor::from_values(dtype, shape, values.iter().copied()).unwrap()
}

fn wholes(values: &[i64]) -> Tensor {
    let bytes = values.iter().flat_map(|value| value.to_le_bytes());
    Tensor::from_bytes(DType::I64, &[values.len()], bytes.collect()).unwrap()
}

fn evaluated(source: &str, inputs: &[Tensor]) -> Result<Vec<Tensor>, Error> {
    let results = reference::evaluate(&parsed(source), inputs)?;
    Ok(results.into_iter().map(|result| result.rounded).collect())
}

#[test]
fn values_are_those_of_pytorch() {
    for &(expression, shape, expected) in VALUES {
        let source = format!("{DECLARATIONS}\noutput y = {expression}");
        let result = evaluated(&source, &data()).unwrap().remove(0);
        assert_eq!(result.shape(), shape, "{expression}");
        for (got, want) in result.values().zip(expected) {
            let is_near = (got - want).abs() <= 1e-6 * want.abs();
            assert!(is_near, "{expression}: {got} is not {want}");
        }
    }
}

#[test]
fn printed_text_reads_back_as_calls_and_as_core_ops() {
    for (expression, ..) in VALUES {
        let graph = parsed(&format!("{DECLARATIONS}\noutput y = {expression}"));
        assert_same(&parsed(&text::print(&graph)), &graph);

        let builder = actlow_ir::Builder::new();
        let mut copies = Vec::new();
        builder.declare_inputs_of(&graph);
        for (_, node) in graph.nodes() {
            let args: Vec<_> = node.args.iter().map(|arg| copies[arg.index()]).collect();
            copies.push(builder.copy(node, &args));
        }
        builder.output("y", copies[graph.outputs()[0].node.index()]);
        let core = builder.finish().unwrap();
        assert_same(&parsed(&text::print(&core)), &core);
    }
}

#[test]
fn sorts_are_stable_and_put_nan_last() {
    let x = [0.0, f64::NAN, -0.0, 7.0, f64::NEG_INFINITY, f64::NAN, 7.0];
    let source = "input x: f32[n]\n_, up = sort(x)\noutput top, down = topk(x, 6)\noutput i = up";
    let results = evaluated(source, &[tensor(DType::F32, &[7], &x)]).unwrap();
    assert_eq!(results[0].to_vec()[2..], [7.0, 7.0, 0.0, 0.0]);
    assert_eq!(results[1], wholes(&[1, 5, 3, 6, 0, 2]));
    assert_eq!(results[2], wholes(&[4, 0, 2, 3, 6, 1, 5]));

    let near = wholes(&[i64::MAX, i64::MAX - 1]);
    let sorted = evaluated("input x: i64[n]\noutput v, i = sort(x)", &[near]).unwrap();
    assert_eq!(sorted, [wholes(&[i64::MAX - 1, i64::MAX]), wholes(&[1, 0])]);
}

#[test]
fn a_bad_index_is_named() {
    #[rustfmt::skip]
    let cases: &[(&str, &[i64], &str)] = &[
        ("embedding(i, w)", &[0, 2, 100, 200], "i[2] = 100 is outside 0..100"),
        ("embedding(i, w)", &[-1], "i[0] = -1 is outside 0..100"),
        ("embedding(i, w)", &[0, (1 << 32) + 1], "i[1] = 4294967297 is outside 0..100"),
        ("embedding(i, w)", &[i64::MAX - 1], "i[0] = 9223372036854775806 is outside 0..100"),
        ("gather(w, 0, broadcast_to(reshape(i, [n, 1]), [n, 4]))", &[0, 101], "index[1, 0] = 101 is outside 0..100"),
        ("index_put(w, [i], 1)", &[-100, 99, -101], "i[2] = -101 is outside -100..100"),
        ("index_put(w, [i, 4], 1)", &[0], "indices[1] = 4 is outside -4..4"),
        ("cross_entropy(broadcast_to(0, [n, 9]), i)", &[-100, -99], "i[1] = -99 is outside 0..9"),
        ("embedding_bag(iota([5]), w, i)", &[1, 2], "i[0] = 1 is not 0, where the first bag starts"),
        ("embedding_bag(iota([5]), w, i)", &[0, 5, 6], "i[2] = 6 is outside 0..=5"),
        ("embedding_bag(iota([5]), w, i)", &[0, 3, 2], "i[2] = 2 is below the offset before it"),
        ("embedding_bag(i + 99, w, i)", &[0, 9], "i[1] = 9 is outside 0..=2"),
        ("embedding(gather(iota([3]) + 1, 0, i + 1) - 1, w)", &[0, 6], "index[1] = 7 is outside 0..3"),
    ];
    for &(expression, index, message) in cases {
        let source =
            format!("input i: i64[n]\nw = broadcast_to(1, [100, 4])\noutput y = {expression}");
        let error = evaluated(&source, &[wholes(index)]).unwrap_err();
        assert_eq!(error.message, message);
        assert_eq!(error.index.unwrap().to_string(), message);
    }
}

#[test]
fn nothing_to_index_gives_the_base_or_zeros() {
    let source = "\
input ids: i64[n]
input offsets: i64[bags]
w = broadcast_to(5, [3, 1])
output rows = embedding(ids, w)
output most = embedding_bag(ids, w, offsets, mode=\"max\")
output mean = embedding_bag(ids, w, offsets)
output base = index_add(w, 0, ids, 1)
output product = transpose(rows) @ rows
output order = argsort(ids)";
    let results = evaluated(source, &[wholes(&[]), wholes(&[0, 0])]).unwrap();
    let values: Vec<_> = results.iter().map(Tensor::to_vec).collect();
    let expected: [&[f64]; 6] = [&[], &[0.0; 2], &[0.0; 2], &[5.0; 3], &[0.0], &[]];
    assert_eq!(values, expected);
}

#[test]
fn the_variance_of_a_fixed_empty_axis_has_no_value() {
    let results = evaluated("output y = var(broadcast_to(1, [0]))", &[]).unwrap();
    assert!(results[0].value(0).is_nan());
}

#[test]
fn what_cancels_is_settled_at_a_higher_precision() {
    let source = "\
input v: f32[3]
input ids: i64[3]
output slots = index_add(broadcast_to(0, [2]), 0, ids, v)
output picked = gather(log(exp(v * 1e-27)), 0, argsort(exp(v * 1e-28) - 1))
output dot = v @ cast(ids, f32)";
    let large = f64::from(1e30_f32);
    let inputs = [
        tensor(DType::F32, &[3], &[large, 3.0, -large]),
        wholes(&[1; 3]),
    ];
    let results = evaluated(source, &inputs).unwrap();
    assert_eq!(results[0].to_vec(), [0.0, 3.0]);
    assert_eq!(results[1], tensor(DType::F32, &[3], &[-1e3, 3e-27, 1e3]));
    assert_eq!(results[2].to_vec(), [3.0]);
}
