//! Writes a callee's ops in place of a call.

use super::patch::{Patch, plain};
use crate::mlir::tree::{OpId, Tree, ValueId};
use actlow_ir::Error;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeSet;

/// The module's text, with these `calls` of `function` written out.
pub(super) fn inlined(
    tree: &Tree,
    function: OpId,
    calls: &BTreeSet<OpId>,
) -> Result<String, Error> {
    let words = (0..tree.text.len()).map(|index| tree.text.word(index));
    let stems = words.filter_map(|word| Some(word.strip_prefix("%call")?.split_once('_')?.0));
    let taken: FxHashSet<_> = stems.collect();
    let numbers = (0_usize..).filter(|number| !taken.contains(&*number.to_string()));
    let (mut patch, outer) = (Patch::new(tree), names_in(tree, function));
    for (&call, number) in calls.iter().zip(numbers) {
        inline(tree, &mut patch, call, &outer, &format!("%call{number}_"))
            .ok_or_else(|| Error::new("the call cannot be written out").at(tree.origin(call)))?;
    }
    Ok(patch.applied_in(function))
}

/// The name of each value of a function's own block.
fn names_in(tree: &Tree, function: OpId) -> FxHashMap<ValueId, String> {
    let block = &tree[function].blocks[0];
    let arguments = block
        .arguments
        .iter()
        .filter_map(|&it| Some((it, tree.name(function, it)?)));
    let results =
        (block.ops.iter()).flat_map(|&op| tree[op].results.iter().copied().zip(tree.head(op).1));
    arguments.chain(results).collect()
}

/// Each of the callee's own names gets `prefix` in place of its `%`.
fn inline(
    tree: &Tree,
    patch: &mut Patch<'_>,
    call: OpId,
    outer: &FxHashMap<ValueId, String>,
    prefix: &str,
) -> Option<()> {
    let (text, callee) = (&tree.text, tree.called_by(call)?);
    let (block, inner) = (&tree[callee].blocks[0], names_in(tree, callee));
    let passed = block
        .arguments
        .iter()
        .zip(&tree[call].operands)
        .map(|(argument, operand)| {
            Some((
                inner.get(argument)?.as_str(),
                patch.current(outer.get(operand)?).to_owned(),
            ))
        });
    let passed: FxHashMap<_, _> = passed.collect::<Option<_>>()?;
    let renamed = |word: &str| match (passed.get(plain(word)), word.strip_prefix('%')) {
        (Some(operand), _) => operand.clone(),
        (None, Some(own)) => format!("{prefix}{own}"),
        (None, None) => word.into(),
    };
    let (&first, &last) = (block.ops.first()?, block.ops.last()?);
    let tokens = tree.head(first).0..tree.head(last).0;
    let (mut body, mut done) = (String::new(), text.span(tokens.start).start);
    for index in tokens {
        body += &text.source[done..text.span(index).start];
        body += &renamed(text.word(index));
        done = text.span(index).end;
    }
    patch.replace(call, &body);
    for (&result, returned) in tree[call].results.iter().zip(&tree[last].operands) {
        patch.rename(call, result, &renamed(inner.get(returned)?));
    }
    Some(())
}
