//! Finds the functions to start from, so that no code of a module goes unjudged.

use super::tree::{OpId, Tree, symbol};
use actlow_ir::Error;
use rustc_hash::{FxHashMap, FxHashSet};

/// The functions that are judged for their own sake. Their calls reach all the others.
pub(super) fn entries(tree: &Tree) -> Result<Vec<OpId>, Error> {
    refuse_other_code(tree)?;
    let mut callees = FxHashMap::<OpId, Vec<OpId>>::default();
    for op in tree.ids() {
        if let Some((caller, callee)) = function_around(tree, op).zip(tree.called_by(op)) {
            callees.entry(caller).or_default().push(callee);
        }
    }
    let called: FxHashSet<_> = callees.values().flatten().collect();
    let escaping = escaping(tree);
    let is_root = |op: &OpId| {
        let name = tree[*op].symbol("sym_name").unwrap_or_default();
        let is_private = tree[*op].symbol("sym_visibility") == Some("private");
        !is_private || !called.contains(op) || escaping.contains(name)
    };
    let functions = tree.ids().filter(|&op| tree[op].is_function());
    let mut functions: Vec<_> = functions.collect();
    let mut pending: Vec<_> = functions.iter().copied().filter(is_root).collect();
    let mut reached = FxHashSet::default();
    while let Some(op) = pending.pop() {
        if reached.insert(op) {
            pending.extend(callees.get(&op).into_iter().flatten());
        }
    }
    functions.retain(|op| is_root(op) || !reached.contains(op));
    Ok(functions)
}

fn function_around(tree: &Tree, op: OpId) -> Option<OpId> {
    tree.ancestors(op).find(|&it| tree[it].is_function())
}

/// The symbols that something other than a call refers to, and so may call with any arguments.
fn escaping(tree: &Tree) -> FxHashSet<&str> {
    let mut mentions = FxHashMap::<&str, isize>::default();
    let words = (0..tree.text.len()).map(|index| tree.text.word(index));
    for word in words.filter(|word| word.starts_with('@')) {
        *mentions.entry(symbol(word)).or_default() += 1;
    }
    for op in &tree.ops {
        // The custom syntax mentions a symbol in defining it.
        let is_custom = !tree.text.word(op.token).starts_with('"');
        let defined = op.symbol("sym_name").filter(|_| is_custom);
        for name in defined.into_iter().chain(op.callee()) {
            *mentions.entry(name).or_default() -= 1;
        }
    }
    let others = mentions.into_iter().filter(|&(_, count)| count > 0);
    others.map(|(name, _)| name).collect()
}

/// Fails if an op takes or gives a value outside all functions, as one in a `gpu.func` does.
fn refuse_other_code(tree: &Tree) -> Result<(), Error> {
    let has_values = |op: OpId| !tree[op].operands.is_empty() || !tree[op].results.is_empty();
    let is_stray = |&op: &OpId| has_values(op) && function_around(tree, op).is_none();
    let Some(op) = tree.ids().find(is_stray) else {
        return Ok(());
    };
    let holder = tree[op].parent;
    let culprit = holder.filter(|&it| tree[it].name != "builtin.module");
    let culprit = culprit.unwrap_or(op);
    let name = tree[culprit].name.escape_debug();
    let error = Error::new(format!(
        "`{name}` is code outside the functions that are read"
    ));
    let help = "put the ops in a `func.func`, or take them out of the module";
    Err(error.at(tree.origin(culprit)).with_help(help))
}
