//! Makes a graph of a function.
//!
//! Some things are only learnt on the way: that two `?` are one size, or that an op cannot be read.
//! The reading then starts again, with that lesson.

mod attributes;
mod elementwise;
mod fold;
mod layout;
mod linalg;
mod scalar;
mod sizes;
mod stablehlo;
mod tensor;
mod tosa;
mod values;

use super::tree::{Block, OpId, Operation, Tree, ValueId};
use super::{Binding, Function, Role};
use actlow_ir::{Builder, Dim, Error, NodeId, Op, Tensor, Value};
use elementwise::Bits;
use layout::Term;
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The most ops in a function, with its calls written out.
const MAX_OPS: usize = 1 << 17;

/// The most ops over all the readings of one function.
const MAX_WORK: usize = 1 << 22;

/// The most calls that may be open at once.
const MAX_CALLS: usize = 64;

/// Why an op gave no results.
enum Stop {
    /// It cannot be read, for a reason that follows its name. The op to blame may be inside it.
    Unread(Option<OpId>, String),
    /// There is a new lesson.
    Again,
    Fatal(Error),
}

type Read<T> = Result<T, Stop>;

fn unread<T>(why: impl Into<String>) -> Read<T> {
    Err(Stop::Unread(None, why.into()))
}

fn unknown<T>() -> Read<T> {
    unread("is not an op that actlow knows")
}

/// MLIR verifies no op of an unregistered dialect.
fn malformed<T>() -> Read<T> {
    unread("has operands or attributes that are not read")
}

#[derive(Default)]
struct Lessons {
    /// What some of the named sizes are, in terms of the others.
    sizes: FxHashMap<String, Dim>,
    unreadable: FxHashMap<OpId, String>,
    work: usize,
}

struct Reader<'a, 'b> {
    tree: &'a Tree,
    builder: &'b Builder,
    lessons: &'a mut Lessons,
    terms: FxHashMap<ValueId, Term<'b>>,
    /// The named sizes, in the order made.
    sizes: Vec<String>,
    /// Inside a body, the sizes of its loops. A scalar there is a value of that rank.
    loops: Option<Vec<Dim>>,
    /// The open calls, outermost first.
    calls: Vec<OpId>,
    /// Values that stand for what a graph cannot hold, and what to say if an output needs one.
    hollows: FxHashMap<NodeId, (OpId, &'static str)>,
    bits: FxHashMap<NodeId, Bits<'b>>,
    /// Whether the op in hand is one that no stable form may spell out.
    is_fixed: bool,
    ops: usize,
    weights: Vec<(String, Arc<Tensor>, Value<'b>)>,
    unread: Vec<Error>,
    /// The operands of the unread ops, which are judged like results.
    kept: Vec<Value<'b>>,
    bindings: Vec<Binding>,
}

pub(super) fn function(tree: &Arc<Tree>, op: OpId) -> Result<Function, Error> {
    let mut lessons = Lessons::default();
    loop {
        let reader = Reader {
            tree,
            builder: &Builder::new(),
            lessons: &mut lessons,
            terms: FxHashMap::default(),
            sizes: Vec::new(),
            loops: None,
            calls: Vec::new(),
            hollows: FxHashMap::default(),
            bits: FxHashMap::default(),
            is_fixed: false,
            ops: 0,
            weights: Vec::new(),
            unread: Vec::new(),
            kept: Vec::new(),
            bindings: Vec::new(),
        };
        match reader.function(tree, op) {
            Ok(function) => return Ok(function),
            Err(Stop::Again) => {}
            Err(Stop::Fatal(error)) => return Err(error),
            Err(Stop::Unread(at, why)) => return Err(blame(tree, at.unwrap_or(op), &why)),
        }
    }
}

fn blame(tree: &Tree, op: OpId, why: &str) -> Error {
    Error::new(format!("`{}` {why}", tree[op].name.escape_debug())).at(tree.origin(op))
}

impl<'a, 'b> Reader<'a, 'b> {
    fn function(mut self, tree: &Arc<Tree>, op: OpId) -> Read<Function> {
        let entry = &self.tree[op].blocks[0];
        let arguments = self.declare_arguments(op, entry)?;
        let Some((&last, ops)) = entry.ops.split_last() else {
            return malformed();
        };
        ops.iter().try_for_each(|&op| self.step(op))?;
        self.builder.at(self.tree.origin(last));
        let mut outputs = match self.operands(last) {
            Ok(results) if self.tree[last].name.ends_with(".return") => {
                results.iter().map(Term::full).collect()
            }
            Err(Stop::Unread(_, why)) => self.give_up(last, last, &why),
            _ => self.give_up(last, last, "branches, and only straight code is read"),
        };
        outputs.append(&mut self.kept);
        if outputs.is_empty() {
            outputs.push(self.builder.literal(0.into()));
        }
        for (number, output) in outputs.into_iter().enumerate() {
            self.builder.output(&format!("result{number}"), output);
        }
        let graph = self.builder.finish().map_err(Stop::Fatal)?;
        let hollows = graph.live().filter_map(|(id, _)| self.hollows.get(&id));
        let hollows: Vec<_> = hollows.map(|&(op, why)| (op, why.into())).collect();
        if !hollows.is_empty() {
            return self.learn_unreadable(hollows);
        }
        let weights = self.weights.into_iter();
        Ok(Function {
            name: tree[op].symbol("sym_name").unwrap_or_default().into(),
            graph,
            weights: weights.map(|(name, data, _)| (name, data)).collect(),
            unread: self.unread,
            arguments,
            size: self.ops,
            tree: Arc::clone(tree),
            op,
            bindings: self.bindings,
        })
    }

    /// Reads a body or a callee, and gives what it yields.
    fn block(&mut self, block: &'a Block, arguments: Vec<Term<'b>>) -> Read<Vec<Term<'b>>> {
        let ops = block.ops.split_last();
        let Some((&last, ops)) = ops.filter(|_| arguments.len() == block.arguments.len()) else {
            return malformed();
        };
        let arguments = block.arguments.iter().copied().zip(arguments);
        self.terms.extend(arguments);
        ops.iter().try_for_each(|&op| self.step(op))?;
        match self.tree[last].name.rsplit('.').next() {
            Some("return" | "yield") => self.operands(last),
            _ => malformed(),
        }
    }

    /// Reads the body of `op` on values of the rank of `loops`.
    fn body(&mut self, op: OpId, loops: &[Dim], arguments: &[Value<'b>]) -> Read<Vec<Value<'b>>> {
        let [block] = &self.tree[op].blocks[..] else {
            return malformed();
        };
        self.loops = Some(loops.into());
        let results = self.block(
            block,
            arguments.iter().map(|&it| Term::scalar(it)).collect(),
        );
        self.loops = None;
        Ok(results?.into_iter().map(|term| term.value).collect())
    }

    fn step(&mut self, op: OpId) -> Read<()> {
        (self.ops, self.lessons.work) = (self.ops + 1, self.lessons.work + 1);
        if self.ops > MAX_OPS || self.lessons.work > MAX_WORK {
            let why = format!("is past the limit of {MAX_OPS} ops in a function and its calls");
            return Err(Stop::Fatal(blame(self.tree, op, &why)));
        }
        if self.builder.status().is_err() {
            // The mistake is that of the op around this one, which is the one to learn from it.
            return malformed();
        }
        let outer = self.builder.at(self.tree.origin(op));
        let first_new = self.builder.inspect(|graph| graph.nodes().len());
        self.is_fixed &= self.loops.is_some();
        let results = self.translate(op).and_then(|it| self.conform(op, it));
        let results = match (results, self.builder.status()) {
            (Err(stop @ (Stop::Again | Stop::Fatal(_))), _) => return Err(stop),
            (_, Err(error)) => {
                return self.learn_unreadable([(op, format!("is not read: {}", error.message))]);
            }
            (Ok(results), _) => results.into_iter().map(Some).collect(),
            (Err(Stop::Unread(at, why)), _) if self.loops.is_some() => {
                return Err(Stop::Unread(at.or(Some(op)), why));
            }
            (Err(Stop::Unread(at, why)), _) => {
                self.builder.at(self.tree.origin(op));
                self.give_up(op, at.unwrap_or(op), &why);
                self.stand_ins(op)
            }
        };
        for (&value, term) in self.tree[op].results.iter().zip(results) {
            self.terms.remove(&value);
            if let Some(term) = term {
                self.bind(op, value, term, first_new);
            }
        }
        self.builder.at(outer);
        self.builder.status().map_err(Stop::Fatal)
    }

    fn translate(&mut self, id: OpId) -> Read<Vec<Term<'b>>> {
        let op = &self.tree[id];
        if let Some(why) = self.lessons.unreadable.get(&id) {
            return unread(why);
        }
        if op.name == "cf.assert" || op.symbol("call_target_name") == Some("shape_assertion") {
            return Ok(Vec::new());
        }
        let args = self.operands(id)?;
        if op.callee().is_some() {
            return self.call(id, args);
        }
        if let Some(result) = self.constant(op, &args)? {
            return Ok(vec![result]);
        }
        if let Some(result) = self.elementwise(id, &args)?.or(self.scalar(op, &args)?) {
            return Ok(vec![result]);
        }
        match op.dialect() {
            _ if self.loops.is_some() => unknown(),
            "linalg" => self.linalg(id, &args),
            "tensor" | "shape" => Ok(vec![self.tensor(id, &args)?]),
            "tosa" => Ok(vec![self.tosa(op, &args)?]),
            "stablehlo" | "mhlo" => self.stablehlo(id, &args),
            _ => unknown(),
        }
    }

    fn call(&mut self, id: OpId, args: Vec<Term<'b>>) -> Read<Vec<Term<'b>>> {
        let callee = self.tree.called_by(id);
        let Some([block]) = callee.map(|callee| &self.tree[callee].blocks[..]) else {
            return unread("calls a function whose body is elsewhere, or branches");
        };
        if self.calls.contains(&id) || self.calls.len() == MAX_CALLS {
            let why = format!("is recursive, or nested past the limit of {MAX_CALLS} calls");
            return Err(Stop::Fatal(blame(self.tree, id, &why)));
        }
        self.calls.push(id);
        let results = self.block(block, args);
        self.calls.pop();
        results
    }

    fn operands(&self, op: OpId) -> Read<Vec<Term<'b>>> {
        let term = |value: &ValueId| match self.terms.get(value) {
            Some(term) => Ok(term.clone()),
            None => unread(format!(
                "reads a {}, which is not read",
                self.tree[*value].ty
            )),
        };
        self.tree[op].operands.iter().map(term).collect()
    }

    /// Holds an op's results to their declared types.
    fn conform(&mut self, op: OpId, results: Vec<Term<'b>>) -> Read<Vec<Term<'b>>> {
        let declared = &self.tree[op].results;
        if declared.len() != results.len() {
            return malformed();
        }
        for (&value, term) in declared.iter().zip(&results) {
            let ty = &self.tree[value].ty;
            if ty.dtype() != Some(term.value.dtype()) || ty.sizes().len() != term.shape.len() {
                return unread(format!("is not read with a result of type {ty}"));
            }
            for (size, dim) in ty.sizes().iter().zip(&term.shape) {
                size.map_or(Ok(()), |size| self.equate(dim, &size.into()))?;
            }
        }
        Ok(results)
    }

    fn bind(&mut self, op: OpId, value: ValueId, term: Term<'b>, first_new: usize) {
        let is_same = |operand| self.terms.get(operand) == Some(&term);
        let Operation { operands, .. } = &self.tree[op];
        let is_passed = operands.iter().any(is_same) || self.tree[op].callee().is_some();
        let is_hollow = self.hollows.contains_key(&term.value.id());
        if self.loops.is_none() && !is_hollow && term.value.as_number().is_none() {
            let whole = term.full();
            let role = match whole.definition() {
                _ if is_passed || self.tree[op].is_function() => Role::Passed,
                _ if whole.id().index() < first_new => Role::Repeated,
                _ if self.is_fixed => Role::Fixed,
                Some((Op::Reshape | Op::Broadcast, _)) if whole != term.value => Role::Relaid,
                Some((Op::Reshape, _)) if self.tree[op].blocks.is_empty() => Role::Relaid,
                _ => Role::Computed,
            };
            self.bindings.push(Binding {
                node: whole.id(),
                value,
                op,
                call: self.calls.first().copied(),
                role,
            });
        }
        self.terms.insert(value, term);
    }

    /// Notes that `op` is not read because of `culprit`. It then gives no values.
    fn give_up(&mut self, op: OpId, culprit: OpId, why: &str) -> Vec<Value<'b>> {
        let origin = self.tree.origin(culprit);
        if self.unread.iter().all(|known| known.origin != origin) {
            self.unread.push(blame(self.tree, culprit, why));
        }
        let operands = self.tree[op].operands.iter();
        for term in operands.filter_map(|operand| self.terms.get(operand)) {
            let is_computed = term.value.definition().is_some_and(|it| !it.1.is_empty());
            if is_computed && !self.hollows.contains_key(&term.value.id()) {
                self.kept.push(term.full());
            }
        }
        Vec::new()
    }

    fn learn_unreadable<T>(&mut self, ops: impl IntoIterator<Item = (OpId, String)>) -> Read<T> {
        self.lessons.unreadable.extend(ops);
        // The sizes of unread results are named by number, and the numbers will shift.
        self.lessons.sizes.clear();
        Err(Stop::Again)
    }
}
