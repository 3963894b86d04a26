//! A draw depends on its seed and its position, and on nothing else.

use crate::{emitted, lowered, parsed, sample, simulated, tiled, whole};
use actlow::{DType, Device, Graph, Target, Tensor, reference, text};

/// No `f64` holds it.
const SEED: i64 = -0x1234_5678_9abc_def1;

fn meaning(graph: &Graph, inputs: &[Tensor]) -> Vec<Tensor> {
    let results = reference::evaluate(graph, inputs).unwrap();
    results.into_iter().map(|result| result.rounded).collect()
}

/// Random123's vector for a counter and a key of zero.
#[test]
fn the_first_draws_are_the_top_bits_of_the_published_block() {
    let block = [0x6627e8d5_u32, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8];
    for (dtype, digits) in [("f32", 24), ("f16", 11), ("bf16", 8)] {
        let odd = |word: u32| f64::from(word >> (32 - digits) | 1) / f64::from(1 << digits);
        let source = format!("output u = uniform([4], 0, dtype={dtype})");
        assert_eq!(sample(&source, &[]), block.map(odd));
        assert_eq!(meaning(&parsed(&source), &[])[0].to_vec(), block.map(odd));
    }
}

#[test]
fn every_target_gives_the_bits_of_the_reference_at_any_size_and_offset() {
    let graph = parsed(
        "input like: f32[n]
        input seed: i64[]
        input start: i64[]
        output single = uniform([n], seed, offset=start)
        output half = uniform([n], seed, offset=start, dtype=f16)
        output brain = uniform([n], seed, offset=7, dtype=bf16)",
    );
    // Each place in a block, and carries out of the low word, out of its block, and out of the top.
    let starts = [0, 1, 2, 3, (1 << 32) - 6, (1 << 34) - 5, -7];
    for target in Target::all() {
        let program = lowered(&graph, &target);
        let text = emitted(&program);
        let erratic = Device::sim(Some(1)).load(&program).unwrap();
        for (start, n) in starts.into_iter().zip([2051, 1, 8, 77, 40, 27, 16]) {
            let inputs = [tiled(DType::F32, &[n], &[0.0]), whole(SEED), whole(start)];
            let expected = meaning(&graph, &inputs);
            for kernels in [&text, &erratic] {
                let outputs = kernels.run(&inputs).unwrap().outputs;
                assert!(outputs == expected, "{} at {start}", target.name);
            }
        }
    }
}

#[test]
fn chunks_join_into_the_whole() {
    let chunk = |count: usize, start: i64| {
        let source = format!("output e = exponential([{count}], {SEED}, offset={start})");
        sample(&source, &[])
    };
    let base = (1 << 60) + 1;
    let pieces = [chunk(9, base), chunk(1, base + 9), chunk(30, base + 10)];
    assert_eq!(pieces.concat(), chunk(40, base));
}

#[test]
fn a_size_or_a_sum_may_be_the_offset() {
    let graph = parsed(
        "input like: f32[n]
        input seed: i64[]
        output second = uniform([n], seed, offset=n)
        output joined = slice(uniform([2 * n], seed), 0, n)
        output own = uniform([n], seed)
        output next = uniform([n], seed + 1)",
    );
    let inputs = |seed| [tiled(DType::F32, &[6], &[0.0]), whole(seed)];
    let expected = meaning(&graph, &inputs(SEED));
    assert_eq!(expected[0], expected[1]);
    assert_eq!(expected[3], meaning(&graph, &inputs(SEED + 1))[2]);
    let run = simulated(&lowered(&graph, &Target::wgsl())).run(&inputs(SEED));
    assert_eq!(run.unwrap().outputs, expected);
}

/// Maxima are exact, so each schedule must give the very bits.
#[test]
fn a_draw_keeps_its_position_in_any_kernel() {
    let expressions = [
        "max(maximum(x, uniform([rows, n], 5, offset=3)), axis=1)",
        "max(maximum(x, uniform([rows, n], 5)), axis=0)",
        "min(maximum(x, uniform([rows, 1], 5)), axis=1)",
        "cummax(maximum(x, uniform([rows, n], 5)), axis=1)",
        "maximum(x, transpose(uniform([n, rows], 5)))",
        "maximum(x, uniform([n], 5))",
        "gather(uniform([rows, n], 5), 1, minimum(iota([rows, n], 1) * 3, 11))",
        "embedding(iota([rows]) * 2, uniform([16, n], 5, offset=1))",
        "maximum(x, uniform([], 5, offset=2))",
    ];
    for expression in expressions {
        for (rows, n) in [(5, 24), (8, 13), (3, 197), (2, 300)] {
            let source = format!("input x: f32[rows, n]\noutput y = {expression}");
            let mut graph = parsed(&source);
            graph.promise_dim("n", n..=n).unwrap();
            graph.promise_dim("rows", 1..=8).unwrap();
            let inputs = [tiled(DType::F32, &[rows, n as usize], &[0.0])];
            let run = simulated(&lowered(&graph, &Target::ptx(80))).run(&inputs);
            let outputs = run.unwrap().outputs;
            assert!(outputs == meaning(&graph, &inputs), "{expression}, {n}");
        }
    }
}

/// A block takes two high products in each of ten rounds, less one of a zero in the first.
#[test]
fn one_block_serves_four_neighbours() {
    let graph = parsed("input seed: i64[]\noutput u = uniform([1024, 96], seed)");
    let kernels = actlow::lower(&graph, &Target::ptx(80)).unwrap();
    assert!(kernels.manifest.kernels[0].summary.contains("vectors of 4"));
    assert_eq!(kernels.sources[0].matches("mul.hi").count(), 19);
}

#[test]
fn draws_print_as_they_parse() {
    let source = "\
input x: f16[n]
input seed: i64[]
output a = uniform([n, 2], -3, offset=9007199254740993, dtype=bf16)
output b = uniform([], seed)
output c = exponential([n], seed, offset=4, dtype=f16)
output d = gumbel_softmax(x, seed, tau=0.5, hard=true)
";
    assert_eq!(text::print(&parsed(source)), source);
}

#[test]
fn a_wrong_call_names_its_cause() {
    let mistakes = [
        ("uniform([n], 0.5)", "`seed` must be a whole number"),
        ("uniform([n], 2 ** 63)", "fits i64"),
        ("uniform([n], x)", "integer scalar, not f32[n]"),
        ("uniform([n], 1, offset=ids)", "`offset` must be an integer"),
        ("uniform([n], 1, dtype=i32)", "not i32"),
        ("uniform([n])", "needs `seed`"),
        ("exponential([n], 1, dtype=bool)", "needs a float type"),
        ("gumbel_softmax(ids, 1)", "needs float logits"),
        ("gumbel_softmax(x, 1, tau=0)", "`tau` above 0"),
        ("gumbel_softmax(x, 1, axis=1)", "no axis 1"),
    ];
    for (call, cause) in mistakes {
        let source = format!("input x: f32[n]\ninput ids: i64[n]\noutput y = {call}");
        let error = text::parse(&source).unwrap_err().to_string();
        assert!(error.contains(cause), "{call}: {error}");
    }
}
