//! Bounds a region that may fault by what it means. The checker's own ranges fall apart at a fault,
//! and would make a finding of every node after it.
//!
//! No proof rests on these bounds: the region's doubt already denies the model one.

use super::rows::Row;
use super::{Bounds, rounded};
use crate::net::{Id, Op, Step, finite, on_target};
use actlow_ir::{Error, Fold, Func, Interval};

impl Bounds<'_> {
    /// As [`Bounds::adopt`], for a region that the checker has doubts about.
    pub fn adopt_mended(&mut self, step: &Step, ranges: &[Option<Interval>]) -> Result<(), Error> {
        self.is_mended = true;
        for (&id, proved) in step.nodes.iter().zip(ranges) {
            let (meant, dtype) = (self.meant(id), on_target(self.net.dtype(id)));
            let range = proved.map_or(meant, |proved| proved.clamp(meant));
            self.ranges[id.0] = match self.passes_infinity(id) {
                true => range,
                false => range.clamp(finite(dtype)),
            };
            self.follow_rows(id)?;
            let most = match self.rows.get(&id) {
                Some(Row::Ball(ball)) => ball.magnitude(),
                Some(&Row::Weights(total)) => total,
                _ => continue,
            };
            let reach = rounded(Interval::symmetric(most), dtype, 1.0);
            self.ranges[id.0] = self.range(id).clamp(reach);
        }
        self.is_mended = false;
        Ok(())
    }

    /// Whether a mask that the node reads is still a mask in its result.
    fn passes_infinity(&self, id: Id) -> bool {
        use Func::*;
        let passes = match self.net[id].op {
            Op::Map(func) => func.is_arithmetic() || matches!(func, Select | Min | Max),
            _ => true,
        };
        passes && self.net.dtype(id).is_float() && self.reads_infinity(id)
    }

    /// The range of a node in real arithmetic, and then in its type.
    fn meant(&self, id: Id) -> Interval {
        let node = &self.net[id];
        let arg = |number: usize| self.range(node.args[number.min(node.args.len() - 1)]);
        let (dtype, from) = (on_target(node.ty.dtype), &self.net[node.args[0]].ty);
        let real = match node.op {
            Op::Map(Func::Mul) if node.args[0] == node.args[1] => arg(0).square(),
            Op::Map(func) => Interval::apply(func, [0, 1, 2].map(arg)),
            Op::Reduce(Fold::Sum, axes) => {
                arg(0) * Interval::new(1.0, self.size(&from.count(axes)))
            }
            Op::Scan { .. } => Interval::ALL,
            Op::Cast if !dtype.is_float() => Interval::ALL,
            _ => arg(0),
        };
        match real.lo <= real.hi {
            true => rounded(real, dtype, 2.0),
            false => Interval::ALL,
        }
    }
}
