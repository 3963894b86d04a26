//! Functions, run inside kernels that were written by hand.

use actlow::reference::{self, allowed_ulp, ulp_error};
use actlow::{Graph, Input, Language, Target, Tensor, Verdict, text};

/// The last two both need helpers, in MSL with safe math and in WGSL.
const THREE: [(&str, &str); 3] = [
    (
        "gelu",
        "input x: f32[rows, n]
        output y = 0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x ** 3)))",
    ),
    (
        "gated",
        "input gate: f16[rows, n]
        input up: bf16[rows, n] in [-1e30, 1e30]
        input bias: f32[n] in [-4, 4]
        input scale: f32[rows] in [0, 0.5]
        t = cast(gate, f32) + bias
        output y = cast(softplus(t) * reshape(scale, [rows, 1]), f16)
        output z = cast(maximum(t, 0) * cast(up, f32), bf16)",
    ),
    (
        "masked",
        "input x: f16[rows, n] in [-inf, 100]
        input open: bool[rows, n]
        input count: i32[rows, n] in [-1000000, 1000000]
        input total: i64[] in [-1e15, 1e15]
        output p = maximum(sigmoid(x), 0.125)
        output passed = where(open, cast(x, f32), -inf)
        output is_low = open & (count < 7)
        output next = count + 1
        output both = total * 3 - cast(count, i64)",
    ),
];

const ROWS: usize = 24;
const COLUMNS: usize = 32;

/// The callers give each element this many slots of [`SLOT`] bytes.
const SLOTS: usize = 16;
const SLOT: usize = 8;

#[test]
fn three_functions_in_one_metal_file_match_the_reference() {
    let caller = include_str!("callers/three.metal");
    run_three(
        &Target::metal(),
        "#define FAST_MATH 1\n#include <metal_stdlib>\n",
        caller,
    );
    let safe = "#pragma METAL fp math_mode(safe)\n#pragma METAL fp contract(off)\n#include <metal_stdlib>\n";
    run_three(&Target::metal_safe(), safe, caller);
}

#[test]
fn three_functions_in_one_wgsl_file_match_the_reference() {
    run_three(&Target::wgsl(), "", include_str!("callers/three.wgsl"));
}

#[test]
fn three_functions_in_one_ptx_file_match_the_reference() {
    for arch in [60, 80] {
        let head = format!(".version 7.0\n.target sm_{arch}\n.address_size 64\n");
        run_three(&Target::ptx(arch), &head, include_str!("callers/three.ptx"));
    }
}

/// In `f32`, `(1e8 + 1) - 1e8` is 0, and 1 once it is regrouped.
#[test]
fn only_an_opaque_zero_keeps_the_callers_arithmetic_out() {
    // A fence of the function's own must not cancel one at its edge.
    let formulas = [
        ("minus", "a - b"),
        ("plus", "a + b"),
        ("kept_minus", "keep(a) - keep(b)"),
        ("kept_plus", "keep(a + b)"),
    ];
    let graphs = formulas.map(|(name, formula)| {
        let inputs = "input a: f32[n] in [0, 1e9]\ninput b: f32[n] in [0, 1e9]";
        (
            name,
            text::parse(&format!("{inputs}\noutput y = {formula}")).unwrap(),
        )
    });
    for (target, head, caller) in [
        (
            Target::metal(),
            "#include <metal_stdlib>\n",
            include_str!("callers/regrouping.metal"),
        ),
        (Target::wgsl(), "", include_str!("callers/regrouping.wgsl")),
    ] {
        let pasted = head.to_owned() + &functions(&graphs, &target);
        let results = |caller: &str| {
            let arguments = bytemuck::cast_slice(&[1e8_f32, 1.0, 0.0, 0.0, 0.0]);
            let bytes = run(&(pasted.clone() + caller), &target, arguments, 1);
            Vec::from_iter(bytes.as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)))
        };
        assert_eq!(results(caller), [0.0; 5], "{}", target.name);
        if target.language != Language::Wgsl {
            // Whether a WGSL compiler takes its chance depends on the device.
            assert_eq!(results(&caller.replace("params.zero", "0u")), [1.0; 5]);
        }
    }
}

fn functions(graphs: &[(&str, Graph)], target: &Target) -> String {
    let function = |(name, graph): &(&str, Graph)| {
        let lowered = actlow::lower(graph, target).unwrap();
        assert_eq!(
            lowered.report.verdict,
            Verdict::Proved,
            "{name} on {}",
            target.name
        );
        lowered.function(name).unwrap().source
    };
    graphs.iter().map(function).collect()
}

fn run(source: &str, target: &Target, arguments: &[u8], groups: usize) -> Vec<u8> {
    actlow_harness::validate(source, target)
        .and_then(|()| actlow_harness::run_by_hand(source, target, arguments, groups as u32))
        .unwrap_or_else(|cause| panic!("{source}\n{cause}"))
}

fn run_three(target: &Target, head: &str, caller: &str) {
    let graphs = THREE.map(|(name, source)| (name, text::parse(source).unwrap()));
    let mut rng = fastrand::Rng::with_seed(0);
    let inputs = graphs
        .each_ref()
        .map(|(_, graph)| Vec::from_iter(graph.inputs().iter().map(|input| draw(input, &mut rng))));
    let mut arguments = vec![0; ROWS * COLUMNS * SLOTS * SLOT];
    for (element, slots) in arguments.chunks_mut(SLOTS * SLOT).enumerate() {
        for (slot, tensor) in slots.chunks_mut(SLOT).zip(inputs.iter().flatten()) {
            let bytes = broadcast(tensor, element);
            slot[..bytes.len()].copy_from_slice(bytes);
        }
    }
    let source = [head, &functions(&graphs, target), caller].concat();
    let results = run(&source, target, &arguments, ROWS * COLUMNS);
    let mut slot = 0;
    for ((_, graph), inputs) in graphs.iter().zip(&inputs) {
        for (output, expected) in reference::evaluate(graph, inputs)
            .unwrap()
            .iter()
            .enumerate()
        {
            let got = column(&results, slot, &expected.rounded);
            assert_within_bar(graph, inputs, output, &got, expected, target);
            slot += 1;
        }
    }
}

/// The ends of the promise, ordinary values, and values of every size.
fn draw(input: &Input, rng: &mut fastrand::Rng) -> Tensor {
    let sizes = [("rows".into(), ROWS as u64), ("n".into(), COLUMNS as u64)];
    let (shape, admitted) = (input.ty.resolve(&sizes.into()).unwrap(), input.admitted());
    let dtype = input.ty.dtype;
    let value = |_| {
        let sign = if rng.bool() { 1.0 } else { -1.0 };
        let value = match rng.u8(..8) {
            0 => sign * f64::INFINITY,
            1 | 2 => sign * dtype.largest().powf(rng.f64()),
            _ => sign * (0.001 + 12.0 * rng.f64().powi(3)),
        };
        dtype.round(value.clamp(admitted.lo, admitted.hi))
    };
    Tensor::from_values(dtype, &shape, (0..shape.iter().product()).map(value)).unwrap()
}

/// The bytes of the element of `tensor` that one `element` of the results reads.
fn broadcast(tensor: &Tensor, element: usize) -> &[u8] {
    let position = match tensor.shape() {
        [] => 0,
        [ROWS] => element / COLUMNS,
        [COLUMNS] => element % COLUMNS,
        _ => element,
    };
    let width = tensor.dtype().bytes();
    &tensor.bytes()[position * width..][..width]
}

/// One slot of every element, as a tensor `like` another. The rest of the slot must be 0.
fn column(results: &[u8], slot: usize, like: &Tensor) -> Tensor {
    let bytes = results
        .chunks(SLOT)
        .skip(slot)
        .step_by(SLOTS)
        .flat_map(|slot| {
            let (own, rest) = slot.split_at(like.dtype().bytes());
            assert!(rest.iter().all(|&byte| byte == 0), "{slot:?}");
            own.iter().copied()
        });
    Tensor::from_bytes(like.dtype(), like.shape(), bytes.collect()).unwrap()
}

fn assert_within_bar(
    graph: &Graph,
    inputs: &[Tensor],
    output: usize,
    got: &Tensor,
    expected: &reference::Evaluated,
    target: &Target,
) {
    let name = format!("{} on {}", graph.outputs()[output].name, target.name);
    if !got.dtype().is_float() {
        return assert_eq!(*got, expected.rounded, "{name}");
    }
    assert!(expected.unresolved.is_empty(), "{name}");
    for (at, (value, &exact)) in got.values().zip(&expected.exact).enumerate() {
        let error = ulp_error(got.dtype(), value, exact, target.flushes);
        let kappa = || reference::condition(graph, inputs, output, &[at]).unwrap()[0];
        assert!(
            error <= allowed_ulp(1.0, 1) || error <= allowed_ulp(kappa(), 1),
            "{name}: element {at} is {value:e}, not {exact:e}"
        );
    }
}
