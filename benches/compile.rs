//! Times the lowering of each case in `benches/cases`, and of graphs that grow: `cargo bench`.

use actlow::{Target, lower, text};
use std::error::Error;
use std::fs;
use std::path::Path;
use std::time::Instant;

const REPEATS: usize = 5;

fn main() -> Result<(), Box<dyn Error>> {
    let mut cases = Vec::new();
    for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/cases"))? {
        let path = file?.path();
        let name = path.file_stem().unwrap_or_default().display().to_string();
        cases.push((name, fs::read_to_string(path)?));
    }
    cases.sort();
    let named = "input x: f32[rows, n]\noutput y = softmax(x, axis=-1)";
    cases.push(("softmax of any size".into(), named.into()));
    for layers in [10, 100, 1000] {
        let chain = "x = tanh(x) + sigmoid(x)\n".repeat(layers);
        let source = format!("input x: f32[n]\n{chain}output y = x");
        cases.push((format!("a chain of {layers} layers"), source));
    }

    println!("case\ttarget\tmedian_ms\tkernels\ttext_bytes");
    for (name, source) in &cases {
        for target in Target::all() {
            let mut times = Vec::new();
            let mut sources = Vec::new();
            for _ in 0..REPEATS {
                let start = Instant::now();
                sources = lower(&text::parse(source)?, &target)?.sources;
                times.push(start.elapsed());
            }
            times.sort();
            let median_ms = times[REPEATS / 2].as_secs_f64() * 1e3;
            let bytes: usize = sources.iter().map(String::len).sum();
            println!(
                "{name}\t{}\t{median_ms:.1}\t{}\t{bytes}",
                target.name,
                sources.len()
            );
        }
    }
    Ok(())
}
