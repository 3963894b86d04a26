//! The shape of every node at the sizes of the data, within the reference's limits.

use crate::reference::MAX_ELEMENTS;
use crate::{Error, Fold, Func, Graph, Node, NodeId, Op, Sizes};
use rustc_hash::FxHashMap;

/// The most terms in the sums of products of one node.
const MAX_TERMS: u64 = 1 << 34;

/// The sums of products, with their factors. A matrix product is too large to store its terms.
pub(super) type Factors = FxHashMap<NodeId, [NodeId; 2]>;

/// The shape of each live node. Fails if one is too large, or a slice lies outside its operand.
pub(super) fn resolve(
    graph: &Graph,
    sizes: &Sizes,
    factors: &Factors,
) -> Result<Vec<Vec<usize>>, Error> {
    let is_stored = stored(graph, factors);
    let mut shapes = vec![Vec::new(); graph.nodes().len()];
    for (id, node) in graph.live() {
        let placed = |error: Error| error.at(node.origin);
        let shape = node.ty.resolve(sizes).map_err(placed)?;
        check_size(&shape, is_stored[id.index()]).map_err(placed)?;
        check_slice(node, &shape, &shapes, sizes).map_err(placed)?;
        shapes[id.index()] = shape;
    }
    Ok(shapes)
}

/// Each live sum whose terms are products, and the factors.
pub(super) fn sums_of_products(graph: &Graph) -> Factors {
    let sums = graph
        .live()
        .filter(|(_, node)| matches!(node.op, Op::Reduce(Fold::Sum, _)));
    let terms = sums.map(|(id, node)| (id, &graph[node.args[0]]));
    let products = terms.filter(|(_, terms)| terms.op == Op::Map(Func::Mul));
    products
        .map(|(id, terms)| (id, [terms.args[0], terms.args[1]]))
        .collect()
}

/// For each node, whether its elements are held in memory. A product that is only summed is not.
fn stored(graph: &Graph, factors: &Factors) -> Vec<bool> {
    let mut is_stored = vec![false; graph.nodes().len()];
    for (id, node) in graph.live().filter(|(id, _)| !factors.contains_key(id)) {
        is_stored[id.index()] |= node.op != Op::Map(Func::Mul);
        for arg in &node.args {
            is_stored[arg.index()] = true;
        }
    }
    let outputs = graph.outputs().iter().map(|output| output.node);
    for id in outputs.chain(factors.keys().copied()) {
        is_stored[id.index()] = true;
    }
    is_stored
}

fn check_size(shape: &[usize], is_stored: bool) -> Result<(), Error> {
    let most = if is_stored {
        MAX_ELEMENTS as u64
    } else {
        MAX_TERMS
    };
    if shape.iter().product::<usize>() as u64 > most {
        return Err(Error::new(format!(
            "the shape {shape:?} is past the reference's limit of 2^{} elements",
            most.ilog2()
        )));
    }
    Ok(())
}

/// `earlier` holds the shapes of the nodes before this one.
fn check_slice(
    node: &Node,
    shape: &[usize],
    earlier: &[Vec<usize>],
    sizes: &Sizes,
) -> Result<(), Error> {
    let &Op::Slice {
        axis,
        ref start,
        step,
    } = &node.op
    else {
        return Ok(());
    };
    let Some(steps) = (shape[axis] as u64).checked_sub(1) else {
        return Ok(());
    };
    let available = earlier[node.args[0].index()][axis] as u64;
    let is_inside = |start: u64| start.saturating_add(step.saturating_mul(steps)) < available;
    if !start.resolve(sizes).is_some_and(is_inside) {
        let message = format!("the slice lies outside an axis of size {available}");
        return Err(Error::new(message));
    }
    Ok(())
}
