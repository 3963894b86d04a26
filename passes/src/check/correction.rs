//! Tells when a fault comes from a row that is too short for its `correction`.

use super::Witness;
use actlow_ir::{Dim, Func, Graph, Node, NodeId, Op};

/// The promise that keeps some `size - constant` above 0, if it is not so at the witness.
pub fn remedy(source: &Graph, witness: Option<&Witness>) -> Option<String> {
    source.live().find_map(|(_, node)| {
        let (count, correction) = corrected(source, node)?;
        let least = match witness {
            Some(witness) => count.resolve(&witness.sizes)? as f64,
            None => source.size_range(count).lo,
        };
        let name = count.names().last().filter(|_| least <= correction)?;
        let (lo, hi) = (correction.floor() + 1.0, source.dims().get(name)?.end());
        Some(format!(
            "promise `dim {name} in [{lo}, {hi}]`, so that a row has more elements than its correction"
        ))
    })
}

/// The two sides of `size - constant`.
fn corrected<'g>(graph: &'g Graph, node: &Node) -> Option<(&'g Dim, f64)> {
    let (Op::Map(Func::Sub), &[count, correction]) = (&node.op, &node.args[..]) else {
        return None;
    };
    let uncast = |id: NodeId| match graph[id].op {
        Op::Cast => &graph[graph[id].args[0]],
        _ => &graph[id],
    };
    let Op::Size(count) = &uncast(count).op else {
        return None;
    };
    Some((count, uncast(correction).constant()?))
}
