//! Reductions over segments.

use super::{Data, as_text, on_the_simulator, validate};
use actlow_runtime::Executable;

fn embedding_bag(dtype: &str, width: &str, mode: &str) -> String {
    format!(
        "input w: {dtype}[13, {width}]\ninput ids: i32[n]\ninput offsets: i64[bags]
        output y = cast(embedding_bag(ids, cast(w, f32), offsets, mode=\"{mode}\"), {dtype})"
    )
}

/// Bags of these lengths.
fn bags(lengths: &[u64], width: u64) -> Data<'_> {
    let sizes = [
        ("n", lengths.iter().sum()),
        ("bags", lengths.len() as u64),
        ("d", width),
    ];
    let offset = |bag| lengths[..bag].iter().sum::<u64>() as f64;
    Data::at(&sizes)
        .drawing("ids", 0, 13)
        .with("offsets", offset)
}

#[test]
fn bags_around_the_length_of_a_step() {
    for (dtype, width, mode) in [
        ("f32", "d", "sum"),
        ("f16", "d", "max"),
        ("bf16", "1", "sum"),
    ] {
        let executables = on_the_simulator(&embedding_bag(dtype, width, mode));
        for width in [3, 8] {
            for lengths in [&[][..], &[0], &[1], &[0, 31, 0, 32, 33, 5, 0]] {
                bags(lengths, width).check(&executables);
            }
        }
        bags(&[2, 0, 9], 8).check_views(&executables);
    }
}

#[test]
fn the_emitted_text_folds_short_and_long_bags() {
    let executables = as_text(&embedding_bag("f32", "4", "sum"));
    for (lengths, launches) in [(&[3, 0, 1100][..], 1), (&[1023, 1025, 1024], 2)] {
        let data = bags(lengths, 4);
        assert_eq!(data.launches(&executables[0]).len(), launches);
        data.check(&executables);
    }
    validate(&executables);
}

#[test]
fn a_bag_has_the_same_bits_in_any_batch_and_any_number_of_launches() {
    const LONG: u64 = 34_000;
    let source = "input v: f32[n, 2]\ninput offsets: i32[bags]
        output y = segments(v, checked(offsets, n, rule=\"offsets\"), 0, reduce=\"sum\")";
    let last_bag = |executable: &Executable, lengths: &[u64], launches| {
        let before = 2 * (lengths.iter().sum::<u64>() - LONG) as usize;
        let term = move |at: usize| {
            f64::from(fastrand::Rng::with_seed(at.wrapping_sub(before) as u64).f32())
        };
        let data = bags(lengths, 2).with("v", term);
        assert_eq!(data.launches(executable).len(), launches);
        let sum = data.outputs(executable)[0].value(2 * lengths.len() - 2);
        let exact: f64 = (0..LONG as usize).map(|nth| term(before + 2 * nth)).sum();
        assert!((sum / exact - 1.0).abs() < 1e-6, "{sum} is not {exact}");
        sum
    };
    let among_many = [vec![1; 40], vec![LONG]].concat();
    for executable in on_the_simulator(source) {
        let alone = last_bag(&executable, &[LONG], 3);
        assert_eq!(last_bag(&executable, &[1500, LONG], 3), alone);
        assert_eq!(last_bag(&executable, &among_many, 1), alone);
    }
}

#[test]
fn unchecked_offsets_may_overlap_or_lie_outside() {
    for (dtype, fold) in [("i64", "sum"), ("f32", "min")] {
        let source = format!(
            "input v: {dtype}[2, 9, 3]\ninput offsets: i32[7]
            output y = segments(v, offsets, 1, reduce=\"{fold}\")"
        );
        let data = Data::at(&[]).listing("offsets", &[2, 8, 0, 5, -1, 10, 4]);
        data.check(&on_the_simulator(&source));
    }
}
