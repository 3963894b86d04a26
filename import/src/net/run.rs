//! Carries values through a net whose inputs are given. The caller may compute a region elsewhere.

use super::{Array, Id, Net, Reading, Step, on_target};
use actlow_ir::{Error, Interval, Tensor, reference};
use rustc_hash::FxHashMap;

/// The values of one run, each kept until its last reader has run.
pub struct Run<'n> {
    net: &'n Net,
    values: FxHashMap<Id, Array>,
    readers: FxHashMap<Id, usize>,
}

impl<'n> Run<'n> {
    /// Readies a run, and returns the steps to take. Steps that follow an unread node are left
    /// out, and so are weights, which are decoded when they are read.
    pub fn new(net: &'n Net) -> (Self, Vec<Step>) {
        let mut steps = net.steps();
        steps.retain(|step| {
            step.nodes
                .iter()
                .all(|&id| net[id].is_known && !net[id].is_weight)
        });
        let mut readers = FxHashMap::default();
        let args = steps
            .iter()
            .flat_map(|step| &step.nodes)
            .flat_map(|&id| &net[id].args);
        for &id in args.chain(net.outputs.iter().map(|output| &output.id)) {
            *readers.entry(id).or_default() += 1;
        }
        (
            Self {
                net,
                values: FxHashMap::default(),
                readers,
            },
            steps,
        )
    }

    /// Computes the whole net on the reference.
    pub fn reference(net: &'n Net) -> Result<Vec<Tensor>, Error> {
        let (mut run, steps) = Self::new(net);
        for step in &steps {
            let results = run.meaning(step)?;
            run.finish(step, results);
        }
        run.outputs()
    }

    /// The real value of each of a step's outputs.
    pub fn meaning(&self, step: &Step) -> Result<Vec<Array>, Error> {
        let mut made = FxHashMap::<Id, Array>::default();
        for &id in &step.nodes {
            let arg = |arg: &Id| made.get(arg).cloned().map_or_else(|| self.value(*arg), Ok);
            let args: Result<Vec<_>, _> = self.net[id].args.iter().map(arg).collect();
            made.insert(id, self.net.apply(id, &args?)?);
        }
        let results: Vec<_> = step
            .outputs
            .iter()
            .map(|output| made[output].clone())
            .collect();
        let is_finite = |array: &Array| array.values().iter().all(|x| x.is_finite());
        if step.is_region && !results.iter().all(is_finite) {
            return Ok(self.resolved(step, &results).unwrap_or(results));
        }
        Ok(results)
    }

    /// Asks the precise reference for the elements at which `f64` has overflowed or given NaN.
    fn resolved(&self, step: &Step, plain: &[Array]) -> Option<Vec<Array>> {
        let extract = self.net.extract(step, Reading::default()).ok()?;
        let precise =
            reference::evaluate(&extract.graph, &self.operands(&extract.inputs).ok()?).ok()?;
        let mend = |(plain, precise): (&Array, reference::Evaluated)| {
            let values = plain.values();
            let better = |(&plain, precise): (&f64, f64)| {
                if precise.is_finite() && !plain.is_finite() {
                    precise
                } else {
                    plain
                }
            };
            Array::new(
                plain.shape().to_vec(),
                values.iter().zip(precise.exact).map(better).collect(),
            )
        };
        Some(plain.iter().zip(precise).map(mend).collect())
    }

    fn value(&self, id: Id) -> Result<Array, Error> {
        self.net.value(id, &self.values)
    }

    /// Every finite value of a value's type, and each infinity that it holds in this run.
    pub fn admitted(&self, id: Id) -> Interval {
        self.net.admitting(
            id,
            self.value(id)
                .map_or(Interval::point(0.0), |array| array.range().0),
        )
    }

    /// The results of a step rounded to their types, but for those too large, which stop at the largest.
    pub fn mended(&self, step: &Step, results: &[Array]) -> Vec<Array> {
        let mend = |(&id, result): (&Id, &Array)| {
            let dtype = on_target(self.net.dtype(id));
            let held = |&x: &f64| {
                dtype.round(if x.is_finite() {
                    x.clamp(dtype.lowest(), dtype.largest())
                } else {
                    x
                })
            };
            Array::new(
                result.shape().to_vec(),
                result.values().iter().map(held).collect(),
            )
        };
        step.outputs.iter().zip(results).map(mend).collect()
    }

    /// Some values, as a target holds them.
    pub fn operands(&self, ids: &[Id]) -> Result<Vec<Tensor>, Error> {
        ids.iter()
            .map(|&id| self.value(id)?.tensor(on_target(self.net.dtype(id))))
            .collect()
    }

    /// The results of a step, as a target holds them.
    pub fn rounded(&self, step: &Step, results: &[Array]) -> Result<Vec<Tensor>, Error> {
        let outputs = step.outputs.iter().zip(results);
        outputs
            .map(|(&id, result)| result.tensor(on_target(self.net.dtype(id))))
            .collect()
    }

    /// Takes `results` as a step's outputs, and lets go of what no later step reads.
    pub fn finish(&mut self, step: &Step, results: Vec<Array>) {
        self.values
            .extend(step.outputs.iter().copied().zip(results));
        for &arg in step.nodes.iter().flat_map(|&id| &self.net[id].args) {
            let left = self.readers.entry(arg).and_modify(|left| *left -= 1);
            if *left.or_default() == 0 {
                self.values.remove(&arg);
            }
        }
    }

    /// The model's outputs, once every step has been taken.
    pub fn outputs(&self) -> Result<Vec<Tensor>, Error> {
        let outputs = self.net.outputs.iter();
        outputs
            .map(|output| self.value(output.id)?.tensor(output.format.dtype()))
            .collect()
    }
}
