//! What an experiment runs: a user's graph, or the matrix of operators.

use crate::{DType, Graph, Tensor, text};
use actlow_passes::check::batch_dimensions;

/// A graph to a paragraph, under a comment that names its operator.
const MATRIX: &str = include_str!("matrix.graphs");

/// The dimension that counts rows in the matrix, and its size.
const BATCH: (&str, u64) = ("batch", 7);

/// A graph to run again and again.
#[derive(Clone, Debug)]
pub struct Case {
    name: String,
    pub(super) graph: Graph,
    /// The inputs that are not to be drawn.
    pub(super) given: Vec<Option<Tensor>>,
    /// The named dimensions along which an output that has them treats each position on its own.
    pub(super) batches: Vec<String>,
}

impl Case {
    /// `graph`, on the inputs `given` in the order declared. The others are drawn.
    pub fn new(name: &str, graph: Graph, given: Vec<Option<Tensor>>) -> Self {
        Self {
            name: name.into(),
            batches: batch_dimensions(&graph),
            graph,
            given,
        }
    }

    /// Every operator with its gradient, in `f32`, `f16` and `bf16`.
    pub fn matrix() -> Vec<Self> {
        let paragraphs = MATRIX.split("\n\n").skip(1);
        let typed = |paragraph| [DType::F32, DType::F16, DType::Bf16].map(|it| (paragraph, it));
        paragraphs.flat_map(typed).map(Self::of_matrix).collect()
    }

    fn of_matrix((paragraph, dtype): (&str, DType)) -> Self {
        let heading = paragraph.lines().next().unwrap_or_default();
        let source = paragraph.replace(DType::F32.name(), dtype.name());
        let mut graph = text::parse(&source).expect("the matrix holds graphs");
        let is_batched = graph.promise_dim(BATCH.0, 1..=BATCH.1).is_ok();
        Self {
            name: heading.trim_start_matches("# ").into(),
            graph,
            given: Vec::new(),
            batches: Vec::from_iter(is_batched.then(|| BATCH.0.into())),
        }
    }

    /// The operator, or the name that the case was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of the first output.
    pub fn dtype(&self) -> DType {
        self.graph[self.graph.outputs()[0].node].ty.dtype
    }

    /// What is run.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }
}
