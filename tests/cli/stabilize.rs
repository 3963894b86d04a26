//! `stabilize` changes what is unproved, and nothing else.

use crate::Folder;

/// Stabilises `source`, asserts that doing so again changes nothing, and returns the new text.
fn stabilized(source: &str, options: &str, verdict: &str) -> String {
    let folder = Folder::with_graph(source);
    let report = folder
        .actlow(
            &format!("stabilize g.graph -o once.graph --json {options}"),
            0,
        )
        .json();
    assert_eq!(report["verdict"], verdict, "{}", folder.read("once.graph"));
    folder.actlow(&format!("stabilize once.graph -o twice.graph {options}"), 0);
    assert_eq!(folder.read("once.graph"), folder.read("twice.graph"));
    folder.read("once.graph")
}

#[test]
fn a_proved_file_keeps_every_byte() {
    let source = "\u{feff}input x:f32[n] in[-8,8]  # odd\r\n\r\nunused=x\r\noutput y=( exp(x)-1 )";
    assert_eq!(stabilized(source, "", "proved"), source);
}

#[test]
fn only_the_statement_that_faults_is_replaced() {
    let before = "# A block.\ninput x: f32[rows, 8] in [-1e3, 1e3]\nh = 2*x+1  # safe\n\n";
    let after = "  # the activation\n\n# The gate.\noutput y = a  *  (x/4)\n";
    let source = format!("{before}a = log(1 + exp(h)){after}");
    let text = stabilized(&source, "", "proved");
    let middle = text
        .strip_prefix(before)
        .and_then(|rest| rest.strip_suffix(after));
    assert!(
        middle.is_some_and(|middle| middle.contains("(h") && !middle.contains("(x")),
        "{text}"
    );
}

#[test]
fn a_fault_is_cured_where_it_can_be_and_the_values_stay() {
    let source = "input x: f32[n]\r\nx = exp(x)  # too large\r\nn = sum(x)\r\noutput y = x / n\r\n";
    let text = stabilized(source, "", "proved");
    assert!(
        text.contains("# too large\r\n")
            && !text.contains("x = exp(x)")
            && !text.contains("n = sum"),
        "{text}"
    );
    assert_eq!(text.matches('\n').count(), text.matches("\r\n").count());

    let folder = Folder::with_graph(&text);
    folder.save(&[2], &[1000.0, 1000.0]);
    folder.actlow(
        "run g.graph --as-written --target metal --inputs in.npz -o out.npz",
        0,
    );
    assert_eq!(folder.load::<f32>("y").1, [0.5, 0.5]);
}

#[test]
fn an_early_cure_does_not_block_a_later_one() {
    let source =
        "input x: f32[n] in [-1e30, 1e30]\np = sigmoid(x)\noutput y = log(p) - log(1 - p) / 2\n";
    stabilized(source, "--target metal", "proved");
}

#[test]
fn what_cannot_be_cured_stays_and_is_no_error() {
    let hopeless = "input x: f32[n]\noutput z = exp(x)\n";
    let text = stabilized(
        &format!("{hopeless}output y = tanh(x)\n"),
        "--target metal",
        "refuted",
    );
    assert!(
        text.starts_with(hopeless) && !text.contains("y = tanh(x)"),
        "{text}"
    );
}

#[test]
fn promises_from_the_command_line_go_into_the_file() {
    let text = stabilized(
        "input x: f32[n]  # data\noutput y = sum(exp(x))\n",
        "--range x=-1..1 --dim n=1..8",
        "proved",
    );
    assert_eq!(
        text,
        "dim n in [1, 8]\ninput x: f32[n] in [-1, 1]  # data\noutput y = sum(exp(x))\n"
    );
}

#[test]
fn a_bare_tanh_gets_a_clamp_and_no_more() {
    let text = stabilized("input x: f32[n]\noutput y = tanh(x)\n", "", "proved");
    assert_eq!(
        text,
        "input x: f32[n]\noutput y = tanh(clamp(x, -10, 10))\n"
    );
}

#[test]
fn a_chain_that_rebinds_one_name_is_cured_layer_by_layer() {
    let layers = "x = tanh(100 * x)\n".repeat(40);
    let source = format!("input x: f32[n] in [-1, 1]\n{layers}output y = x\n");
    let text = stabilized(&source, "--target metal", "proved");
    assert_eq!(text.matches("x = tanh(clamp(").count(), 40, "{text}");
}

#[test]
fn a_cure_may_need_a_value_whose_name_is_bound_again() {
    let source = "input x: f32[n] in [-1e9, 1e9]\nx = exp(x)\nx = 1 + x\noutput y = log(x)\n";
    let text = stabilized(source, "", "proved");
    assert!(!text.contains("exp(x)"), "{text}");
}

#[test]
fn a_gradient_is_replaced_whole_and_what_it_differentiates_is_not() {
    let source = "input x: f32[n]\ns = log(1 + exp(x))\noutput y = grad(s, x)\n";
    let folder = Folder::with_graph(&stabilized(source, "--target metal", "proved"));
    folder.save(&[3], &[-200.0, 0.0, 200.0]);
    folder.actlow(
        "run g.graph --as-written --target metal --inputs in.npz -o out.npz",
        0,
    );
    assert_eq!(folder.load::<f32>("y").1, [0.0, 0.5, 1.0]);
}
