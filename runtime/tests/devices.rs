//! Small programs on the simulator and on wgpu, against values worked out by hand.

use actlow_codegen::Options;
use actlow_codegen::manifest::View;
use actlow_ir::target::Fault;
use actlow_ir::{DType, Program, Sizes, Target, Tensor, text};
use actlow_runtime::{Device, Error, Executable, Layout, Place, Run, choose_sizes, draw_inputs};

const DOUBLE: &str = "input x: f32[rows, n]\noutput y = x + x";

fn program(source: &str, target: Target) -> Program {
    Program::new(text::parse(source).unwrap(), target).unwrap()
}

fn floats(shape: &[usize], values: &[f64]) -> Tensor {
    Tensor::from_values(DType::F32, shape, values.iter().copied()).unwrap()
}

fn values(tensor: &Tensor) -> Vec<f64> {
    tensor.values().collect()
}

fn simulate(source: &str, target: Target, habits: Option<u64>, x: &[f64]) -> Run {
    let executable = Device::sim(habits).load(&program(source, target)).unwrap();
    executable.run(&[floats(&[x.len()], x)]).unwrap()
}

/// The program for every target on the simulator, and on wgpu.
fn everywhere(source: &str, options: &Options) -> Vec<Executable> {
    let mut pairs = Vec::from_iter(Target::all().into_iter().map(|it| (Device::sim(None), it)));
    if cfg!(feature = "wgpu") {
        pairs.push((Device::wgpu().unwrap(), Target::wgsl()));
    }
    let load = |(device, target): (Device, _)| device.load_with(&program(source, target), options);
    pairs.into_iter().map(|it| load(it).unwrap()).collect()
}

#[test]
fn one_executable_serves_every_size() {
    let source = "input x: f32[rows, n]\noutput y = sum(x, axis=1)";
    for executable in everywhere(source, &Options::default()) {
        for (rows, n) in [(3, 5), (1, 70_000), (0, 4), (2, 0)] {
            let x = (0..rows * n).map(|index| (index / n + 1) as f64);
            let x = Tensor::from_values(DType::F32, &[rows, n], x).unwrap();
            let run = executable.run(&[x]).unwrap();
            let sums: Vec<_> = (1..=rows).map(|row| (row * n) as f64).collect();
            assert_eq!(run.outputs, [floats(&[rows], &sums)]);
            assert_eq!(run.faults, []);
        }
    }
}

fn place(arena: usize, offset: u64, row_stride: u64) -> Place {
    let row_stride = Some(row_stride);
    let view = View { offset, row_stride };
    Place { arena, view }
}

fn two_by_two(input: Place, output: Place) -> Layout {
    Layout {
        sizes: [("rows".into(), 2), ("n".into(), 2)].into(),
        inputs: vec![input],
        outputs: vec![output],
    }
}

fn halves(values: [u8; 11]) -> Vec<u8> {
    let tensor = Tensor::from_values(DType::F16, &[11], values.map(f64::from));
    tensor.unwrap().bytes().to_vec()
}

#[test]
fn views_may_interleave_in_one_arena() {
    let source = DOUBLE.replace("f32", "f16");
    for executable in everywhere(&source, &Options::default()) {
        let mut arenas = [halves([9, 1, 2, 9, 9, 9, 3, 4, 9, 9, 9])];
        let layout = two_by_two(place(0, 1, 5), place(0, 3, 5));
        executable.run_in(&layout, &mut arenas).unwrap();
        assert_eq!(arenas, [halves([9, 1, 2, 2, 4, 9, 3, 4, 6, 8, 9])]);
    }
}

#[test]
fn an_output_may_overwrite_its_input() {
    let mut options = Options::default();
    options.in_place.push(("y".into(), "x".into()));
    for executable in everywhere(&DOUBLE.replace("f32", "f16"), &options) {
        let mut arenas = [halves([9, 1, 2, 9, 3, 4, 9, 9, 9, 9, 9])];
        let layout = two_by_two(place(0, 1, 3), place(0, 1, 3));
        executable.run_in(&layout, &mut arenas).unwrap();
        assert_eq!(arenas, [halves([9, 2, 4, 9, 6, 8, 9, 9, 9, 9, 9])]);

        let apart = two_by_two(place(0, 1, 3), place(0, 6, 3));
        let error = executable.run_in(&apart, &mut arenas).unwrap_err();
        assert_eq!(error.to_string(), "`y` must have the same place as `x`");
    }
}

#[test]
fn bad_views_are_refused_and_change_nothing() {
    let executable = Device::sim(None)
        .load(&program(DOUBLE, Target::metal()))
        .unwrap();
    for (output, message) in [
        (place(0, 3, 2), "`y` overlaps `x`"),
        (place(0, 4, 1), "the rows of `y` overlap"),
        (place(0, 5, 2), "`y` ends at byte 36 of an arena of 32"),
        (place(1, 0, 2), "`y` lies in arena 1, which is not given"),
    ] {
        let mut arenas = [vec![7; 32]];
        let outcome = executable.run_in(&two_by_two(place(0, 0, 2), output), &mut arenas);
        assert_eq!(outcome.unwrap_err().to_string(), message);
        assert_eq!(arenas, [[7; 32]]);
    }
}

#[test]
fn a_fault_names_its_node_and_gives_its_value() {
    let source = "input x: f32[n]\noutput y = tanh(x * x + x)";
    let run = simulate(source, Target::metal(), None, &[0.0, 7.0, 9.0]);
    assert_eq!(format!("{:?}", values(&run.outputs[0])), "[0.0, NaN, NaN]");
    let [fault] = &run.faults[..] else {
        panic!("{:?}", run.faults);
    };
    let span = fault.origin.span.unwrap();
    assert_eq!(&source[span.start..span.end], "tanh(x * x + x)");
    assert_eq!((fault.op, fault.fault), ("tanh", Fault::Overflow));
    assert_eq!((&fault.operands[..], fault.count), (&[56.0][..], 2));
    let alike = simulate(source, Target::metal(), None, &[7.0; 1000]);
    assert_eq!(alike.faults[0].count, 1000);
}

#[test]
fn an_absorbed_overflow_is_told_from_one_that_shows() {
    let source = "input x: f32[n]\noutput y = 1 / (1 + exp2(x))\noutput z = x * x";
    let run = simulate(source, Target::ptx(80), None, &[1e30]);
    assert_eq!(values(&run.outputs[0]), [0.0]);
    let seen = Vec::from_iter(run.faults.iter().map(|it| (it.op, it.reaches_output)));
    assert_eq!(seen, [("exp2", false), ("mul", true)]);
}

#[test]
fn the_simulator_fuses_where_the_target_may() {
    // 4097^2 is 16785409, which rounds to 16785408.
    let source = "input x: f32[n]\noutput y = x * x - 16785408";
    let on = |target| values(&simulate(source, target, None, &[4097.0]).outputs[0]);
    assert_eq!(on(Target::metal()), [1.0]);
    assert_eq!(on(Target::ptx(80)), [0.0]);
}

#[test]
fn habits_regroup_and_repeat() {
    let source = "input x: f32[n]\noutput y = (x + 1) - x";
    let under = |target, seed| values(&simulate(source, target, Some(seed), &[1e8]).outputs[0])[0];
    let all = |target: Target| Vec::from_iter((0..40).map(|seed| under(target.clone(), seed)));
    assert_eq!(all(Target::metal_safe()), [0.0; 40]);
    let fast = all(Target::metal());
    assert!(fast.contains(&0.0) && fast.contains(&1.0), "{fast:?}");
    assert_eq!(fast, all(Target::metal()));
}

#[test]
fn a_huge_output_is_refused_before_it_is_allocated() {
    let source = "input x: f32[1]\noutput y = broadcast_to(x, [2000000000])";
    for executable in everywhere(source, &Options::default()) {
        let error = executable.run(&[floats(&[1], &[1.0])]).unwrap_err();
        let named =
            matches!(&error, Error::Limit(it) if it.starts_with("`y` takes 8000000000 bytes"));
        assert!(named, "{error}");
    }
}

#[test]
fn the_simulator_has_no_clock() {
    let executable = Device::sim(None)
        .load(&program(DOUBLE, Target::metal()))
        .unwrap();
    let outcome = executable.bench(&[floats(&[1, 1], &[1.0])]);
    assert!(matches!(outcome, Err(Error::NoDevice(_))), "{outcome:?}");
}

#[cfg(feature = "wgpu")]
#[test]
fn wgpu_times_its_launches() {
    let executable = Device::wgpu()
        .unwrap()
        .load(&program(DOUBLE, Target::wgsl()))
        .unwrap();
    let timing = executable.bench(&[floats(&[2, 8], &[1.0; 16])]).unwrap();
    assert_eq!((timing.launches, timing.bytes_moved), (1, 128));
    assert!(
        0.0 < timing.min_us && timing.min_us <= timing.median_us,
        "{timing:?}"
    );
}

#[cfg(feature = "wgpu")]
#[test]
fn wgpu_runs_only_wgsl() {
    let error = Device::wgpu()
        .unwrap()
        .load(&program(DOUBLE, Target::metal()))
        .err();
    assert!(error.unwrap().to_string().ends_with("runs wgsl, not metal"));
}

#[test]
fn cuda_runs_or_says_that_it_is_missing() {
    match Device::cuda() {
        Ok(device) => {
            let executable = device
                .load(&program(DOUBLE, device.target().unwrap()))
                .unwrap();
            let run = executable.run(&[floats(&[1, 2], &[1.0, 2.0])]).unwrap();
            assert_eq!(values(&run.outputs[0]), [2.0, 4.0]);
        }
        Err(error) => assert!(matches!(error, Error::NoDevice(_)), "{error}"),
    }
}

#[test]
fn open_sizes_grow_within_their_promises() {
    let source = "dim b in [1, 3]\ninput x: f32[b, rows, n]\ninput w: f32[m]\noutput y = x";
    let graph = text::parse(source).unwrap();
    let sizes = choose_sizes(&graph, &[("n".into(), 10)].into(), 1000);
    let expected = [("b", 3), ("m", 512), ("n", 10), ("rows", 32)];
    assert_eq!(
        sizes,
        Sizes::from(expected.map(|(name, size)| (name.into(), size)))
    );
}

#[test]
fn drawn_inputs_are_normal_and_keep_their_promises() {
    let source = "
input given: f32[n]
input free: f32[n]
input far: f16[n] in [100, 101]
input mask: f32[n] in [-inf, 0]
output y = given";
    let graph = text::parse(source).unwrap();
    let given = floats(&[20_000], &[5.0; 20_000]);
    let draw = |seed| draw_inputs(&graph, vec![Some(given.clone())], &Sizes::new(), seed).unwrap();
    let inputs = draw(1);
    assert_eq!(inputs[0], given);
    let within_one = inputs[1].values().filter(|x| x.abs() < 1.0).count();
    assert!((within_one as f64 / 20_000.0 - 0.6827).abs() < 0.01);
    assert!(inputs[2].values().all(|x| (100.0..=101.0).contains(&x)));
    assert!(inputs[2].values().any(|x| x == 100.5));
    assert!(inputs[3].values().all(|x| x.is_finite() && x < 0.0));
    assert!(inputs == draw(1) && inputs != draw(2));
}
