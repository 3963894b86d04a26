//! Shuffles on WGSL, and on Metal devices with narrow SIMD groups.

use crate::sizes::two_stages;
use crate::{check, program};
use actlow_codegen::{Module, Options, compile};
use actlow_ir::{Error, Target};
use actlow_runtime::Device;

fn at_least(size: u32) -> Options {
    let mut options = Options::default();
    options.subgroups = Some(size);
    options
}

fn row_sums(target: Target, options: &Options) -> Result<Module, Error> {
    let source = "input x: f32[8, 4096]\noutput y = sum(x, axis=1)";
    compile(&program(source, target), options)
}

#[test]
fn the_manifest_states_what_the_shuffles_need() {
    let plain = row_sums(Target::wgsl(), &Options::default()).unwrap();
    assert!(plain.manifest.requires.features.is_empty());
    assert!(!plain.sources.concat().contains("subgroup"));
    for (size, lanes) in [(4, 4), (16, 16), (128, 32)] {
        let module = row_sums(Target::wgsl(), &at_least(size)).unwrap();
        assert_eq!(module.manifest.requires.features, ["subgroups"]);
        assert_eq!(module.manifest.requires.lanes, Some(lanes));
        actlow_harness::validate(&module.sources[0], &Target::wgsl()).unwrap();
        let metal = row_sums(Target::metal(), &at_least(size)).unwrap();
        assert_eq!(metal.manifest.requires.lanes, Some(lanes));
    }
    let error = row_sums(Target::wgsl(), &at_least(12)).unwrap_err();
    assert_eq!(
        error.message,
        "a subgroup's size is a power of two from 4 to 128, not 12"
    );
}

#[test]
fn every_size_of_subgroup_gives_the_right_result() {
    let rows = program(&two_stages("f32", "[rows, n]", 1), Target::wgsl());
    let columns = program(&two_stages("f32", "[n, rows]", 0), Target::wgsl());
    let wgpu = Device::wgpu().unwrap();
    // The device's own size, and the least that there is, which a wider subgroup must also run.
    let executables = [
        wgpu.clone().with_subgroups().unwrap().load(&rows),
        wgpu.load_with(&rows, &at_least(4)),
        Device::sim(None).load_with(&rows, &at_least(16)),
        Device::sim(None).load_with(&rows, &at_least(32)),
        Device::sim(None).load_with(&columns, &at_least(32)),
    ];
    for executable in executables.map(Result::unwrap) {
        assert!(executable.module().manifest.requires.lanes.is_some());
        for (rows, n) in [(19, 128), (4, 1000), (2, 2048)] {
            check(&executable, &[("rows", rows), ("n", n)]);
        }
    }
}
