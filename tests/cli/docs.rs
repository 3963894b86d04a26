//! The manual and the examples say what the product does.

use crate::{Folder, ROOT};
use actlow::{DType, Tensor, reference, text};
use std::fs;

const GRAPHS: &str = include_str!("../../docs/graphs.md");
const README: &str = include_str!("../../README.md");
const COMMAND: &str = include_str!("../../docs/command.md");

#[test]
fn every_op_is_documented_and_every_example_parses() {
    for signature in text::signatures() {
        assert!(GRAPHS.contains(&format!("`{signature}`")), "{signature}");
    }
    let examples: Vec<_> = GRAPHS
        .split("```python\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert!(!examples.is_empty());
    for example in examples {
        assert_eq!(text::format(example).unwrap(), example);
    }
}

/// In a table with five columns, the last three are headed by an `x` and hold the op's value there.
#[test]
fn the_tables_of_edge_values_are_right() {
    let mut heading = Vec::new();
    let mut checked = 0;
    for line in GRAPHS.lines() {
        let cells: Vec<_> = line
            .split('|')
            .map(|cell| cell.trim_matches([' ', '`']))
            .collect();
        match cells[..] {
            ["", "Op", _, a, b, c, ""] => heading = vec![a, b, c],
            ["", op, _, a, b, c, ""] if op.contains('(') => {
                for (x, claimed) in heading
                    .iter()
                    .zip([a, b, c])
                    .filter(|(_, claimed)| !claimed.is_empty())
                {
                    let (got, claimed) = (value_of(op, x), claimed.parse::<f64>().unwrap());
                    let agrees = got == claimed
                        || (got - claimed).abs() < 1e-4
                        || (got.is_nan() && claimed.is_nan());
                    assert!(agrees, "{op} at {x} is {got}, not {claimed}");
                    checked += 1;
                }
            }
            _ => {}
        }
    }
    assert!(checked > 100);
}

fn value_of(op: &str, x: &str) -> f64 {
    let elements: Vec<f64> = x
        .split(['[', ']', ',', ' '])
        .filter_map(|word| word.parse().ok())
        .collect();
    let x = Tensor::from_values(DType::F32, &[elements.len()], elements).unwrap();
    let graph = text::parse(&format!("input x: f32[n]\noutput y = {op}")).unwrap();
    reference::evaluate(&graph, &[x]).unwrap()[0].exact[0]
}

#[test]
fn the_manual_has_every_command_and_shows_real_output() {
    let folder = Folder::with_example("gelu_new.graph");
    for command in folder.commands() {
        assert!(COMMAND.contains(&format!("`{command}")), "{command}");
    }
    let report = folder
        .actlow("check gelu_new.graph --target metal", 1)
        .stdout;
    let (first_finding, _) = report.split_once("\n\n").unwrap();
    for page in [COMMAND, &README.replace("--> examples/", "--> ")] {
        assert!(page.contains(first_finding), "{first_finding}");
    }
}

#[test]
fn every_example_is_tidy_and_lowers_to_a_proof() {
    let files = fs::read_dir(format!("{ROOT}/examples"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let names: Vec<_> = files.filter(|name| name.ends_with(".graph")).collect();
    assert!(!names.is_empty());
    for name in names {
        let folder = Folder::with_example(&name);
        assert_eq!(
            folder.actlow(&format!("fmt {name}"), 0).stdout,
            folder.read(&name)
        );
        folder.actlow(&format!("lower {name} -o out --require-proof"), 0);
    }
}
