//! What a target's compiler may do to a tree of `+ - * /` before it runs.

use super::Machine;
use super::habits::mix;
use crate::{Builder, Error, Func, Graph, NodeId, Op, Program, Value};

/// A program as a [`Machine`]'s compiler leaves it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Arranged {
    /// The ops to run one by one, with no further fusing or regrouping.
    pub program: Program,
    sources: Vec<NodeId>,
}

impl Arranged {
    /// The node of the original program that `node` helps to compute.
    pub fn source(&self, node: NodeId) -> NodeId {
        self.sources[node.index()]
    }
}

impl Machine {
    /// Fuses and regroups `program`, where the target may.
    ///
    /// By default each product is fused into every sum that uses it. With habits, only some are, and
    /// trees are also reassociated, distributed, factored and given reciprocals. Any op other than
    /// `+ - * /`, a fence included, ends a tree. A sum that is squared or divided by stays one value.
    pub fn arrange(&self, program: &Program) -> Result<Arranged, Error> {
        let graph = program.graph();
        let builder = Builder::new();
        let mut values = vec![None; graph.nodes().len()];
        let mut sources = Vec::new();
        for (input, value) in graph.inputs().iter().zip(builder.declare_inputs_of(graph)) {
            values[input.node.index()] = Some(value);
            sources.push(input.node);
        }
        let indivisible = squared_or_divided_by(graph);
        for (id, node) in graph.live() {
            builder.at(node.origin);
            let args = node.args.iter().filter_map(|arg| values[arg.index()]);
            let mut value = builder.copy(node, &args.collect::<Vec<_>>());
            if node.ty.dtype.is_float() && matches!(node.op, Op::Map(_)) {
                value = self.rearrange(value, id, indivisible[id.index()]);
            }
            if let Some(name) = graph.name(id) {
                builder.name(name, value);
            }
            values[id.index()] = Some(value);
            sources.resize(builder.inspect(|built| built.nodes().len()), id);
        }
        for output in graph.outputs() {
            if let Some(value) = values[output.node.index()] {
                builder.output(&output.name, value);
            }
        }
        let program = Program::new(builder.finish()?, program.target().clone())?;
        Ok(Arranged { program, sources })
    }

    fn rearrange<'b>(&self, mut value: Value<'b>, id: NodeId, indivisible: bool) -> Value<'b> {
        let mut fuses = self.target.fuses;
        let mut swapped = false;
        if let Some(seed) = self.habits {
            let mut picker = Picker(mix(seed, id.index() as u64));
            // From never to always, so that some seeds leave a program just as it is written.
            let eagerness = |habit| Picker(mix(seed, u64::MAX - habit)).below(4);
            if self.target.regroups && picker.below(3) < eagerness(0) {
                value = regroup(value, indivisible, &mut picker).unwrap_or(value);
            }
            fuses &= picker.below(3) < eagerness(1);
            swapped = picker.below(2) == 0;
        }
        let fused = fuses.then(|| fuse(value, swapped)).flatten();
        fused.unwrap_or(value)
    }
}

/// For each node, whether it is in the arithmetic of a divisor or of a value that is squared.
fn squared_or_divided_by(graph: &Graph) -> Vec<bool> {
    let mut marked = vec![false; graph.nodes().len()];
    for (id, node) in graph.live().rev() {
        let parts = match (&node.op, node.args.as_slice()) {
            (Op::Map(func), all) if func.is_arithmetic() && marked[id.index()] => all,
            (Op::Map(Func::Mul | Func::Fma), all @ [a, b, ..]) if a == b => &all[..1],
            (Op::Map(Func::Div), [_, divisor @ ..]) | (Op::Map(Func::Recip), divisor) => divisor,
            _ => &[],
        };
        parts.iter().for_each(|part| marked[part.index()] = true);
    }
    marked
}

/// A stream of seeded choices.
struct Picker(u64);

impl Picker {
    fn below(&mut self, count: usize) -> usize {
        self.0 = mix(self.0, 0);
        (self.0 % count as u64) as usize
    }
}

/// A term of a sum or a factor of a product.
#[derive(Clone, Copy, PartialEq)]
struct Part<'b> {
    value: Value<'b>,
    /// Whether it is subtracted, or divided by.
    inverted: bool,
}

impl<'b> Part<'b> {
    fn plain(value: Value<'b>) -> Self {
        Self {
            value,
            inverted: false,
        }
    }
}

/// Sums and products regroup in the same way, so each is described by its three ops.
#[derive(Clone, Copy)]
struct Group {
    join: Func,
    remove: Func,
    invert: Func,
}

const SUM: Group = Group {
    join: Func::Add,
    remove: Func::Sub,
    invert: Func::Neg,
};

const PRODUCT: Group = Group {
    join: Func::Mul,
    remove: Func::Div,
    invert: Func::Recip,
};

impl Group {
    /// How many parts are regrouped at a time, which keeps the program's growth linear.
    const MOST_PARTS: usize = 6;

    /// The two parts that make up `whole`, if this group's op made it.
    fn split<'b>(self, whole: Part<'b>) -> Option<[Part<'b>; 2]> {
        let (Op::Map(func), args) = whole.value.definition()? else {
            return None;
        };
        let (a, b) = match (func, args.as_slice()) {
            (Func::Fma, &[a, b, c]) if self.join == Func::Add => (a * b, c),
            (_, &[a, b]) if func == self.join || func == self.remove => (a, b),
            _ => return None,
        };
        let second = Part {
            value: b,
            inverted: whole.inverted != (func == self.remove),
        };
        Some([Part { value: a, ..whole }, second])
    }

    fn join<'b>(self, a: Part<'b>, b: Part<'b>) -> Part<'b> {
        match (a.inverted, b.inverted) {
            (false, true) => Part::plain(a.value.with(self.remove, b.value)),
            (true, false) => self.join(b, a),
            (inverted, _) => Part {
                value: a.value.with(self.join, b.value),
                inverted,
            },
        }
    }

    fn finish(self, part: Part<'_>) -> Value<'_> {
        if part.inverted {
            part.value.map(self.invert)
        } else {
            part.value
        }
    }

    /// Takes `value` apart and joins its parts in another order.
    fn reassociate<'b>(self, value: Value<'b>, picker: &mut Picker) -> Option<Value<'b>> {
        let mut parts = Vec::from(self.split(Part::plain(value))?);
        let mut next = 0;
        while next < parts.len() && parts.len() < Self::MOST_PARTS {
            match self.split(parts[next]) {
                Some([first, second]) => {
                    parts[next] = first;
                    parts.push(second);
                }
                None => next += 1,
            }
        }
        while parts.len() > 1 {
            let [a, b] = [(); 2].map(|()| parts.swap_remove(picker.below(parts.len())));
            parts.push(self.join(a, b));
        }
        parts.pop().map(|whole| self.finish(whole))
    }
}

/// Applies one of the regroupings that fit `value`. An `indivisible` sum is not factored, since its
/// user could then take the factors apart.
fn regroup<'b>(value: Value<'b>, indivisible: bool, picker: &mut Picker) -> Option<Value<'b>> {
    const WAYS: usize = 5;
    let first = picker.below(WAYS);
    (first..first + WAYS).find_map(|way| match way % WAYS {
        0 => distribute(value),
        1 if indivisible => None,
        1 => factor(value),
        2 => use_reciprocal(value),
        3 => SUM.reassociate(value, picker),
        _ => PRODUCT.reassociate(value, picker),
    })
}

/// `(a + b) * c` as `a * c + b * c`, and the same for a quotient.
fn distribute(value: Value<'_>) -> Option<Value<'_>> {
    let [a, b] = PRODUCT.split(Part::plain(value))?;
    [(a, b), (b, a)].into_iter().find_map(|(sum, factor)| {
        let terms = SUM.split(sum).filter(|_| !sum.inverted && sum != factor)?;
        let [first, second] = terms.map(|term| Part {
            value: PRODUCT.join(Part::plain(term.value), factor).value,
            ..term
        });
        Some(SUM.join(first, second).value)
    })
}

/// `a * c + b * c` as `(a + b) * c`, and the same for quotients.
fn factor(value: Value<'_>) -> Option<Value<'_>> {
    let [first, second] = SUM.split(Part::plain(value))?;
    let [left, right] = [first, second].map(|term| PRODUCT.split(Part::plain(term.value)));
    let (left, right) = (left?, right?);
    let mut pairs = [(0, 0), (0, 1), (1, 0), (1, 1)].into_iter();
    let (i, j) = pairs.find(|&(i, j)| left[i] == right[j])?;
    let [a, b] = [(first, left[1 - i]), (second, right[1 - j])].map(|(term, rest)| Part {
        value: PRODUCT.finish(rest),
        ..term
    });
    Some(PRODUCT.join(SUM.join(a, b), left[i]).value)
}

/// `a / b` as `a * (1 / b)`.
fn use_reciprocal(value: Value<'_>) -> Option<Value<'_>> {
    let [a, b] = PRODUCT.split(Part::plain(value))?;
    b.inverted.then(|| a.value * b.value.recip())
}

/// `a * b + c` as one op. Where both terms are products, the first is fused unless `swapped`.
fn fuse(value: Value<'_>, swapped: bool) -> Option<Value<'_>> {
    if !matches!(value.definition()?.0, Op::Map(Func::Add | Func::Sub)) {
        return None;
    }
    let [a, b] = SUM.split(Part::plain(value))?;
    let (a, b) = if swapped { (b, a) } else { (a, b) };
    [(a, b), (b, a)].into_iter().find_map(|(term, addend)| {
        let [x, y] = PRODUCT.split(Part::plain(term.value))?;
        let signed = Part {
            value: x.value,
            ..term
        };
        (!y.inverted).then(|| SUM.finish(signed).fma(y.value, SUM.finish(addend)))
    })
}
