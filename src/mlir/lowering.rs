//! A lowered program as MLIR, after a comment on what its proof assumes.

use crate::{Dim, Error, Graph, Lowered, Promise, Target};
use actlow_import::mlir::{self as import, Function};
use actlow_ir::{Fold, Op};
use std::collections::HashSet;

/// Fails if two functions have one name, as those of nested modules may. Lowering puts them side by side.
pub(crate) fn require_distinct<'a>(mut names: impl Iterator<Item = &'a str>) -> Result<(), Error> {
    let mut seen = HashSet::new();
    names
        .find(|&name| !seen.insert(name))
        .map_or(Ok(()), |name| {
            let error = Error::new(format!(
                "two nested modules each define `@{}`",
                name.escape_debug()
            ));
            Err(error
                .with_help("rename one of the functions, or lower each module from its own file"))
        })
}

pub(crate) fn text(
    lowered: &Lowered,
    name: &str,
    original: Option<&Function>,
) -> Result<String, Error> {
    let (program, target) = (lowered.program(), lowered.program.target());
    let heading = format!(
        "Written by actlow for {}, where it is {}. That assumes:",
        target.name, lowered.report.verdict
    );
    let assumed = assumptions(program, target, original).into_iter();
    let comment: Vec<_> = [heading]
        .into_iter()
        .chain(assumed.map(|it| format!("- {it}")))
        .collect();
    import::write(program, name, &comment, original)
}

fn assumptions(program: &Graph, target: &Target, original: Option<&Function>) -> Vec<String> {
    let mut lines = vec![format!(
        "each op is computed as on {}: {}",
        target.name, target.summary
    )];
    let arguments = original.map_or(program.inputs().len(), |function| function.arguments);
    for input in &program.inputs()[..arguments] {
        let (name, ty) = (&input.name, &input.ty);
        lines.push(match input.promise {
            Some(Promise { lo, hi }) => format!("{name}: {ty} is in [{lo:?}, {hi:?}]"),
            None if ty.dtype.is_float() => format!("{name}: {ty} is finite"),
            None => format!("{name}: {ty} has any value"),
        });
    }
    for (name, sizes) in program.dims() {
        let most = Some(*sizes.end()).filter(|&most| most < Dim::MAX);
        let most = most.map_or("2^31".into(), |most| most.to_string());
        lines.push(format!(
            "the size {name} is from {} to {most}",
            sizes.start()
        ));
    }
    let has = |is_it: fn(&Op) -> bool| program.live().any(|(_, node)| is_it(&node.op));
    let conditional = [
        (
            !target.regroups,
            "no later pass regroups arithmetic, or adds fast-math flags".into(),
        ),
        (
            has(|op| *op == Op::Map(actlow_ir::Func::Fence)),
            "`maximumf(x, minimumf(x, 0))` stays, as it keeps a compiler from regrouping across x"
                .into(),
        ),
        (
            has(|op| matches!(op, Op::Reduce(Fold::Sum, _))),
            format!(
                "a sum is a tree of at most {} levels, so a longer one is tiled",
                Fold::MAX_DEPTH
            ),
        ),
        (
            has(|op| matches!(op, Op::Checked(_))),
            "every index is in range; one that is not reads 0, and is not reported".into(),
        ),
    ];
    lines.extend(conditional.into_iter().filter(|it| it.0).map(|it| it.1));
    lines
}
