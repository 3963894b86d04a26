//! The reader that `FUZZ_READER` names, under libFuzzer. Its seeds go to the folder `FUZZ_CORPUS`.

#![no_main]

use actlow_fuzz::{READERS, Reader};
use libfuzzer_sys::{fuzz_mutator, fuzz_target, fuzzer_mutate};
use std::sync::LazyLock;

static READER: LazyLock<&Reader> = LazyLock::new(|| {
    let name = std::env::var("FUZZ_READER").unwrap_or_default();
    let reader = READERS.iter().find(|reader| reader.name == name);
    reader.expect("FUZZ_READER names a reader")
});

static SEEDS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| (READER.seeds)());

fn write_seeds() {
    let Some(corpus) = std::env::var_os("FUZZ_CORPUS") else {
        return;
    };
    for (number, seed) in SEEDS.iter().enumerate() {
        let path = std::path::Path::new(&corpus).join(format!("seed-{number}"));
        std::fs::write(path, seed).expect("the corpus is a folder");
    }
}

fuzz_target!(init: write_seeds(), |file: &[u8]| {
    (READER.read)(file);
});

fuzz_mutator!(|file: &mut [u8], size: usize, most: usize, seed: u32| {
    let mut rng = fastrand::Rng::with_seed(seed.into());
    // libFuzzer's own mutations know no syntax, but learn the words that the code compares with.
    if rng.u8(..5) == 0 {
        return fuzzer_mutate(file, size, most);
    }
    let other = &SEEDS[rng.usize(..SEEDS.len())];
    let mutant = (READER.mutate)(&file[..size], other, &mut rng);
    let size = mutant.len().min(most);
    file[..size].copy_from_slice(&mutant[..size]);
    size
});
