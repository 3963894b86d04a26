//! What lowering does to a graph, and what its kernels cost.

use crate::execute::tensor_bytes;
use crate::manifest::{Access, Dispatch, Views};
use crate::{DType, Error, Graph, Interval, Lowered, Manifest, Sizes, Target, lower, text};
use actlow_passes::Ranges;
use actlow_runtime::choose_sizes;

/// The elements in the largest value, where the graph leaves its sizes open.
const EXAMPLE_ELEMENTS: usize = 1 << 22;

/// A lowering, in detail.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation {
    /// The stable form, the rules, the verdict and the kernels.
    pub lowered: Lowered,
    /// Every value of the graph as written.
    pub before: Vec<ValueRange>,
    /// Every value of the stable form.
    pub after: Vec<ValueRange>,
    /// The example sizes that `launches` and `least_bytes` are for. They keep to the promises.
    pub sizes: Sizes,
    /// The kernels launched on dense, aligned tensors, in order.
    pub launches: Vec<KernelCost>,
    /// The bytes moved by reading each input once and writing each output once.
    pub least_bytes: u64,
    /// The bytes in all the buffers that the host lends for intermediate results.
    pub scratch_bytes: u64,
}

/// One value, and bounds on its real-number meaning over the admitted inputs.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ValueRange {
    /// The statement that defines it, in terms of earlier ones.
    pub statement: String,
    /// The type of its elements.
    pub dtype: DType,
    /// The bounds. An infinite one means that no finite `f64` was shown to be a bound.
    pub range: Interval,
}

/// What one launch asks of the device.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
#[non_exhaustive]
pub struct KernelCost {
    /// The entry point.
    pub name: String,
    /// The schedule, in words.
    pub schedule: String,
    /// The groups of threads.
    pub groups: u64,
    /// The threads in a group.
    pub threads: u32,
    /// The bytes read and written.
    pub bytes_moved: u64,
    /// The bytes in the widest load.
    pub load_width: u32,
    /// The memory that a group shares, in bytes.
    pub shared_bytes: u32,
}

/// Lowers `graph`, and describes the result.
pub fn explain(graph: &Graph, target: &Target) -> Result<Explanation, Error> {
    let lowered = lower(graph, target)?;
    let sizes = choose_sizes(graph, &Sizes::new(), EXAMPLE_ELEMENTS);
    let plan = lowered.manifest.plan(&sizes, &Views::new())?;
    Ok(Explanation {
        before: ValueRange::all(graph),
        after: ValueRange::all(&lowered.stable),
        launches: plan
            .dispatches
            .iter()
            .map(|dispatch| cost(&lowered.manifest, dispatch))
            .collect(),
        least_bytes: tensor_bytes(graph, &sizes)?.iter().sum(),
        scratch_bytes: plan.scratch_bytes.iter().sum(),
        sizes,
        lowered,
    })
}

impl ValueRange {
    /// Every value of `graph` that its outputs need, other than constants.
    pub fn all(graph: &Graph) -> Vec<Self> {
        let ranges = Ranges::of(graph);
        let values = text::values(graph).into_iter();
        values
            .map(|(node, statement)| Self {
                statement,
                dtype: graph[node].ty.dtype,
                range: ranges[node],
            })
            .collect()
    }
}

fn cost(manifest: &Manifest, dispatch: &Dispatch) -> KernelCost {
    let entry = &manifest.kernels[dispatch.kernel];
    let loads = entry
        .bindings
        .iter()
        .filter(|binding| binding.access == Access::Read);
    KernelCost {
        name: entry.name.clone(),
        schedule: entry.summary.clone(),
        groups: dispatch.groups.map(u64::from).iter().product(),
        threads: entry.threads,
        bytes_moved: dispatch.bytes_moved,
        load_width: loads.map(|binding| binding.width).max().unwrap_or(0),
        shared_bytes: entry.shared_bytes,
    }
}
