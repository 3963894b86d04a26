//! Spells one node as the expression that the parser turns back into it.
//!
//! What the builder adds unasked is left out: the types of literals, the axes that align ranks, and
//! the reshape after a reduction.

use super::names::Names;
use super::numeral;
use super::syntax::{Expr, ExprKind, Operator};
use crate::ops::Definition;
use crate::{Attribute, Axes, Call, Combine, DType, Dim, Func, Graph, Node, NodeId, Op, Rule};
use rustc_hash::FxHashMap;

/// Gives the expression that stands for an operand.
pub(super) type Refer<'a> = &'a mut dyn FnMut(NodeId) -> Expr;

pub(super) struct Speller<'g> {
    graph: &'g Graph,
    /// The outermost call that gives each node.
    calls: FxHashMap<NodeId, &'g Call>,
    names: Names,
    /// Whether a floor and then a ceiling are spelled as one `clamp`, as a person would.
    pub joins_clamps: bool,
}

impl<'g> Speller<'g> {
    pub fn new(graph: &'g Graph, names: Names) -> Self {
        // A call may land on an older node, and could then name what comes after it.
        let ordered = |call: &&Call| {
            let is_late = |given: &_| matches!(given, Attribute::Value(id) if *id >= call.result);
            !call.arguments.iter().any(|(_, given)| match given {
                Attribute::List(items) => items.iter().any(is_late),
                single => is_late(single),
            })
        };
        let calls = graph
            .calls()
            .iter()
            .filter(ordered)
            .map(|call| (call.result, call));
        Self {
            graph,
            calls: calls.collect(),
            joins_clamps: false,
            names,
        }
    }

    /// The node, in terms of others that `refer` is asked for once each time they appear.
    pub fn spell(&self, id: NodeId, refer: Refer<'_>) -> Expr {
        if let Some(call) = self.calls.get(&id) {
            return self.call(call, refer);
        }
        let node @ Node { op, args, ty, .. } = &self.graph[id];
        let dtype = || Expr::name(ty.dtype.name());
        let axis = |axis: usize| ("axis", axis_in(axis, ty.rank()));
        let mut call = |more: Option<Expr>, keywords: Vec<(&str, Expr)>| {
            let operands: Vec<_> = args.iter().map(|&arg| refer(arg)).collect();
            Expr::call(op.name(), operands.into_iter().chain(more), keywords)
        };
        match op {
            Op::Input(index) => Expr::name(self.names.declared(&self.graph.inputs()[*index].name)),
            Op::Const(number) => match ty.dtype {
                DType::F64 => numeral::exact(number),
                DType::Bool => truth(number.to_f64() != 0.0),
                _ => Expr::call("cast", [numeral::exact(number), dtype()], []),
            },
            Op::Size(dim) => match dim.as_name() {
                Some(name) if ty.dtype == DType::F32 && !self.names.is_bound(name) => self.dim(dim),
                _ => Expr::call(
                    "size",
                    [self.dim(dim)],
                    (ty.dtype != DType::F32).then(|| ("dtype", dtype())),
                ),
            },
            &Op::Iota(along) => {
                let typed = (ty.dtype != DType::I32).then(|| ("dtype", dtype()));
                Expr::call(
                    "iota",
                    [self.shape(&ty.shape)],
                    [axis(along)].into_iter().chain(typed),
                )
            }
            Op::Uniform => {
                let mut whole = |id: NodeId| match &self.graph[id].op {
                    Op::Const(number) => numeral::exact(number),
                    _ => refer(id),
                };
                let is_first = self.graph[args[1]].constant() == Some(0.0);
                let positional = [self.shape(&ty.shape), whole(args[0])];
                let offset = (!is_first).then(|| ("offset", whole(args[1])));
                let typed = (ty.dtype != DType::F32).then(|| ("dtype", dtype()));
                Expr::call("uniform", positional, offset.into_iter().chain(typed))
            }
            &Op::Map(func) => self.map(func, node, refer),
            Op::Cast => call(Some(dtype()), vec![]),
            &Op::Reduce(_, axes) => call(
                None,
                vec![
                    ("axis", axes_in(axes, ty.rank())),
                    ("keepdims", truth(true)),
                ],
            ),
            &Op::Scan {
                axis: along,
                exclusive: true,
                ..
            } => call(None, vec![axis(along), ("exclusive", truth(true))]),
            &Op::Scan { axis: along, .. } | &Op::Recurrence(along) => call(None, vec![axis(along)]),
            Op::Reshape if let Some((reduction, axes)) = self.squeezed_reduction(node) => {
                let given = (ty.rank() > 0).then(|| ("axis", axes_in(axes, reduction.ty.rank())));
                Expr::call(reduction.op.name(), [refer(reduction.args[0])], given)
            }
            Op::Reshape | Op::Broadcast => call(Some(self.shape(&ty.shape)), vec![]),
            Op::Transpose(perm) => call(
                None,
                vec![(
                    "perm",
                    perm.iter().map(|&axis| Expr::whole(axis as i64)).collect(),
                )],
            ),
            &Op::Concat(along) => Expr::call(
                "concat",
                [args.iter().map(|&arg| refer(arg)).collect()],
                [axis(along)],
            ),
            Op::Slice {
                axis: along,
                start,
                step,
            } => {
                let (one, stride, length) =
                    (Dim::fixed(1), Dim::fixed(*step as i64), &ty.shape[*along]);
                let after_last = &(start + &(&(length - &one) * &stride)) + &one;
                let end = if length.as_fixed() == Some(0) {
                    start
                } else {
                    &after_last
                };
                let mut keywords = vec![
                    axis(*along),
                    ("start", self.dim(start)),
                    ("end", self.dim(end)),
                ];
                keywords.extend((*step > 1).then(|| ("step", self.dim(&stride))));
                call(None, keywords)
            }
            Op::Checked(check) => {
                let rule = match check.rule {
                    Rule::Index => None,
                    Rule::Ignoring(value) => Some(("ignore_index", Expr::whole(value))),
                    Rule::Signed => Some(("rule", text("signed"))),
                    Rule::Offsets => Some(("rule", text("offsets"))),
                };
                let name = check.name.replace(['"', '\n', '\r'], "_");
                let keywords = [("name", text(&name))].into_iter().chain(rule);
                call(Some(self.dim(&check.limit)), keywords.collect())
            }
            &Op::Gather(along) => call(None, vec![axis(along)]),
            &Op::Scatter {
                axis: along,
                combine,
                include_self,
            } => {
                let mut keywords = vec![axis(along), ("reduce", text(combine.name()))];
                keywords.extend(include_self.then(|| ("include_self", truth(true))));
                call(None, keywords)
            }
            &Op::Segments(fold, along) => {
                let reduce = text(Combine::from(fold).name());
                call(None, vec![axis(along), ("reduce", reduce)])
            }
            &Op::ArgSort {
                axis: along,
                descending,
            } => {
                let order = descending.then(|| ("descending", truth(true)));
                call(None, [axis(along)].into_iter().chain(order).collect())
            }
        }
    }

    pub fn dim(&self, dim: &Dim) -> Expr {
        let term = |factor: i64, names: &[std::sync::Arc<str>]| {
            let names = names
                .iter()
                .map(|name| Expr::name(self.names.declared(name)));
            let factors = (factor != 1)
                .then(|| Expr::whole(factor))
                .into_iter()
                .chain(names);
            factors
                .reduce(|product, factor| product.infix(Func::Mul, factor))
                .unwrap_or(Expr::whole(1))
        };
        let sum = dim
            .terms()
            .rev()
            .fold(None, |sum: Option<Expr>, (factor, names)| {
                Some(match sum {
                    None => term(factor, names),
                    Some(sum) if factor < 0 => {
                        sum.infix(Func::Sub, term(factor.saturating_neg(), names))
                    }
                    Some(sum) => sum.infix(Func::Add, term(factor, names)),
                })
            });
        sum.unwrap_or(Expr::whole(0))
    }

    fn shape(&self, shape: &[Dim]) -> Expr {
        shape.iter().map(|dim| self.dim(dim)).collect()
    }

    fn call(&self, call: &Call, refer: Refer<'_>) -> Expr {
        let parameters = Definition::named(call.name).map_or(&[][..], |op| op.parameters);
        let (mut positional, mut keywords) = (Vec::new(), Vec::new());
        for (index, (parameter, (name, given))) in
            parameters.iter().zip(&call.arguments).enumerate()
        {
            if parameter.defaults_to(given, self.graph) {
                continue;
            }
            let expr = self.attribute(given, refer);
            let is_tensor =
                matches!(given, Attribute::Value(id) if self.graph[*id].ty.dtype != DType::F64);
            if index == 0 || (is_tensor && index == positional.len()) {
                positional.push(expr);
            } else {
                keywords.push((*name, expr));
            }
        }
        Expr::call(call.name, positional, keywords)
    }

    fn attribute(&self, attribute: &Attribute<NodeId>, refer: Refer<'_>) -> Expr {
        match attribute {
            Attribute::Value(id) => refer(*id),
            Attribute::Dim(dim) => self.dim(dim),
            Attribute::Bool(flag) => truth(*flag),
            Attribute::Text(choice) => text(choice),
            Attribute::DType(dtype) => Expr::name(dtype.name()),
            Attribute::List(items) => items
                .iter()
                .map(|item| self.attribute(item, refer))
                .collect(),
            Attribute::None => Expr::name("None"),
        }
    }

    fn map(&self, func: Func, node: &Node, refer: Refer<'_>) -> Expr {
        if let Some((base, exponent)) = self.power(node) {
            return refer(base).infix(Func::Pow, Expr::whole(exponent));
        }
        if let Some((x, bounds)) = self.clamp(node).filter(|_| self.joins_clamps) {
            return Expr::call("clamp", [refer(x)].into_iter().chain(bounds), []);
        }
        let operands = self.operands(func, node, refer);
        let constant_first = self.is_literal(node.args[0]);
        match (func, <[Expr; 2]>::try_from(operands)) {
            (_, Ok([left, right])) => match Operator::ALL
                .into_iter()
                .find(|op| op.func == func && op.is_reversed())
            {
                Some(reversed) if constant_first => right.linked(reversed, left),
                _ => left.infix(func, right),
            },
            (Func::Neg | Func::Not, Err(mut operands)) => operands.remove(0).unary(func),
            (_, Err(operands)) => Expr::call(func.name(), operands, []),
        }
    }

    /// The operand and the constant bounds of `minimum(maximum(x, lo), hi)`.
    fn clamp(&self, node: &Node) -> Option<(NodeId, [Expr; 2])> {
        let floored = &self.graph[*node.args.first()?];
        let bound = |of: &Node, func| match &self.graph[*of.args.last()?].op {
            Op::Const(number) if of.op == Op::Map(func) => Some(numeral::exact(number)),
            _ => None,
        };
        let bounds = [bound(floored, Func::Max)?, bound(node, Func::Min)?];
        Some((floored.args[0], bounds))
    }

    /// Literals and alignments are left bare, but for one operand that must give the type or the rank.
    fn operands(&self, func: Func, node: &Node, refer: Refer<'_>) -> Vec<Expr> {
        let numbers = &node.args[usize::from(func == Func::Select)..];
        let defaults_to_type = func == Func::Select && node.ty.dtype == DType::F32;
        let mut has_type = defaults_to_type || !numbers.iter().all(|&arg| self.is_literal(arg));
        let gives_rank = |&arg: &NodeId| {
            self.graph[arg].ty.rank() == node.ty.rank() && self.unaligned(arg).is_none()
        };
        let mut has_rank = node.args.iter().any(gives_rank);
        let operand = |&arg: &NodeId| match (&self.graph[arg].op, self.unaligned(arg)) {
            (Op::Const(number), _)
                if self.is_literal(arg) && std::mem::replace(&mut has_type, true) =>
            {
                numeral::exact(number)
            }
            (Op::Cast, _) if self.is_literal(arg) && std::mem::replace(&mut has_type, true) => {
                refer(self.graph[arg].args[0])
            }
            (_, Some(inner)) if std::mem::replace(&mut has_rank, true) => refer(inner),
            _ => refer(arg),
        };
        node.args.iter().map(operand).collect()
    }

    /// Whether the node is what a literal becomes beside a tensor.
    fn is_literal(&self, id: NodeId) -> bool {
        let Node { op, args, ty, .. } = &self.graph[id];
        match op {
            Op::Const(_) => !matches!(ty.dtype, DType::Bool | DType::F64),
            Op::Cast => ty.dtype.is_float() && self.graph[args[0]].ty.dtype == DType::F64,
            _ => false,
        }
    }

    /// The tensor that this node only gives leading axes to.
    fn unaligned(&self, id: NodeId) -> Option<NodeId> {
        let node = &self.graph[id];
        let inner = *node
            .args
            .first()
            .filter(|_| node.op == Op::Reshape && self.is_anonymous(id))?;
        let own = &self.graph[inner].ty.shape;
        let added = node.ty.shape.strip_suffix(&own[..])?;
        (!own.is_empty() && added.iter().all(Dim::is_one)).then_some(inner)
    }

    /// The base and the exponent of a square or a cube.
    fn power(&self, node: &Node) -> Option<(NodeId, i64)> {
        let factors =
            |node: &Node| (node.op == Op::Map(Func::Mul)).then(|| [node.args[0], node.args[1]]);
        match factors(node)? {
            [_, base] if matches!(self.graph[base].op, Op::Const(_)) || self.is_literal(base) => {
                None
            }
            [left, base] if left == base => Some((base, 2)),
            [left, base]
                if self.is_anonymous(left) && factors(&self.graph[left])? == [base, base] =>
            {
                Some((base, 3))
            }
            _ => None,
        }
    }

    /// The reduction whose axes this reshape drops.
    fn squeezed_reduction(&self, reshape: &Node) -> Option<(&'g Node, Axes)> {
        let inner = &self.graph[reshape.args[0]];
        let Op::Reduce(_, axes) = inner.op else {
            return None;
        };
        let kept = inner
            .ty
            .shape
            .iter()
            .enumerate()
            .filter(|&(axis, _)| !axes.contains(axis));
        let drops = kept.map(|(_, dim)| dim).eq(&reshape.ty.shape);
        (drops && self.is_anonymous(reshape.args[0])).then_some((inner, axes))
    }

    fn is_anonymous(&self, id: NodeId) -> bool {
        self.graph.name(id).is_none() && !self.calls.contains_key(&id)
    }
}

fn text(text: &str) -> Expr {
    ExprKind::Text(text.into()).into()
}

fn truth(flag: bool) -> Expr {
    Expr::name(if flag { "true" } else { "false" })
}

/// The last of several axes reads best as -1.
fn axis_in(axis: usize, rank: usize) -> Expr {
    Expr::whole(if axis > 0 && axis + 1 == rank {
        -1
    } else {
        axis as i64
    })
}

fn axes_in(axes: Axes, rank: usize) -> Expr {
    match axes.iter().collect::<Vec<_>>()[..] {
        [axis] => axis_in(axis, rank),
        _ => axes.iter().map(|axis| Expr::whole(axis as i64)).collect(),
    }
}
