//! The ops that data steers.

mod bags;
mod benchmark;
mod checks;
mod gathers;
mod products;
mod random;
mod scatters;
mod sorts;

use crate::{assert_as_reference, check_on, emitted, simulated, sizes, whole_numbers};
use actlow_codegen::manifest::Views;
use actlow_harness::{Placement, run_guarded};
use actlow_ir::{Target, Tensor};
use actlow_runtime::Executable;

/// One target for each language.
fn languages() -> [Target; 3] {
    [Target::metal(), Target::wgsl(), Target::ptx(80)]
}

/// The simulator with and without shuffles.
fn on_the_simulator(source: &str) -> [Executable; 2] {
    [Target::wgsl(), Target::ptx(80)].map(|target| simulated(source, target))
}

/// The text of each language.
fn as_text(source: &str) -> [Executable; 3] {
    languages().map(|target| emitted(source, target))
}

/// Sizes, and the elements of some inputs by their positions. Other inputs are small whole numbers.
#[derive(Default)]
struct Data<'a> {
    sizes: Vec<(&'a str, u64)>,
    given: Vec<(&'a str, Element<'a>)>,
}

type Element<'a> = Box<dyn Fn(usize) -> f64 + 'a>;

impl<'a> Data<'a> {
    fn at(sizes: &[(&'a str, u64)]) -> Self {
        Self {
            sizes: sizes.to_vec(),
            ..Self::default()
        }
    }

    fn with(mut self, name: &'a str, element: impl Fn(usize) -> f64 + 'a) -> Self {
        self.given.push((name, Box::new(element)));
        self
    }

    fn listing(self, name: &'a str, elements: &'a [i64]) -> Self {
        self.with(name, |at| elements[at] as f64)
    }

    /// Whole numbers from `lowest` to below `end`, in no order.
    fn drawing(self, name: &'a str, lowest: i64, end: i64) -> Self {
        self.with(name, move |at| {
            fastrand::Rng::with_seed(at as u64).i64(lowest..end) as f64
        })
    }

    /// Floats of mixed sizes, whose sum depends on the order.
    fn mixing(self, name: &'a str) -> Self {
        self.with(name, |at| {
            let mut rng = fastrand::Rng::with_seed(at as u64);
            (rng.f64() - 0.5) * 2_f64.powi(rng.i32(-8..8))
        })
    }

    fn inputs(&self, executable: &Executable) -> Vec<Tensor> {
        let graph = executable.program().graph();
        let mut inputs = whole_numbers(graph, &self.sizes);
        for (input, tensor) in graph.inputs().iter().zip(&mut inputs) {
            if let Some((_, element)) = self.given.iter().find(|(name, _)| *name == input.name) {
                let values = (0..tensor.values().len()).map(element);
                *tensor = Tensor::from_values(tensor.dtype(), tensor.shape(), values).unwrap();
            }
        }
        inputs
    }

    #[track_caller]
    fn check(&self, executables: &[Executable]) {
        for executable in executables {
            check_on(executable, &self.inputs(executable));
        }
    }

    #[track_caller]
    fn check_views(&self, executables: &[Executable]) {
        for executable in executables {
            let (graph, inputs) = (executable.program().graph(), self.inputs(executable));
            for placement in [Placement::Odd, Placement::Strided, Placement::Padded] {
                let outputs = run_guarded(executable, graph, &inputs, placement).unwrap();
                assert_as_reference(executable, &inputs, &outputs);
            }
        }
    }

    fn outputs(&self, executable: &Executable) -> Vec<Tensor> {
        executable.run(&self.inputs(executable)).unwrap().outputs
    }

    /// The summary of each launch on dense views.
    fn launches<'e>(&self, executable: &'e Executable) -> Vec<&'e str> {
        let manifest = &executable.module().manifest;
        let plan = manifest.plan(&sizes(&self.sizes), &Views::new()).unwrap();
        let launches = plan.dispatches.iter();
        launches
            .map(|launch| &*manifest.kernels[launch.kernel].summary)
            .collect()
    }
}

/// Has each kernel's text accepted by the compiler of its language, which for PTX means no spills.
fn validate(executables: &[Executable]) {
    for executable in executables {
        for text in &executable.module().sources {
            let outcome = actlow_harness::validate(text, executable.program().target());
            outcome.unwrap_or_else(|error| panic!("{error} in\n{text}"));
        }
    }
}

#[test]
fn any_size_may_be_fixed_at_zero() {
    for (slots, n, d) in [(0, 3, 2), (3, 0, 2), (3, 2, 0)] {
        let source = format!(
            "input x: f32[{slots}, {d}]\ninput i: i32[{n}, 1]\ninput v: f32[{n}, {d}]
            input offsets: i32[{slots}]
            output a = scatter_or_drop(x, i, v, 0, reduce=\"sum\", include_self=true)
            output b = scatter_or_drop(x, i, v, 0, reduce=\"last\")
            output c = segments(v, offsets, 0, reduce=\"max\")
            output e = gather_or_zero(v, sort_order(i, 0), 0)"
        );
        let executables = [
            simulated(&source, Target::metal()),
            emitted(&source, Target::wgsl()),
        ];
        Data::default().check(&executables);
    }
}
