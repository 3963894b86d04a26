//! The experiment must be able to fail.

use super::*;
use crate::{DType, text};

fn case(source: &str) -> Case {
    Case::new("case", text::parse(source).unwrap(), Vec::new())
}

fn experiment() -> Experiment {
    Experiment::new(&Device::sim(None), &Target::metal())
}

const INDEX_ADD: &str = "
input x: f32[9, 4]
input ids: i64[200]
input v: f32[200, 4]
output y = index_add(x, 0, ids, v)";

#[test]
fn unordered_sums_drift_in_every_type_and_ordered_ones_do_not() {
    for dtype in ["f32", "f16", "bf16"] {
        let row = experiment().run(&case(&INDEX_ADD.replace("f32", dtype).replace("4]", "32]")));
        assert_eq!(row.repeated, Outcome::Identical);
        assert!(matches!(row.unordered, Some(Outcome::Drift(_))), "{dtype}");
    }
}

#[test]
fn a_seed_repeats_its_orders_and_another_has_others() {
    let case = case(INDEX_ADD);
    let run = |seed| {
        Experiment {
            seed,
            ..experiment()
        }
        .run(&case)
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(2));
}

#[test]
fn a_sum_that_is_exact_is_inconclusive_and_a_map_has_no_unordered_form() {
    let exact = experiment().run(&case("input x: f32[99]\noutput y = sum(sign(x))"));
    assert_eq!(exact.unordered, Some(Outcome::Identical));
    assert!(exact.passes());
    let map = experiment().run(&case("input x: f32[99]\noutput y = x * 3"));
    assert_eq!(map.unordered, None);
}

#[test]
fn a_row_that_depends_on_its_batch_is_caught() {
    // By the size of the batch, and by the row's place in it.
    for term in ["rows", "iota([rows, 3])"] {
        let source = format!("dim rows in [1, 8]\ninput x: f32[rows, 3]\noutput y = x + {term}");
        let mut case = case(&source);
        assert!(case.batches.is_empty());
        case.batches.push("rows".into());
        let row = experiment().run(&case);
        assert_eq!(row.repeated, Outcome::Identical);
        assert!(matches!(&row.batch, Some(Outcome::Drift(drift)) if drift.index == [7, 0]));
        assert!(!row.passes());
    }
}

#[test]
fn only_a_dimension_that_nothing_mixes_is_a_batch() {
    let batches = |expression| {
        case(&format!(
            "input x: f32[a, b]\ninput w: f32[b, c]\noutput y = {expression}"
        ))
        .batches
    };
    assert_eq!(batches("x * 2"), ["a", "b"]);
    assert_eq!(batches("softmax(x, axis=1)"), ["a"]);
    assert_eq!(batches("matmul(x, w)"), ["a", "c"]);
    assert_eq!(batches("cumsum(x, 0) / b"), [""; 0]);
}

#[test]
fn a_bad_index_is_an_error_that_names_it() {
    let ids = Tensor::from_values(DType::I64, &[200], (0..200).map(f64::from)).unwrap();
    let graph = text::parse(INDEX_ADD).unwrap();
    let row = experiment().run(&Case::new("case", graph, vec![None, Some(ids)]));
    assert!(
        matches!(&row.repeated, Outcome::Error(error) if error.to_string().contains("ids[9] = 9"))
    );
    assert!(!row.passes());
}

/// An output of zeros or infinities would be identical in any order.
#[test]
fn the_matrix_has_results_worth_comparing() {
    for case in Case::matrix().iter().filter(|it| it.dtype() == DType::F16) {
        for inputs in inputs::draw(case, 0).unwrap() {
            let results = crate::reference::evaluate(&case.graph, &inputs).unwrap();
            for (output, result) in case.graph.outputs().iter().zip(results) {
                let mut values = result.rounded.values();
                let is_telling = values.clone().all(f64::is_finite) && values.any(|x| x != 0.0);
                assert!(is_telling, "{} of {}", output.name, case.name());
            }
        }
    }
}

/// The operators take the three types in turn, which keeps this quick.
#[test]
fn every_operator_is_identical_on_the_simulator() {
    let matrix = Case::matrix();
    let operators = matrix.chunks(3).enumerate();
    let cases: Vec<_> = operators
        .map(|(nth, types)| types[nth % 3].clone())
        .collect();
    let experiment = Experiment {
        runs: 2,
        ..experiment()
    };
    for (case, row) in cases.iter().zip(experiment.run_all(&cases, || {})) {
        assert!(row.passes(), "{}: {row:?}", case.name());
    }
}
