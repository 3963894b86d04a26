//! Runs and times a graph on a device.

use crate::{
    Builder, DType, Device, Diagnostic, Error, Form, Graph, Input, Level, Run, RunError, Sizes,
    Target, Tensor, Timing, Type,
};
use actlow_ir::Program;
use actlow_runtime::draw_inputs;

/// Every benchmark draws the same data.
const SEED: u64 = 0;

/// Computes `graph` on `device`, from a tensor for each input in the order declared.
///
/// A real device runs only its own [target](Device::target). The kernels check every index, and the
/// first that is out of range is the error.
pub fn run(
    graph: &Graph,
    target: &Target,
    form: Form,
    device: &Device,
    inputs: &[Tensor],
) -> Result<Run, RunError> {
    run_program(&form.program(graph, target)?, device, inputs)
}

pub(crate) fn run_program(
    program: &Program,
    device: &Device,
    inputs: &[Tensor],
) -> Result<Run, RunError> {
    let sizes = program.graph().bind(inputs)?;
    device.load_for(program, sizes)?.run(inputs)
}

/// The time of a graph, beside the least that its memory traffic allows.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[non_exhaustive]
pub struct Bench {
    /// All the graph's launches.
    #[serde(flatten)]
    pub timing: Timing,
    /// A plain copy that moves as many bytes as the inputs and the outputs hold.
    pub copy: Timing,
    /// The size that each named dimension had.
    pub sizes: Sizes,
}

/// Times `graph` on a real device. Each input that is not `given` is drawn from a normal distribution.
pub fn bench(
    graph: &Graph,
    target: &Target,
    form: Form,
    device: &Device,
    given: Vec<Option<Tensor>>,
) -> Result<Bench, RunError> {
    let time = |graph: &Graph, form: Form, given| {
        let kernels = device.load(&form.program(graph, target)?)?;
        let inputs = draw_inputs(graph, given, &Sizes::new(), SEED)?;
        Ok::<_, RunError>((graph.bind(&inputs)?, kernels.bench(&inputs)?))
    };
    let (sizes, timing) = time(graph, form, given)?;
    let (_, copy) = time(
        &plain_copy(&tensor_bytes(graph, &sizes)?)?,
        Form::AsWritten,
        Vec::new(),
    )?;
    Ok(Bench {
        timing,
        copy,
        sizes,
    })
}

/// The bytes in each output, and in each input that one of them needs.
pub(crate) fn tensor_bytes(graph: &Graph, sizes: &Sizes) -> Result<Vec<u64>, Error> {
    let outputs = graph.outputs().iter().map(|output| output.node);
    let needed = graph.needed_by(outputs.clone());
    let inputs = graph
        .inputs()
        .iter()
        .map(|input| input.node)
        .filter(|node| needed[node.index()]);
    let bytes =
        |ty: &Type| Ok((ty.resolve(sizes)?.iter().product::<usize>() * ty.dtype.bytes()) as u64);
    inputs
        .chain(outputs)
        .map(|node| bytes(&graph[node].ty))
        .collect()
}

/// A graph that reads half of these tensors' bytes and writes the other half. It does so in pieces
/// no larger than the largest of them, which the device is known to hold.
fn plain_copy(tensor_bytes: &[u64]) -> Result<Graph, Error> {
    let half = tensor_bytes.iter().sum::<u64>().div_ceil(2);
    let pieces = half.div_ceil(tensor_bytes.iter().copied().fold(1, u64::max));
    let builder = Builder::new();
    for piece in 0..pieces {
        let words = (half / pieces).div_ceil(DType::F32.bytes() as u64);
        let x = builder.input(&format!("x{piece}"), Type::new(DType::F32, [words as i64]));
        builder.output(&format!("y{piece}"), x);
    }
    builder.finish()
}

/// A warning for each input and each dimension that lies outside what proofs about `graph` cover.
pub fn broken_promises(graph: &Graph, inputs: &[Tensor]) -> Result<Vec<Diagnostic>, Error> {
    let sizes = graph.bind(inputs)?;
    let values = graph
        .inputs()
        .iter()
        .zip(inputs)
        .filter_map(|(input, tensor)| outside_promise(graph, input, tensor));
    let dims = sizes.iter().filter_map(|(name, &size)| {
        let promised = graph
            .dims()
            .get(name)
            .filter(|promised| size > 0 && !promised.contains(&size))?;
        let message = format!(
            "`{name}` is {size}, outside its promise [{}, {}]",
            promised.start(),
            promised.end()
        );
        Some(Diagnostic::new(Level::Warning, message))
    });
    Ok(values
        .chain(dims)
        .map(|warning| warning.with_note("no proof covers this run"))
        .collect())
}

fn outside_promise(graph: &Graph, input: &Input, tensor: &Tensor) -> Option<Diagnostic> {
    let admitted = input.admitted();
    let mut outside = tensor
        .values()
        .enumerate()
        .filter(|&(_, value)| !admitted.contains(value));
    let (position, value) = outside.next()?;
    let complaint = match input.promise {
        Some(promise) => format!(
            "is outside its promise [{:?}, {:?}]",
            promise.lo, promise.hi
        ),
        None => "is not finite".into(),
    };
    let (name, count, total) = (&input.name, 1 + outside.count(), tensor.values().len());
    let warning = Diagnostic::new(
        Level::Warning,
        format!("`{name}` {complaint} at {count} of {total} elements"),
    );
    let first = format!(
        "{name}{:?} is {:?}",
        index_of(position, tensor.shape()),
        value as f32
    );
    Some(warning.at(graph[input.node].origin).with_label(first))
}

/// The index of the element at a row-major position.
pub(crate) fn index_of(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (coordinate, &size) in index.iter_mut().zip(shape).rev() {
        (position, *coordinate) = (position / size, position % size);
    }
    index
}
