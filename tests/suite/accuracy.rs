//! Holds results to what the graph means.

use crate::case::Case;
use actlow_harness::Error;
use actlow_ir::reference::{self, Evaluated, allowed_ulp, ulp_error};
use actlow_ir::{Graph, Target, Tensor};

/// What `log_softmax`, `logsumexp` and `cross_entropy` may be off by.
const ABSOLUTE_BAR: f64 = 1.0 / (1 << 20) as f64;

/// Some inputs, and the reference's results for them.
pub struct Sample<'a> {
    case: &'a Case,
    pub inputs: Vec<Tensor>,
    expected: Vec<Evaluated>,
    /// The length of the longest reduction.
    terms: usize,
}

impl<'a> Sample<'a> {
    pub fn new(case: &'a Case, inputs: Vec<Tensor>) -> Result<Self, Error> {
        let expected = reference::evaluate(&case.graph, &inputs)?;
        let terms = longest_reduction(&case.graph, &inputs)?;
        Ok(Self {
            case,
            inputs,
            expected,
            terms,
        })
    }

    /// Leaves out the results that have no value, such as 0/0, to which a stable form may give its limit.
    pub fn where_defined(mut self) -> Self {
        for expected in &mut self.expected {
            let undefined = (0..expected.exact.len()).filter(|&at| expected.exact[at].is_nan());
            expected.unresolved = undefined.collect();
        }
        self
    }

    /// Fails unless every output meets the bar for lowered kernels.
    pub fn check_lowered(&self, outputs: &[Tensor], target: &Target) -> Result<(), Error> {
        for (index, (got, expected)) in outputs.iter().zip(&self.expected).enumerate() {
            let values: Vec<_> = got.values().collect();
            let error =
                |at: usize| ulp_error(got.dtype(), values[at], expected.exact[at], target.flushes);
            let is_near = |at: usize| {
                self.case.has_absolute_bar
                    && (values[at] - expected.exact[at]).abs() <= ABSOLUTE_BAR
            };
            let mut suspects = self.differences(index, got);
            if got.dtype().is_float() {
                suspects.retain(|&at| error(at) > allowed_ulp(1.0, self.terms) && !is_near(at));
            }
            let kappas = self.condition(index, &suspects)?;
            for (at, kappa) in suspects.into_iter().zip(kappas) {
                if !got.dtype().is_float() || error(at) > allowed_ulp(kappa, self.terms) {
                    let miss = self.describe(index, at, values[at]);
                    return Err(format!("{miss}: {:.1} ULP at κ = {kappa:.1}", error(at)).into());
                }
            }
        }
        Ok(())
    }

    /// Fails unless every result is within `share` of the larger of 1 and its right value.
    pub fn check_roughly(&self, outputs: &[Tensor], share: f64) -> Result<(), Error> {
        for (index, (got, expected)) in outputs.iter().zip(&self.expected).enumerate() {
            let values: Vec<_> = got.values().collect();
            for at in self.differences(index, got) {
                let exact = expected.exact[at];
                let is_near = (values[at] - exact).abs() <= share * exact.abs().max(1.0);
                if !is_near {
                    return Err(self.describe(index, at, values[at]).into());
                }
            }
        }
        Ok(())
    }

    /// The positions whose bits are not the reference's, of those that it could settle.
    fn differences(&self, output: usize, got: &Tensor) -> Vec<usize> {
        let expected = &self.expected[output];
        assert_eq!(got.shape(), expected.rounded.shape());
        assert!(
            2 * expected.unresolved.len() <= expected.exact.len(),
            "too little is resolved"
        );
        let [got, rounded] =
            [got, &expected.rounded].map(|it| it.bytes().chunks(it.dtype().bytes()));
        let pairs = got.zip(rounded).enumerate();
        let differing = pairs.filter(|(at, (a, b))| a != b && !expected.unresolved.contains(at));
        differing.map(|(at, _)| at).collect()
    }

    fn condition(&self, output: usize, positions: &[usize]) -> Result<Vec<f64>, Error> {
        Ok(match positions {
            [] => Vec::new(),
            _ => reference::condition(&self.case.graph, &self.inputs, output, positions)?,
        })
    }

    fn describe(&self, output: usize, at: usize, got: f64) -> String {
        let (graph, expected) = (&self.case.graph, &self.expected[output]);
        let name = &graph.outputs()[output].name;
        let mut text = format!("{name}[{at}] is {got:e}, not {:e}", expected.exact[at]);
        for (input, tensor) in graph.inputs().iter().zip(&self.inputs) {
            if tensor.shape() == expected.rounded.shape() {
                let value = tensor.values().nth(at).unwrap_or_default();
                text += &format!(", for {}[{at}] = {value:e}", input.name);
            }
        }
        text
    }
}

fn longest_reduction(graph: &Graph, inputs: &[Tensor]) -> Result<usize, Error> {
    let sizes = graph.bind(inputs)?;
    let lengths = graph
        .live()
        .filter_map(|(_, node)| graph.terms(node).resolve(&sizes));
    Ok(lengths.max().unwrap_or(1) as usize)
}
