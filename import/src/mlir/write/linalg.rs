//! Writes `linalg` on tensors. Elementwise ops of one shape, and a reduction of them, share a
//! `linalg.generic`. A value with no axes is a scalar.

use super::sheet::{Handle, Sheet, commas, element, shaped, tensor_type};
use super::unwritten;
use crate::mlir::tree::ValueType;
use actlow_ir::{Axes, Dim, Error, Graph, Node, NodeId, Op};
use rustc_hash::FxHashMap;

/// A tensor, and its shape.
type Shaped<'s> = (Handle, &'s [Dim]);

pub(super) fn nodes(
    sheet: &mut Sheet<'_>,
    graph: &Graph,
    mut handles: Vec<Option<Handle>>,
) -> Result<Vec<Option<Handle>>, Error> {
    let members = fused(graph);
    for (id, node) in graph.live() {
        let members = &members[id.index()];
        if members.is_empty() || handles[id.index()].is_some() {
            continue;
        }
        let handle = if is_elementwise(graph, node) || matches!(node.op, Op::Reduce(..)) {
            nest(sheet, graph, members, &handles)?
        } else {
            let args = node.args.iter().map(|arg| handles[arg.index()].clone());
            let args = args
                .collect::<Option<Vec<_>>>()
                .ok_or_else(|| unwritten(node))?;
            match node.op {
                Op::Input(_) => return Err(unwritten(node)),
                _ if node.ty.rank() == 0 => scalar(sheet, node, &args)?,
                _ => layout(sheet, node, &args)?,
            }
        };
        handles[id.index()] = Some(handle);
    }
    Ok(handles)
}

fn is_elementwise(graph: &Graph, node: &Node) -> bool {
    match node.op {
        _ if node.ty.rank() == 0 => false,
        Op::Reshape => graph[node.args[0]].ty.rank() == 0,
        Op::Map(_) | Op::Cast | Op::Iota(_) | Op::Broadcast | Op::Gather(_) => true,
        _ => false,
    }
}

/// The operands that a body reads one element at a time.
fn streamed<'g>(graph: &Graph, node: &'g Node) -> &'g [NodeId] {
    match node.op {
        Op::Gather(_) => &node.args[1..],
        Op::Reduce(..) => &node.args,
        _ if is_elementwise(graph, node) => &node.args,
        _ => &[],
    }
}

fn loops<'g>(graph: &'g Graph, root: &'g Node) -> &'g [Dim] {
    match root.op {
        Op::Reduce(..) => &graph[root.args[0]].ty.shape,
        _ => &root.ty.shape,
    }
}

/// For each node that is stored, those that its op computes, itself first.
fn fused(graph: &Graph) -> Vec<Vec<NodeId>> {
    let mut members = vec![Vec::new(); graph.nodes().len()];
    // The one body that reads a node, or the node itself if it must be stored.
    let mut readers = FxHashMap::from_iter(graph.outputs().iter().map(|it| (it.node, it.node)));
    for (id, node) in graph.live().rev() {
        let fits = |root: &NodeId| loops(graph, &graph[*root]) == node.ty.shape;
        let reader = readers
            .get(&id)
            .copied()
            .filter(|_| is_elementwise(graph, node));
        let root = reader.filter(fits).unwrap_or(id);
        members[root.index()].push(id);
        let stored = node.args.len() - streamed(graph, node).len();
        for (position, &arg) in node.args.iter().enumerate() {
            let wish = if position < stored { arg } else { root };
            if *readers.entry(arg).or_insert(wish) != wish {
                readers.insert(arg, arg);
            }
        }
    }
    members
}

fn nest(
    sheet: &mut Sheet<'_>,
    graph: &Graph,
    members: &[NodeId],
    handles: &[Option<Handle>],
) -> Result<Handle, Error> {
    let root = &graph[members[0]];
    let loops = loops(graph, root);
    let mut read: Vec<_> = members
        .iter()
        .flat_map(|&id| streamed(graph, &graph[id]))
        .collect();
    read.retain(|&&id| handles[id.index()].is_some() && graph[id].ty.rank() > 0);
    read.sort();
    read.dedup();
    let shaped = |&&id: &&NodeId| Some((handles[id.index()].clone()?, &graph[id].ty.shape[..]));
    let mut inputs: Vec<_> = read.iter().filter_map(shaped).collect();
    let mut out = empty(sheet, element(root.ty.dtype), &root.ty.shape)?;
    let mut reduced = Axes::default();
    if let Op::Reduce(fold, axes) = root.op {
        let start = sheet.constant(root.ty.dtype.round(fold.identity()), root.ty.dtype);
        let (ty, name) = (out.ty, out.name);
        let fill = format!(
            "linalg.fill ins({} : {}) outs({name} : {ty}) -> {ty}",
            start.name, start.ty
        );
        (out, reduced) = (sheet.shared(&fill, ty), axes);
        // A loop takes its size from an operand.
        if axes
            .iter()
            .any(|axis| inputs.iter().all(|(_, shape)| shape[axis].is_one()))
        {
            inputs.push((empty(sheet, "i1", loops)?, loops));
        }
    }
    generic(
        sheet,
        loops,
        reduced,
        &inputs,
        (out, &root.ty.shape),
        |sheet, arguments| {
            let mut values: FxHashMap<_, _> =
                read.iter().map(|&&id| id).zip(arguments.to_vec()).collect();
            for &id in members.iter().rev() {
                let node = &graph[id];
                let stored = node.args.len() - streamed(graph, node).len();
                let args = node.args.iter().enumerate().map(|(position, arg)| {
                    let inner = values.get(arg).filter(|_| position >= stored);
                    inner.or(handles[arg.index()].as_ref()).cloned()
                });
                let mut args = args
                    .collect::<Option<Vec<_>>>()
                    .ok_or_else(|| unwritten(node))?;
                if let Op::Reduce(..) = node.op {
                    args.extend(arguments.last().cloned());
                }
                values.insert(id, scalar(sheet, node, &args)?);
            }
            Ok(values[&members[0]].clone())
        },
    )
}

/// One element of `node`. A reduction's last operand is its accumulator.
fn scalar(sheet: &mut Sheet<'_>, node: &Node, args: &[Handle]) -> Result<Handle, Error> {
    let own = element(node.ty.dtype);
    let index = |sheet: &mut Sheet<'_>, axis| {
        sheet.shared(
            &format!("linalg.index {axis} : index"),
            ValueType::scalar("index"),
        )
    };
    let value = match (&node.op, args) {
        (Op::Const(number), []) if node.ty.dtype.is_int() => {
            number.to_i64().map(|it| sheet.whole(it, own))
        }
        (Op::Const(_), []) => node.constant().map(|it| sheet.constant(it, node.ty.dtype)),
        (Op::Size(dim), []) => Some(sheet.size(dim)?),
        (&Op::Iota(axis), []) => Some(index(sheet, axis)),
        (&Op::Map(func), _) => sheet.apply(func, args),
        (Op::Reduce(fold, _), _) => sheet.apply(fold.func(), args),
        (Op::Cast | Op::Broadcast | Op::Reshape, [x]) => Some(only_element(sheet, x)),
        (&Op::Gather(axis), [data, position]) => {
            let mut indices: Vec<_> = (0..node.ty.rank()).map(|it| index(sheet, it)).collect();
            indices[axis] = sheet.convert(position, "index");
            Some(extract(sheet, data, &indices))
        }
        _ => None,
    };
    Ok(sheet.convert(&value.ok_or_else(|| unwritten(node))?, own))
}

fn extract(sheet: &mut Sheet<'_>, tensor: &Handle, indices: &[Handle]) -> Handle {
    let (name, ty, indices) = (&tensor.name, &tensor.ty, Handle::lists(indices).0);
    sheet.shared(
        &format!("tensor.extract {name}[{indices}] : {ty}"),
        ValueType::scalar(&ty.element),
    )
}

fn only_element(sheet: &mut Sheet<'_>, x: &Handle) -> Handle {
    let Some(shape) = &x.ty.shape else {
        return x.clone();
    };
    let zeros: Vec<_> = shape.iter().map(|_| sheet.whole(0, "index")).collect();
    extract(sheet, x, &zeros)
}

fn layout(sheet: &mut Sheet<'_>, node: &Node, args: &[Handle]) -> Result<Handle, Error> {
    let (ty, shape) = (tensor_type(&node.ty), &node.ty.shape);
    let (names, types) = Handle::lists(args);
    let text = match &node.op {
        Op::Concat(axis) => format!("tensor.concat dim({axis}) {names} : ({types}) -> {ty}"),
        Op::Transpose(order) => {
            let out = empty(sheet, &ty.element, shape)?.name;
            format!(
                "linalg.transpose ins({names} : {types}) outs({out} : {ty}) permutation = {order:?}"
            )
        }
        Op::Slice { axis, start, step } => {
            let (mut starts, mut steps) = (vec![Dim::default(); shape.len()], vec![1; shape.len()]);
            (starts[*axis], steps[*axis]) = (start.clone(), *step);
            let (starts, sizes) = (mixed(sheet, &starts)?, mixed(sheet, shape)?);
            format!("tensor.extract_slice {names}[{starts}] [{sizes}] {steps:?} : {types} to {ty}")
        }
        Op::Reshape => return reshaped(sheet, &args[0], shape),
        _ => return Err(unwritten(node)),
    };
    Ok(sheet.shared(&text, ty))
}

/// Through a vector, which every reshape can pass.
fn reshaped(sheet: &mut Sheet<'_>, x: &Handle, shape: &[Dim]) -> Result<Handle, Error> {
    let (mut x, group) = (x.clone(), |rank: usize| commas(0..rank));
    let (rank, flat) = (
        x.ty.sizes().len(),
        shaped(&x.ty.element, &[Dim::product(shape)]),
    );
    if rank > 1 {
        let text = format!(
            "tensor.collapse_shape {} [[{}]] : {} into {flat}",
            x.name,
            group(rank),
            x.ty
        );
        x = sheet.shared(&text, flat);
    }
    if shape.len() > 1 {
        let (ty, sizes, group) = (
            shaped(&x.ty.element, shape),
            mixed(sheet, shape)?,
            group(shape.len()),
        );
        let text = format!(
            "tensor.expand_shape {} [[{group}]] output_shape [{sizes}] : {} into {ty}",
            x.name, x.ty
        );
        x = sheet.shared(&text, ty);
    }
    Ok(x)
}

/// Each size as a number, or else as a value.
fn mixed(sheet: &mut Sheet<'_>, sizes: &[Dim]) -> Result<String, Error> {
    let size = |dim: &Dim| match dim.as_whole() {
        Some(whole) => Ok(whole.to_string()),
        None => Ok(sheet.size(dim)?.name),
    };
    Ok(commas(
        sizes.iter().map(size).collect::<Result<Vec<_>, Error>>()?,
    ))
}

fn empty(sheet: &mut Sheet<'_>, element: &str, shape: &[Dim]) -> Result<Handle, Error> {
    let dynamic: Vec<_> = shape
        .iter()
        .filter(|dim| dim.as_whole().is_none())
        .cloned()
        .collect();
    let (ty, sizes) = (shaped(element, shape), mixed(sheet, &dynamic)?);
    Ok(sheet.shared(&format!("tensor.empty({sizes}) : {ty}"), ty))
}

fn generic(
    sheet: &mut Sheet<'_>,
    loops: &[Dim],
    reduced: Axes,
    inputs: &[Shaped<'_>],
    out: Shaped<'_>,
    body: impl FnOnce(&mut Sheet<'_>, &[Handle]) -> Result<Handle, Error>,
) -> Result<Handle, Error> {
    let operands = || inputs.iter().chain([&out]);
    let dimensions = commas((0..loops.len()).map(|axis| format!("d{axis}")));
    let maps = commas(operands().map(|(_, shape)| {
        let result = |axis| {
            if shape[axis] == loops[axis] {
                format!("d{axis}")
            } else {
                "0".into()
            }
        };
        format!(
            "affine_map<({dimensions}) -> ({})>",
            commas((0..loops.len()).map(result))
        )
    }));
    let kind = |axis| {
        if reduced.contains(axis) {
            "reduction"
        } else {
            "parallel"
        }
    };
    let kinds: Vec<_> = (0..loops.len()).map(kind).collect();
    let (names, types) = Handle::lists(&Vec::from_iter(inputs.iter().map(|it| it.0.clone())));
    let ins = if inputs.is_empty() {
        String::new()
    } else {
        format!("ins({names} : {types}) ")
    };
    let Handle { name, ty } = &out.0;
    let head = format!(
        "linalg.generic {{indexing_maps = [{maps}], iterator_types = {kinds:?}}} {ins}outs({name} : {ty}) {{"
    );
    let arguments = operands()
        .map(|(it, _)| ValueType::scalar(&it.ty.element))
        .collect();
    sheet.with_region(
        [&head, &format!("}} -> {ty}")],
        arguments,
        ty.clone(),
        |sheet, arguments| {
            let Handle { name, ty } = body(sheet, arguments)?;
            sheet.line(&format!("linalg.yield {name} : {ty}"));
            Ok(())
        },
    )
}

/// `x`, which has this `shape`, in another type.
pub(super) fn converted(
    sheet: &mut Sheet<'_>,
    x: &Handle,
    shape: &[Dim],
    to: &ValueType,
) -> Result<Handle, Error> {
    if x.ty == *to {
        return Ok(x.clone());
    }
    if shape.is_empty() {
        let x = only_element(sheet, x);
        let x = sheet.convert(&x, &to.element);
        return Ok(match to.shape {
            Some(_) => sheet.shared(
                &format!("tensor.from_elements {} : {to}", x.name),
                to.clone(),
            ),
            None => x,
        });
    }
    let mut x = x.clone();
    if x.ty.element != to.element {
        let out = (empty(sheet, &to.element, shape)?, shape);
        let convert =
            |sheet: &mut Sheet<'_>, args: &[Handle]| Ok(sheet.convert(&args[0], &to.element));
        x = generic(sheet, shape, Axes::default(), &[(x, shape)], out, convert)?;
    }
    Ok(match x.ty == *to {
        true => x,
        false => sheet.generic("tensor.cast", &[x], "", to.clone()),
    })
}
