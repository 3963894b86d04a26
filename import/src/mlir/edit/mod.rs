//! Gives some values of a function new definitions, by editing the module's text.

mod inline;
mod patch;

use super::tree::{OpId, Tree, ValueId};
use super::write::{self, Dialect, Handle, Names, Sheet};
use super::{Binding, Document, Function, Role, Style};
use actlow_ir::{Error, Graph, NodeId, Promise};
use patch::Patch;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// Another way to compute a node of a function's graph.
#[derive(Clone, Copy, Debug)]
pub struct Definition<'a> {
    /// One of the function's [statements](Function::statements).
    pub node: NodeId,
    /// Its one output is the new value.
    pub form: &'a Graph,
    /// The statements and inputs for which the inputs of `form` stand.
    pub operands: &'a [NodeId],
}

/// A definition, in terms of SSA values.
struct Plan<'a> {
    form: &'a Graph,
    /// The first value that is the node, and then those that repeat it.
    replaced: Vec<Binding>,
    /// For each input of the form that it needs.
    operands: Vec<Option<Binding>>,
}

impl Plan<'_> {
    /// The calls into which it reaches.
    fn calls(&self) -> Vec<OpId> {
        let bindings = self.replaced.iter().chain(self.operands.iter().flatten());
        bindings.filter_map(|binding| binding.call).collect()
    }
}

impl Document {
    /// The module with those calls of its function number `which` written out into which a definition
    /// reaches. That function's graph has the same nodes as before.
    pub fn opened_for(&self, which: usize, definitions: &[Definition<'_>]) -> Result<Self, Error> {
        let mut document = self.clone();
        loop {
            let function = &document.functions[which];
            let plans = definitions.iter().filter_map(|it| function.plan(it));
            let calls: BTreeSet<_> = plans.flat_map(|plan| plan.calls()).collect();
            if calls.is_empty() {
                return Ok(document);
            }
            let inlined = document.edited(inline::inlined(&document.tree, function.op, &calls)?)?;
            if !has_same_nodes(&function.graph, &inlined.functions[which].graph) {
                return Ok(document);
            }
            document = inlined;
        }
    }

    /// The module with new definitions in its function number `which`, and without the ops that only
    /// the old ones needed. One that reaches into a call, or cannot be written, is left out.
    pub fn with_definitions(
        &self,
        which: usize,
        definitions: &[Definition<'_>],
        style: Style,
    ) -> Result<Self, Error> {
        let function = &self.functions[which];
        let plans = definitions.iter().filter_map(|it| function.plan(it));
        let plans: Vec<_> = plans.filter(|plan| plan.calls().is_empty()).collect();
        self.edited(function.redefined(&plans, style))
    }

    /// Reads `source`, with this module's promises, and drops the functions that only dropped calls
    /// needed.
    fn edited(&self, source: String) -> Result<Self, Error> {
        let mut edited = Self::parse(source)?;
        let is_new = |it: &&Function| self.functions.iter().all(|old| old.name != it.name);
        while edited.functions.iter().any(|it| is_new(&it)) {
            let mut patch = Patch::new(&edited.tree);
            edited
                .functions
                .iter()
                .filter(is_new)
                .for_each(|it| patch.remove(it.op));
            edited = Self::parse(patch.applied())?;
        }
        if edited.functions.len() != self.functions.len() {
            return Err(Error::new(
                "the edit changes which functions the module has",
            ));
        }
        for (new, old) in edited.functions.iter_mut().zip(&self.functions) {
            for input in &old.graph.inputs()[..old.arguments] {
                if let Some(Promise { lo, hi }) = input.promise {
                    new.graph.promise(&input.name, lo, hi)?;
                }
            }
            for (name, sizes) in old.graph.dims() {
                if new.graph.dims().contains_key(name) {
                    new.graph.promise_dim(name, sizes.clone())?;
                }
            }
        }
        Ok(edited)
    }
}

fn has_same_nodes(a: &Graph, b: &Graph) -> bool {
    let [a, b] = [a, b].map(|graph| graph.nodes().map(|(_, it)| (&it.op, &it.args, &it.ty)));
    a.eq(b)
}

impl Function {
    fn plan<'a>(&self, definition: &Definition<'a>) -> Option<Plan<'a>> {
        let named = |node| {
            self.bindings
                .iter()
                .filter(move |it| it.node == node)
                .copied()
        };
        let first = named(definition.node).next()?;
        let repeats = |it: &Binding| {
            it.role == Role::Repeated && self.tree[it.value].ty == self.tree[first.value].ty
        };
        let form = definition.form;
        let needed = form.needed_by(form.outputs().iter().map(|output| output.node));
        let operand = |(input, &node): (&actlow_ir::Input, &NodeId)| {
            let is_in_scope = |it: &Binding| it.call.is_none() && it.op <= first.op;
            let outer = named(node).find(is_in_scope);
            // An operand that is not needed may still give a size.
            outer.or(named(node).next().filter(|_| needed[input.node.index()]))
        };
        Some(Plan {
            form,
            replaced: [first]
                .into_iter()
                .chain(named(first.node).filter(repeats))
                .collect(),
            operands: form
                .inputs()
                .iter()
                .zip(definition.operands)
                .map(operand)
                .collect(),
        })
    }

    /// The module's text with each of the plans that can be written.
    fn redefined(&self, plans: &[Plan<'_>], style: Style) -> String {
        let tree = &*self.tree;
        let scratch = &mut Names::new("", []);
        let spell = |plan| Some((plan, self.dialect_for(plan, style, scratch)?));
        let plans: Vec<_> = plans.iter().filter_map(spell).collect();
        let (wanted, dead) = self.liveness(&plans);
        let mut patch = Patch::new(tree);
        let words = (0..tree.text.len()).map(|index| tree.text.word(index));
        let names = &mut Names::new("stable", words.filter(|word| word.starts_with("%stable")));
        let mut replaced = FxHashSet::default();
        for &(plan, dialect) in wanted.iter().rev() {
            let Binding { op, value, .. } = plan.replaced[0];
            let Ok((mut text, mut name)) = self.spelled(plan, dialect, names, &patch) else {
                continue;
            };
            let is_sole = dead.contains(&op) && tree[op].results.len() == 1;
            let definition = format!("{name} = ");
            if let Some(old) = patch
                .name(op, value)
                .filter(|_| is_sole && text.contains(&definition))
            {
                text = text.replacen(&definition, &format!("{old} = "), 1);
                name = old;
            }
            for binding in &plan.replaced {
                patch.rename(binding.op, binding.value, &name);
            }
            match is_sole && replaced.insert(op) {
                true => patch.replace(op, &text),
                false => patch.insert_after(op, &text),
            }
        }
        dead.difference(&replaced).for_each(|&op| patch.remove(op));
        patch.applied_in(self.op)
    }

    /// The first dialect that can say a plan.
    fn dialect_for(&self, plan: &Plan<'_>, style: Style, names: &mut Names) -> Option<Dialect> {
        let native = match self.tree[plan.replaced[0].op].dialect() {
            "tosa" if style == Style::Native => Dialect::Tosa,
            "stablehlo" | "chlo" if style == Style::Native => Dialect::StableHlo,
            _ => Dialect::Linalg,
        };
        let patch = Patch::new(&self.tree);
        let can_say = |&dialect: &Dialect| self.spelled(plan, dialect, names, &patch).is_ok();
        [native, Dialect::Linalg].into_iter().find(can_say)
    }

    /// The ops of a plan, and the name of their result.
    fn spelled(
        &self,
        plan: &Plan<'_>,
        dialect: Dialect,
        names: &mut Names,
        patch: &Patch<'_>,
    ) -> Result<(String, String), Error> {
        let (tree, Binding { op, value, .. }) = (&*self.tree, plan.replaced[0]);
        let handle = |it: Binding| {
            Some(Handle::new(
                patch.name(it.op, it.value)?,
                tree[it.value].ty.clone(),
            ))
        };
        let inputs: Vec<_> = plan.operands.iter().map(|it| it.and_then(handle)).collect();
        let location = tree
            .extent(op)
            .1
            .map(|it| &tree.text.source[tree.text.bytes(&it)]);
        let suffix = location.map_or_else(String::new, |location| format!(" {location}"));
        let mut sheet = Sheet::new(names, patch.indent(op), &suffix);
        let mut results = write::ops(
            &mut sheet,
            dialect,
            plan.form,
            &inputs,
            &[tree[value].ty.clone()],
        )?;
        Ok((sheet.text, results.remove(0).name))
    }

    /// The plans whose results are still needed once all are applied, last first, and the ops that no
    /// longer are.
    fn liveness<'p, 'a>(
        &self,
        plans: &[(&'p Plan<'a>, Dialect)],
    ) -> (Vec<(&'p Plan<'a>, Dialect)>, FxHashSet<OpId>) {
        let tree = &*self.tree;
        let used_before: FxHashSet<_> = reads(tree, self.op).collect();
        let replacements = plans.iter().enumerate().flat_map(|(number, (plan, _))| {
            plan.replaced
                .iter()
                .map(move |binding| (binding.value, number))
        });
        let replacements: FxHashMap<_, _> = replacements.collect();
        let (mut used, mut is_wanted) = (FxHashSet::default(), vec![false; plans.len()]);
        let (mut wanted, mut dead) = (Vec::new(), FxHashSet::default());
        for &op in tree[self.op].blocks[0].ops.iter().rev() {
            let results = &tree[op].results;
            for result in results.iter().rev() {
                let Some(&number) = replacements.get(result) else {
                    continue;
                };
                is_wanted[number] |= used.remove(result);
                let (plan, dialect) = plans[number];
                if is_wanted[number] && plan.replaced[0].value == *result {
                    wanted.push((plan, dialect));
                    used.extend(plan.operands.iter().flatten().map(|it| it.value));
                }
            }
            let is_among = |values: &FxHashSet<_>| results.iter().any(|it| values.contains(it));
            if is_among(&used_before) && !is_among(&used) && !self.may_have_effects(op) {
                dead.insert(op);
            } else {
                used.extend(reads(tree, op));
            }
        }
        (wanted, dead)
    }

    /// Whether `op` may be, hold or call one that was not read.
    fn may_have_effects(&self, op: OpId) -> bool {
        let unread = self.unread.iter().filter_map(|error| error.origin.id);
        let mut around = unread.flat_map(|id| self.tree.ancestors(OpId(id as usize)));
        around.any(|it| it == op || self.tree[op].callee().is_some())
    }
}

/// The operands of an op, and of those inside it.
fn reads(tree: &Tree, op: OpId) -> impl Iterator<Item = ValueId> {
    tree.descendants(op).flat_map(|it| &it.operands).copied()
}
