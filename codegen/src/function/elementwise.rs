//! Whether each element of a graph's outputs depends on one element of each input, and on nothing else.

use actlow_ir::{Axes, Error, Graph, Node, Op, Type};

/// WGSL allows a function 255 parameters, and the opaque zero takes one.
const MAX_INPUTS: usize = 254;

/// For each input that a value reads, the axes of that value along which the input varies.
type Reads = Vec<Option<Axes>>;

/// Fails at the first op that a function of single elements cannot compute.
pub(super) fn require(graph: &Graph) -> Result<(), Error> {
    let inputs = graph.inputs();
    if let Some(excess) = inputs.get(MAX_INPUTS) {
        let message = format!(
            "a function may have {MAX_INPUTS} inputs, not {}",
            inputs.len()
        );
        return Err(Error::new(message).at(graph[excess.node].origin));
    }
    let mut all = vec![Reads::new(); graph.nodes().len()];
    for (id, node) in graph.live() {
        let mut reads = vec![None; inputs.len()];
        match &node.op {
            &Op::Input(index) => reads[index] = Some(node.ty.varying()),
            Op::Const(_) | Op::Map(_) | Op::Cast | Op::Broadcast => {}
            Op::Reshape if differ_by_unit_axes(&graph[node.args[0]].ty, &node.ty) => {}
            Op::Size(dim) => {
                let error = Error::new(format!("a function does not know the size `{dim}`"));
                let help = "declare a scalar input, and pass the size in that";
                return Err(error.at(node.origin).with_help(help));
            }
            _ => return Err(refusal(node, "is not elementwise")),
        }
        for &arg in &node.args {
            for (input, axes) in all[arg.index()].iter().enumerate() {
                let Some(mut axes) = *axes else { continue };
                if node.op == Op::Reshape {
                    axes = moved(axes, &graph[arg].ty, &node.ty);
                }
                if *reads[input].get_or_insert(axes) != axes {
                    let complaint = format!("reads two elements of `{}`", inputs[input].name);
                    return Err(refusal(node, &complaint));
                }
            }
        }
        all[id.index()] = reads;
    }
    Ok(())
}

fn differ_by_unit_axes(a: &Type, b: &Type) -> bool {
    let [a, b] = [a, b].map(|ty| ty.shape.iter().filter(|dim| !dim.is_one()));
    a.eq(b)
}

/// Where some `axes` lie after a reshape that only adds or drops axes of size 1.
fn moved(axes: Axes, from: &Type, to: &Type) -> Axes {
    let pairs = from.varying().iter().zip(to.varying().iter());
    let kept = pairs.filter(|&(before, _)| axes.contains(before));
    kept.map(|(_, after)| after).collect()
}

fn refusal(node: &Node, complaint: &str) -> Error {
    let op = node.origin.within.unwrap_or(node.op.name());
    Error::new(format!(
        "`{op}` {complaint}, so the graph cannot be a function"
    ))
    .at(node.origin)
    .with_help("lower it to kernels, or make this value an input and compute it in your own")
}
