//! Comparisons of stored data with a literal that `f32` cannot hold.

use super::Built;
use super::lowering::Lowering;
use actlow_ir::{Func, NodeId, Op, Value};

impl<'b> Lowering<'_, 'b> {
    /// The `f32` nearest 0.1 is above it, so `x <= 0.1` must be false there. Rounding the literal
    /// away from the side that would tie keeps the real meaning. A computed operand has rounded too,
    /// perhaps to that very literal, and is left to tie.
    pub(super) fn compared(&self, id: NodeId, built: &Built<'b>) -> Option<Value<'b>> {
        let (Op::Map(func), &[a, b]) = (&self.graph[id].op, &self.graph[id].args[..]) else {
            return None;
        };
        let (data, literal) = if self.is_stored(a) { (a, b) } else { (b, a) };
        let real = self
            .constants
            .get(literal)
            .filter(|_| self.is_stored(data))?;
        let nearest = real as f32;
        let (below, above) = match f64::from(nearest) {
            rounded if rounded < real => (nearest, nearest.next_up()),
            rounded if rounded > real => (nearest.next_down(), nearest),
            _ => return None,
        };
        if !below.is_normal() || !above.is_normal() {
            return None;
        }
        let (x, below, above) = (built.get(data), f64::from(below), f64::from(above));
        let equal = || x.with(Func::Le, below) & x.ge(above);
        match (func, data == a) {
            (Func::Lt, true) => Some(x.lt(above)),
            (Func::Le, true) => Some(x.with(Func::Le, below)),
            (Func::Lt, false) => Some(x.gt(below)),
            (Func::Le, false) => Some(x.ge(above)),
            (Func::Eq, _) => Some(equal()),
            (Func::Ne, _) => Some(equal().map(Func::Not)),
            _ => None,
        }
    }

    /// Whether each element is a float of the inputs, but for its sign.
    fn is_stored(&self, id: NodeId) -> bool {
        const REACH: usize = 8;
        let source = |&id: &NodeId| match (&self.graph[id].op, &self.graph[id].args[..]) {
            (Op::Cast | Op::Map(Func::Abs | Func::Neg), &[x]) => Some(x),
            (op, &[x]) if op.is_layout() => Some(x),
            _ => None,
        };
        let path = std::iter::successors(Some(id), source).take(REACH);
        let mut floats = path
            .map(|id| &self.graph[id])
            .take_while(|node| node.ty.dtype.is_float());
        floats.any(|node| matches!(node.op, Op::Input(_)))
    }
}
