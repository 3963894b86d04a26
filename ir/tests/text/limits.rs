//! Past a limit, a graph is refused by that limit's name. Within them all, it needs little stack.

use crate::{assert_same, parsed};
use actlow_ir::{Builder, DType, Type, text};

fn on_a_stack(bytes: usize, work: impl FnOnce() + Send) {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(bytes);
        thread.spawn_scoped(scope, work).unwrap();
    });
}

#[track_caller]
fn assert_refused(lines: &str, limit: &str) {
    let message = match text::parse(&format!("input x: f32[n]\n{lines}\noutput last = x")) {
        Ok(_) => "it is accepted".into(),
        Err(error) => error.message,
    };
    assert!(message.contains(limit), "{lines:.100}\n{message:.200}");
}

fn numbered(count: usize, each: impl Fn(usize) -> String) -> String {
    (0..count).map(each).collect()
}

#[test]
fn nesting_is_read_up_to_its_limit_and_refused_past_it() {
    let nests = [
        ("(", ")"),
        ("exp(", ")"),
        ("torch.exp(", ")"),
        ("x.maximum(", ")"),
        ("-", ""),
        ("x ** ", ""),
        ("where(", " * x + x < x, x, x)"),
        ("(", " * x + x).exp().abs()"),
    ];
    on_a_stack(2 << 20, || {
        for (open, close) in nests {
            let nested = |depth| format!("y = {}x{}", open.repeat(depth), close.repeat(depth));
            let source = format!("input x: f32[n]\noutput {}", nested(99));
            assert_same(&parsed(&text::format(&source).unwrap()), &parsed(&source));
            assert_refused(&nested(101), "limit of 100");
            assert_refused(&nested(20_000), "limit of 100");
        }
        assert_refused(
            &format!("y = {0}x{1}", "[".repeat(999), "]".repeat(999)),
            "limit of 100",
        );
        assert_refused(&format!("y = {}x", "(".repeat(20_000)), "never closed");
    });
}

#[test]
fn chains_may_be_long() {
    on_a_stack(256 << 10, || {
        for link in [" + x", " * x", " < x", ".sin()", "\nx = sin(x)"] {
            let source = format!(
                "input x: f32[n]\nx = x{}\noutput y = x\n",
                link.repeat(10_000)
            );
            let graph = parsed(&source);
            assert_same(&parsed(&text::print(&graph)), &graph);
            assert_eq!(text::format(&source).unwrap(), source);
        }
    });
}

#[test]
fn a_huge_power_takes_few_nodes() {
    for power in [
        "x ** 1000000",
        "x ** 9223372036854775806",
        "x * 10 ** 10 ** 10",
    ] {
        let graph = parsed(&format!("input x: f32[n]\noutput y = {power}"));
        assert!(graph.nodes().len() < 200, "{power}");
    }
}

#[test]
fn a_constant_at_the_limits_prints_as_what_reads_back() {
    for constant in [
        "1000e999",
        "7 / 1000e999",
        "3 / 2 ** 1200",
        "1.25 ** 790",
        "4 ** 800",
    ] {
        let graph = parsed(&format!("input x: f32[n]\noutput y = x * ({constant})"));
        assert_same(&parsed(&text::print(&graph)), &graph);
    }
}

#[test]
fn each_limit_is_named() {
    let sums = numbered(16, |axis| format!("a{axis} + 1, "));
    let dims = numbered(16, |axis| format!("input v{axis}: f32[a{axis}]\n"));
    for (lines, limit) in [
        ("#".repeat(8 << 20), "limit of 8 MiB"),
        ("y = x * 1e999999999".into(), "limit of ±1000"),
        ("y = x * 1e-99999999999999999999".into(), "limit of ±1000"),
        (format!("y = {}", "1".repeat(1101)), "limit of 1100"),
        (format!("y = [{}]", "x, ".repeat(1025)), "limit of 1024"),
        (format!("input z: f32[{}]", "1, ".repeat(17)), "limit of 16"),
        (
            format!("y = reshape(x, [{}-1])", "1, ".repeat(16)),
            "limit of 16",
        ),
        ("input z: f32[2 ** 24, 2 ** 24, 2]".into(), "limit of 2^48"),
        ("x = concat([x, x])\n".repeat(49), "limit of 2^48"),
        (
            format!("{dims}y = reshape(x, [{sums}])"),
            "limit of 1024 terms",
        ),
        (
            format!("{dims}y = sum(iota([{sums}]))"),
            "limit of 1024 terms",
        ),
        (
            "y = x\n".to_owned() + &"y = grad(tanh(y), x)\n".repeat(40),
            "limit of 2^17",
        ),
    ] {
        assert_refused(&lines, limit);
    }
}

#[test]
fn a_builder_has_the_same_limits() {
    let refusal = |build: fn(&Builder)| {
        let builder = Builder::new();
        build(&builder);
        builder.finish().unwrap_err().message
    };
    let nodes = refusal(|builder| {
        let x = builder.input("x", Type::scalar(DType::F32));
        builder.output("y", (0..1 << 20).fold(x, |y, _| y.fence()));
    });
    assert!(nodes.contains("limit of 2^20 nodes"), "{nodes}");
    let outputs = refusal(|builder| {
        (0..=1 << 14).for_each(|number| builder.output(&number.to_string(), 1.0));
    });
    assert!(outputs.contains("limit of 2^14 outputs"), "{outputs}");
    let inputs = refusal(|builder| {
        for number in 0..=1 << 14 {
            builder.input(&number.to_string(), Type::scalar(DType::F32));
        }
    });
    assert!(inputs.contains("limit of 2^14 inputs"), "{inputs}");
}
