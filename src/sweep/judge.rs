//! Compares one batch of results with the reference.

use super::curve::Places;
use super::errors::Errors;
use super::tally::{Accuracy, Example, Record, keep_worse};
use actlow_ir::reference::{self, Evaluated, allowed_ulp};
use actlow_ir::{DType, Graph, Input, Op, Sizes, Tensor};
use actlow_runtime::{Error, Executable};
use std::rc::Rc;

/// The ops whose results may be off by [`ABSOLUTE_SLACK`], however small they are.
const LOGARITHMS_OF_SUMS: [&str; 3] = ["log_softmax", "logsumexp", "cross_entropy"];
const ABSOLUTE_SLACK: f64 = 1.0 / (1 << 20) as f64;

/// The largest errors are weighed first, since their ratios to the bar rule out most of the rest.
const WEIGHED_FIRST: usize = 64;

/// The input that errors are plotted against: the first with the shape of every output.
pub(super) fn plotted_input(graph: &Graph) -> Option<&Input> {
    let shapes = || {
        graph
            .outputs()
            .iter()
            .map(|output| &graph[output.node].ty.shape)
    };
    let matches = |input: &&Input| shapes().all(|shape| *shape == input.ty.shape);
    graph.inputs().iter().find(matches)
}

/// Inputs, with all that the reference has been asked about them.
pub(super) struct Batch<'a> {
    graph: &'a Graph,
    index: u64,
    inputs: Vec<Tensor>,
    /// The values of [`plotted_input`].
    plotted: Option<Places>,
    sizes: Sizes,
    meaning: Vec<Evaluated>,
    /// The meaning with subnormal inputs taken as zero, if there are any.
    flushed: Option<Vec<Evaluated>>,
    /// Condition numbers, by output and element, where they have been needed.
    kappas: Vec<Vec<Option<f64>>>,
    /// The results judged so far, since targets often agree to the bit.
    judged: Vec<Judged>,
}

struct Judged {
    output: usize,
    got: Tensor,
    flushes: bool,
    errors: Rc<Errors>,
}

/// One output of one executable.
#[derive(Clone, Copy)]
struct Results<'a> {
    output: usize,
    got: &'a Tensor,
}

impl<'a> Batch<'a> {
    pub(super) fn new(graph: &'a Graph, index: u64, inputs: Vec<Tensor>) -> Result<Self, Error> {
        let flushed = without_subnormals(&inputs)?;
        let plotted = plotted_input(graph).and_then(|input| match graph[input.node].op {
            Op::Input(index) => inputs.get(index).map(|it| Places::of(&it.to_vec())),
            _ => None,
        });
        Ok(Self {
            graph,
            index,
            plotted,
            sizes: graph.bind(&inputs)?,
            meaning: reference::evaluate(graph, &inputs)?,
            flushed: flushed
                .map(|it| reference::evaluate(graph, &it))
                .transpose()?,
            inputs,
            kappas: vec![Vec::new(); graph.outputs().len()],
            judged: Vec::new(),
        })
    }

    pub(super) fn judge(
        &mut self,
        executable: &Executable,
        record: &Record,
        tally: &mut Accuracy,
    ) -> Result<(), Error> {
        let flushes = executable.program().target().flushes;
        let outputs = executable.run(&self.inputs)?.outputs;
        for (output, got) in outputs.into_iter().enumerate() {
            let results = Results { output, got: &got };
            // Flushing excuses more only in f16, whose subnormals are not negligible.
            let flushes = flushes && self.has_f16(&got);
            let alike = |it: &&Judged| (it.output, it.flushes, &it.got) == (output, flushes, &got);
            let errors = match self.judged.iter().find(alike) {
                Some(judged) => judged.errors.clone(),
                None => Rc::new(self.errors(results, flushes)),
            };
            self.count(results, &errors, tally);
            self.weigh(results, &errors, record, tally)?;
            self.judged.push(Judged {
                output,
                got,
                flushes,
                errors,
            });
        }
        Ok(())
    }

    fn has_f16(&self, got: &Tensor) -> bool {
        (self.inputs.iter().chain([got])).any(|tensor| tensor.dtype() == DType::F16)
    }

    fn errors(&self, Results { output, got }: Results<'_>, flushes: bool) -> Errors {
        let against = |meaning: &[Evaluated]| Errors::of(got, &meaning[output].exact, flushes);
        let errors = against(&self.meaning);
        // An f16 subnormal is a normal f32, so only a target that flushes has an excuse for it.
        let may_flush = flushes || self.inputs.iter().all(|it| it.dtype() != DType::F16);
        match self.flushed.as_ref().filter(|_| may_flush) {
            Some(flushed) => errors.or_excused_by(&against(flushed)),
            None => errors,
        }
    }

    fn count(&self, results: Results<'_>, errors: &Errors, tally: &mut Accuracy) {
        match &self.plotted {
            Some(places) => tally.curve.add(places, errors),
            None => (tally.curve).add(&Places::of(&self.meaning[results.output].exact), errors),
        }
        tally.compared += (errors.each.len() - errors.skipped) as u64;
        tally.skipped += errors.skipped as u64;
        tally.nonfinite += errors.nonfinite as u64;
        let example = |size| {
            let index = errors.each.iter().position(|&error| error == size)?;
            Some(self.example(results, index, size))
        };
        if errors.largest >= tally.max_ulp() {
            keep_worse(&mut tally.worst, example(errors.largest));
        }
        if errors.nonfinite > 0 {
            keep_worse(&mut tally.first_nonfinite, example(f64::INFINITY));
        }
    }

    /// Holds errors against the accuracy bar, but for those too small to set a record.
    fn weigh(
        &mut self,
        results: Results<'_>,
        errors: &Errors,
        record: &Record,
        tally: &mut Accuracy,
    ) -> Result<(), Error> {
        let (largest, errors) = (errors.largest, &errors.each);
        let terms = self.longest_reduction(results.output);
        let slack = self.absolute_slack(results.output);
        let least_bar = allowed_ulp(1.0, terms);
        let contends = |index: &usize, record: f64| {
            let error = errors[*index];
            error > 0.0 && error.is_finite() && error / least_bar >= record
        };
        let so_far = record.get();
        if largest == 0.0 || largest / least_bar < so_far {
            return Ok(());
        }
        let mut open: Vec<_> = (0..errors.len())
            .filter(|it| contends(it, so_far))
            .collect();
        if open.len() > WEIGHED_FIRST {
            open.select_nth_unstable_by(WEIGHED_FIRST, |&a, &b| errors[b].total_cmp(&errors[a]));
        }
        let rest = open.split_off(open.len().min(WEIGHED_FIRST));
        for mut group in [open, rest] {
            group.retain(|it| contends(it, record.get()));
            let kappas = self.kappas(results.output, &group)?;
            for (index, kappa) in group.into_iter().zip(kappas) {
                let exact = self.meaning[results.output].exact[index];
                let bar = allowed_ulp(kappa, terms);
                let ratio = errors[index] / bar.max(slack / results.got.dtype().ulp(exact));
                if ratio >= record.get() {
                    record.raise(ratio);
                    keep_worse(
                        &mut tally.worst_for_bar,
                        Some(self.example(results, index, ratio)),
                    );
                }
            }
        }
        Ok(())
    }

    fn kappas(&mut self, output: usize, elements: &[usize]) -> Result<Vec<f64>, Error> {
        let known = &mut self.kappas[output];
        let mut unknown = elements.to_vec();
        unknown.retain(|&index| known.get(index).is_none_or(Option::is_none));
        if !unknown.is_empty() {
            known.resize(self.meaning[output].exact.len(), None);
            let kappas = reference::condition(self.graph, &self.inputs, output, &unknown)?;
            for (index, kappa) in unknown.into_iter().zip(kappas) {
                known[index] = Some(kappa);
            }
        }
        Ok(elements.iter().filter_map(|&index| known[index]).collect())
    }

    fn longest_reduction(&self, output: usize) -> usize {
        let needed = self.graph.needed_by([self.graph.outputs()[output].node]);
        let nodes = self.graph.nodes().filter(|(id, _)| needed[id.index()]);
        let lengths = nodes.map(|(_, node)| self.graph.terms(node));
        let longest = lengths.filter_map(|dim| dim.resolve(&self.sizes)).max();
        longest.unwrap_or(1) as usize
    }

    fn absolute_slack(&self, output: usize) -> f64 {
        let node = self.graph.outputs()[output].node;
        let mut calls = self.graph.calls().iter();
        let excused =
            calls.any(|call| call.result == node && LOGARITHMS_OF_SUMS.contains(&call.name));
        if excused { ABSOLUTE_SLACK } else { 0.0 }
    }

    fn example(&self, Results { output, got }: Results<'_>, index: usize, size: f64) -> Example {
        let inputs = self.graph.inputs().iter().zip(&self.inputs);
        let matching = inputs.filter(|(_, tensor)| tensor.shape() == got.shape());
        Example {
            size,
            at: matching
                .map(|(input, tensor)| (input.name.clone(), tensor.value(index)))
                .collect(),
            output: self.graph.outputs()[output].name.clone(),
            got: got.value(index),
            exact: self.meaning[output].exact[index],
            order: (self.index, output, index),
        }
    }
}

/// The inputs with their subnormals flushed, if they have any.
fn without_subnormals(inputs: &[Tensor]) -> Result<Option<Vec<Tensor>>, Error> {
    let is_subnormal = |dtype: DType, x: f64| x != 0.0 && x.abs() < dtype.min_normal();
    let has_any = |tensor: &Tensor| {
        let (dtype, values) = (tensor.dtype(), tensor.to_vec());
        values.iter().filter(|&&x| is_subnormal(dtype, x)).count() > 0
    };
    let flush = |tensor: &Tensor| {
        let dtype = tensor.dtype();
        let values = tensor
            .values()
            .map(|x| if is_subnormal(dtype, x) { 0.0 * x } else { x });
        Tensor::from_values(dtype, tensor.shape(), values)
    };
    let flushed = inputs
        .iter()
        .any(has_any)
        .then(|| inputs.iter().map(flush).collect());
    Ok(flushed.transpose()?)
}
