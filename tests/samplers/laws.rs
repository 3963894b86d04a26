//! The draws follow their distributions. Each seed is fixed, and each test is at the 0.1% level.

use crate::{sample, tiled};
use actlow::DType;

const COUNT: usize = 20_000;

/// Kolmogorov's and Smirnov's statistic passes 1.95 / √n once in a thousand samples.
fn fits(mut values: Vec<f64>, cumulative: impl Fn(f64) -> f64) -> bool {
    values.sort_by(f64::total_cmp);
    let count = values.len() as f64;
    values.iter().enumerate().all(|(rank, &value)| {
        let gap = (cumulative(value) - (rank as f64 + 0.5) / count).abs() + 0.5 / count;
        gap < 1.95 / count.sqrt()
    })
}

/// Pearson's statistic, for the `classes` drawn and the share that each should have.
fn chi_square(classes: impl Iterator<Item = usize>, shares: &[f64]) -> f64 {
    let mut counts = vec![0.0; shares.len()];
    classes.for_each(|class| counts[class] += 1.0);
    let total: f64 = counts.iter().sum();
    let term = |(count, share): (&f64, &f64)| (count - total * share).powi(2) / (total * share);
    counts.iter().zip(shares).map(term).sum()
}

#[test]
fn uniform_and_exponential_draws_have_their_laws() {
    for dtype in ["f32", "f16", "bf16"] {
        let draws = |op| {
            sample(
                &format!("output y = {op}([{COUNT}], 1, dtype={dtype})"),
                &[],
            )
        };
        assert!(fits(draws("uniform"), |u| u), "{dtype}");
        assert!(fits(draws("exponential"), |e| 1.0 - (-e).exp()), "{dtype}");
        assert!(!fits(draws("uniform"), |u| u.powf(1.1)), "{dtype}");
    }
}

#[test]
fn neighbours_in_a_stream_and_in_neighbouring_streams_are_independent() {
    let draws = |arguments| sample(&format!("output y = uniform([{COUNT}], {arguments})"), &[]);
    let own = draws("2");
    for other in ["2, offset=1", "2, offset=4", "3", "2 + 2 ** 32"] {
        let pairs = own.iter().zip(draws(other));
        let cells = pairs.map(|(a, b)| 4 * (4.0 * a) as usize + (4.0 * b) as usize);
        // The 0.1% point for 15 degrees of freedom.
        assert!(chi_square(cells, &[1.0 / 16.0; 16]) < 37.70, "{other}");
    }
}

#[test]
fn classes_are_chosen_as_often_as_softmax_says() {
    let logits = [0.0, 1.0, -2.0, 0.5, 2.0];
    let total: f64 = logits.iter().map(|x: &f64| x.exp()).sum();
    let shares = logits.map(|x| x.exp() / total);
    let x = [tiled(DType::F32, &[COUNT / 4, 5], &logits)];
    for options in ["hard=true", "tau=1", "tau=0.3", "tau=4, hard=true"] {
        let source = format!("input x: f32[rows, 5]\noutput y = gumbel_softmax(x, 4, {options})");
        let rows = sample(&source, &x);
        let largest = |row: &[f64]| (0..5).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap();
        // The 0.1% point for 4 degrees of freedom.
        let statistic = chi_square(rows.chunks(5).map(largest), &shares);
        assert!(statistic < 18.47, "{options}: {statistic}");
    }
}

/// With two classes, `tau` times the log-odds is logistic about the difference of the logits.
#[test]
fn soft_samples_have_the_concrete_law() {
    let x = [tiled(DType::F32, &[COUNT / 2, 2], &[1.25, 0.5])];
    for tau in [1.0, 0.5, 3.0] {
        let source = format!("input x: f32[rows, 2]\noutput y = gumbel_softmax(x, 6, tau={tau})");
        let rows = sample(&source, &x);
        let odds = rows.chunks(2).map(|row| tau * (row[0] / row[1]).ln());
        assert!(fits(odds.collect(), |z| 1.0 / (1.0 + (0.75 - z).exp())));
    }
}
