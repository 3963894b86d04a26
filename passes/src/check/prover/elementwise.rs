//! The state of an elementwise op that runs as it is written.

use super::effect::Error;
use super::regroup::is_power_of_two;
use super::relations::Known;
use super::rules::Call;
use super::sets::{Floats, Reals};
use super::{Prover, State};
use actlow_ir::{DType, Func, Interval, Node, NodeId, Op};
use smallvec::SmallVec;
use std::borrow::Cow;

impl Prover<'_> {
    pub(super) fn map(&self, node: &Node, func: Func) -> State {
        match func {
            Func::Fence => return State::new(self.value(node.args[0]).clone(), None),
            Func::Select => return State::new(self.select(node), None),
            _ => {}
        }
        let mut call = self.call(node, func);
        let floats: SmallVec<[_; 3]> = node
            .args
            .iter()
            .map(|&arg| self.value(arg).floats)
            .collect();
        let related = call.dtype.is_float() && floats.iter().all(|arg| arg.is_plain());
        let real = related.then(|| self.real(node, call)).flatten();
        call.limit = real.as_ref().map_or(Reals::ALL, Known::finite);
        let effect = self.rules.apply(call, &floats);
        let Some(real) = real else {
            return effect.into();
        };
        let exact = func == Func::Mul && floats.iter().any(|arg| is_power_of_two(arg.finite));
        let relative = if exact {
            0.0
        } else {
            self.rules.relative_error(func, call.dtype)
        };
        let flushed_root = call.twins && floats[0].finite.dips_below(call.dtype.min_normal());
        let mut error = rounding(relative, call.dtype, real.finite());
        if flushed_root {
            error.underflow = call.dtype.min_normal();
        }
        State::new(
            real.inexact(error, self.surviving(effect.floats)),
            effect.fault,
        )
    }

    pub(super) fn call(&self, node: &Node, func: Func) -> Call {
        Call {
            twins: func.arity() > 1 && node.args[0] == node.args[1],
            ..Call::new(func, self.graph[node.args[0]].ty.dtype)
        }
    }

    /// The real result on the operands as they are read.
    fn real(&self, node: &Node, call: Call) -> Option<Known> {
        let flushes = self.rules.flushes(call.func);
        if call.twins && call.func == Func::Mul {
            // Where the operand flushes, the real square underflows too.
            let root = self.value(node.args[0]);
            let mut square = Known::real(Func::Mul, &[root, root])?;
            square.floats.finite.zero |= flushes && root.finite().flushed(call.dtype).zero;
            return Some(square);
        }
        let read: SmallVec<[_; 3]> = node
            .args
            .iter()
            .map(|&arg| self.read(arg, flushes))
            .collect();
        let mut args: SmallVec<[&Known; 3]> = read.iter().map(|arg| &**arg).collect();
        if call.twins {
            args[1] = args[0];
        }
        let mut real = Known::real(call.func, &args)?;
        real.floats.finite = real.finite().meet(self.residual(node));
        // `fma(a, b, a)` is `a * (b + 1)`, as where an exponential is corrected by a small `b`.
        let repeats = call.func == Func::Fma && node.args[0] == node.args[2];
        if repeats && !flushes && self.has_one_value(node.args[0]) {
            let factor = args[1]
                .finite()
                .combine(Func::Add, Interval::point(1.0).into());
            real.floats.finite = real
                .finite()
                .meet(args[0].finite().combine(Func::Mul, factor));
        }
        Some(real)
    }

    /// A node's value, with the zeros that its subnormals may be read as.
    pub(super) fn read(&self, id: NodeId, flushes: bool) -> Cow<'_, Known> {
        let (value, dtype) = (self.value(id), self.graph[id].ty.dtype);
        if !flushes || !dtype.is_float() || !value.finite().dips_below(dtype.min_normal()) {
            return Cow::Borrowed(value);
        }
        let finite = value.finite().flushed(dtype);
        let error = rounding(0.0, dtype, value.finite());
        Cow::Owned(value.inexact(
            error,
            Floats {
                finite,
                ..value.floats
            },
        ))
    }

    /// Bounds `fma(a, b, -(a * b))`, which is the rounding error of the product.
    pub(super) fn residual(&self, node: &Node) -> Reals {
        let (Op::Map(Func::Fma), &[a, b, c]) = (&node.op, &node.args[..]) else {
            return Reals::ALL;
        };
        let negated = |id: NodeId| match &self.graph[id] {
            Node {
                op: Op::Map(Func::Neg),
                args,
                ..
            } => (args[0], true),
            _ => (id, false),
        };
        let [(a, flips_a), (b, flips_b), (c, flips_c)] = [a, b, c].map(negated);
        let c = self.unwrapped(c);
        let product = &self.graph[c];
        let is_product = product.op == Op::Map(Func::Mul)
            && (product.args[..] == [a, b] || product.args[..] == [b, a]);
        if !is_product || flips_a ^ flips_b == flips_c || !self.has_one_value(c) {
            return Reals::ALL;
        }
        let [a, b, c] = [a, b, c].map(|id| self.value(id).finite().magnitudes().hi);
        let dtype = node.ty.dtype;
        Interval::symmetric(2.0 * dtype.epsilon() * c + dtype.min_normal() * (1.0 + a + b)).into()
    }

    pub(super) fn cast(&self, node: &Node) -> State {
        let (from, to) = (self.graph[node.args[0]].ty.dtype, node.ty.dtype);
        let operand = self.read(node.args[0], self.rules.target.flushes);
        let effect = self.rules.cast(from, to, operand.floats);
        if !from.is_float() || !to.is_float() {
            return effect.into();
        }
        let relative = if to == DType::F32 {
            0.0
        } else {
            self.rules.unit(to)
        };
        let error = rounding(relative, to, operand.finite());
        State::new(
            operand.inexact(error, self.surviving(effect.floats)),
            effect.fault,
        )
    }

    /// The values that later ops need consider: where a fault is never harmless, it ends the run.
    pub(super) fn surviving(&self, floats: Floats) -> Floats {
        if self.rules.target.defines_non_finite {
            floats
        } else {
            floats.untainted()
        }
    }

    /// The node whose bits `id` passes on, through fences and widening casts.
    pub(super) fn unwrapped(&self, mut id: NodeId) -> NodeId {
        loop {
            let node = &self.graph[id];
            match node.op {
                Op::Map(Func::Fence) if self.has_one_value(node.args[0]) => {}
                Op::Cast
                    if node.ty.dtype == DType::F32
                        && self.graph[node.args[0]].ty.dtype.is_float()
                        && self.has_one_value(node.args[0]) => {}
                _ => return id,
            }
            id = node.args[0];
        }
    }

    /// Whether everything outside its tree reads the same bits from a node.
    pub(super) fn has_one_value(&self, id: NodeId) -> bool {
        let tree = self.states[id.index()].tree.as_ref();
        tree.is_none_or(|tree| tree.bounds.is_single())
    }
}

/// The error of rounding `real` to `dtype`.
fn rounding(relative: f64, dtype: DType, real: Reals) -> Error {
    let underflows = real.dips_below(dtype.min_normal() * (1.0 + 2.0 * relative));
    Error {
        relative,
        underflow: if underflows {
            dtype.min_normal() * (1.0 + 2.0 * relative)
        } else {
            0.0
        },
        absolute: 0.0,
    }
}
