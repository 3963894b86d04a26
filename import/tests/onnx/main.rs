//! Reading ONNX files, and computing them on the reference.

mod limits;
mod reading;
mod writer;

use actlow_import::net::Run;
use actlow_import::onnx::Model;
use actlow_ir::{Error, Tensor};

fn read(text: &str) -> Result<Model, Error> {
    Model::read(writer::model(text), |path| {
        Err(Error::new(format!("no file {path}")))
    })
}

#[track_caller]
fn assert_refused(text: &str, cause: &str) {
    let error = read(text).and_then(|model| model.net()).unwrap_err();
    assert!(error.message.contains(cause), "{error}");
}

fn numbers<T: std::str::FromStr<Err: std::fmt::Debug>>(words: &[&str]) -> Vec<T> {
    words.iter().map(|word| word.parse().unwrap()).collect()
}

/// Each paragraph of `operators.txt` is a model. Its inputs are named sizes, at which it must read
/// too, followed by the shape of the data. The expected results are onnxruntime's.
#[test]
fn operators_compute_what_onnxruntime_does() {
    let cases: Vec<_> = include_str!("operators.txt").split("\n\n").collect();
    assert!(cases.len() > 30);
    for case in cases {
        let model = read(case).unwrap_or_else(|error| panic!("{case}\n{error}"));
        let lines = |first: &'static str| {
            case.lines()
                .map(|line| Vec::from_iter(line.split_whitespace()))
                .filter(move |words| words[0] == first)
        };
        let tensor = |(words, input): (Vec<&str>, &actlow_import::onnx::Input)| {
            let shape: Vec<usize> = numbers(&writer::items(words[4]));
            let values = numbers::<f64>(&words[5..])
                .into_iter()
                .cycle()
                .take(shape.iter().product());
            Tensor::from_values(input.format.dtype(), &shape, values).unwrap()
        };
        let inputs: Vec<_> = lines("input").zip(model.inputs()).map(tensor).collect();
        let symbolic = model
            .net()
            .unwrap_or_else(|error| panic!("{case}\n{error}"));
        assert!(
            symbolic.sites.iter().all(|site| site.unread.is_none()),
            "{case}\n{:?}",
            symbolic.sites
        );
        let results = model
            .net_on(&inputs)
            .and_then(|net| Run::reference(&net))
            .unwrap_or_else(|error| panic!("{case}\n{error}"));
        assert_eq!(results.len(), lines("expect").count(), "{case}");
        for (result, words) in results.iter().zip(lines("expect")) {
            assert_eq!(
                result.shape(),
                numbers::<usize>(&writer::items(words[1])),
                "{case}"
            );
            for (got, right) in result.values().zip(numbers::<f64>(&words[2..])) {
                assert!(
                    got == right || (got - right).abs() <= 1e-5 + 1e-4 * right.abs(),
                    "{case}\n{:?}",
                    result.to_vec()
                );
            }
        }
    }
}
