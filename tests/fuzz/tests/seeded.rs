//! A short run of each reader from a fixed seed.
//!
//! With `FUZZ_SECONDS` it lasts that long instead, from a new seed. Each file is then saved as
//! `FUZZ_LAST` before it is read, so that it outlives a crash, and `FUZZ_SEEDS` may name a folder of
//! more files to start from.

use actlow_fuzz::READERS;
use fastrand::Rng;
use std::time::{Duration, Instant};
use std::{env, fs, panic};

fn fuzz(name: &str, quick_runs: usize) {
    let reader = READERS.iter().find(|reader| reader.name == name).unwrap();
    let limit = env::var("FUZZ_SECONDS").map(|it| Duration::from_secs(it.parse().unwrap()));
    let mut rng = limit.as_ref().map_or(Rng::with_seed(1), |_| Rng::new());
    let mut files = (reader.seeds)();
    let more = env::var("FUZZ_SEEDS")
        .into_iter()
        .flat_map(|it| fs::read_dir(it).unwrap());
    files.extend(more.map(|entry| fs::read(entry.unwrap().path()).unwrap()));

    let (start, seeds, mut runs) = (Instant::now(), files.len(), 0);
    while limit
        .as_ref()
        .map_or(runs < quick_runs, |&limit| start.elapsed() < limit)
    {
        let [file, other] = [files.len(), seeds].map(|count| &files[rng.usize(..count)]);
        let (mutant, before) = ((reader.mutate)(file, other, &mut rng), Instant::now());
        if let Ok(path) = env::var("FUZZ_LAST") {
            fs::write(path, &mutant).unwrap();
        }
        let Ok(is_accepted) = panic::catch_unwind(|| (reader.read)(&mutant)) else {
            panic!("the file was \"{}\"", mutant.escape_ascii());
        };
        assert!(
            limit.is_err() || before.elapsed().as_secs() < 10,
            "a file takes too long"
        );
        files.extend(is_accepted.then_some(mutant));
        runs += 1;
        if runs % 1000 == 0 {
            println!("{runs} files read, {} accepted", files.len() - seeds);
        }
    }
    let (accepted, fair) = (files.len() - seeds, runs / 10..runs - runs / 10);
    assert!(
        fair.contains(&accepted),
        "{accepted} of {runs} are accepted"
    );
}

#[test]
fn graph() {
    fuzz("graph", 10_000);
}

#[test]
fn onnx() {
    fuzz("onnx", 5_000);
}

#[cfg(feature = "mlir")]
#[test]
fn mlir() {
    fuzz("mlir", 2_000);
}

/// Blaming the body taught the reader nothing, and so it started again without end.
#[cfg(feature = "mlir")]
#[test]
fn an_mlir_map_that_leaves_its_operand_is_blamed_on_its_own_op() {
    let module = "func.func @f(%x: tensor<?x4xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
      %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i, 9)>, affine_map<(i) -> (i)>],
          iterator_types = [\"parallel\"]} ins(%x : tensor<?x4xf32>) outs(%y : tensor<?xf32>) {
      ^bb0(%a: f32, %b: f32):
        %e = math.exp %a : f32
        linalg.yield %e : f32
      } -> tensor<?xf32>
      return %r : tensor<?xf32>
    }";
    let document = actlow_import::mlir::Document::parse(module).unwrap();
    let why = &document.functions[0].unread[0].message;
    assert!(why.starts_with("`linalg.generic` is not read"), "{why}");
}
