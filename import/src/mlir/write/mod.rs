//! Writes a graph as MLIR.

mod legalise;
mod linalg;
mod scalar;
mod sheet;
mod stablehlo;
mod tosa;

pub(super) use sheet::{Handle, Names, Sheet};

use super::Function;
use super::parse::RANGE;
use super::tree::{ValueId, ValueType};
use actlow_ir::{DType, Dim, Error, Graph, Input, Node, Promise, Tensor};
use sheet::{literal, tensor_type};
use std::fmt::Write;

/// The dialect in which a new definition is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// That of the op which it replaces, where that can say it.
    Native,
    /// `linalg`, with `arith`, `math` and `tensor`.
    Linalg,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dialect {
    Linalg,
    Tosa,
    StableHlo,
}

/// Adds to `sheet` the ops that compute the outputs of `graph`, in the types of `results`. It needs a
/// handle for each input that they depend on.
pub(super) fn ops(
    sheet: &mut Sheet<'_>,
    dialect: Dialect,
    graph: &Graph,
    inputs: &[Option<Handle>],
    results: &[ValueType],
) -> Result<Vec<Handle>, Error> {
    let graph = &legalise::legalised(graph, dialect)?;
    let convert = |sheet: &mut Sheet<'_>, x: &Handle, shape: &[Dim], to: &ValueType| match dialect {
        Dialect::Linalg => linalg::converted(sheet, x, shape, to),
        Dialect::Tosa => sheet.recast("tosa.cast", x, to),
        Dialect::StableHlo => sheet.recast("stablehlo.convert", x, to),
    };
    let given = graph.inputs().iter().zip(inputs);
    let given: Vec<_> = given
        .filter_map(|(input, handle)| Some((input, handle.as_ref()?)))
        .collect();
    sheet.measures = given
        .iter()
        .map(|&(input, it)| (it.clone(), input.ty.shape.clone()))
        .collect();
    let needed = graph.needed_by(graph.outputs().iter().map(|output| output.node));
    let mut handles = vec![None; graph.nodes().len()];
    for (Input { ty, node, .. }, handle) in given.into_iter().filter(|it| needed[it.0.node.index()])
    {
        let mut wanted = tensor_type(ty);
        wanted
            .shape
            .take_if(|shape| shape.is_empty() && dialect == Dialect::Linalg);
        handles[node.index()] = Some(convert(sheet, handle, &ty.shape, &wanted)?);
    }
    let handles = match dialect {
        Dialect::Linalg => linalg::nodes(sheet, graph, handles)?,
        Dialect::Tosa => each(sheet, graph, handles, tosa::node)?,
        Dialect::StableHlo => each(sheet, graph, handles, stablehlo::node)?,
    };
    let result = |(output, ty): (&actlow_ir::Output, &ValueType)| {
        let node = &graph[output.node];
        let handle = handles[output.node.index()].as_ref();
        convert(
            sheet,
            handle.ok_or_else(|| unwritten(node))?,
            &node.ty.shape,
            ty,
        )
    };
    graph.outputs().iter().zip(results).map(result).collect()
}

/// A node's value, and the node itself.
type Operand<'g> = (Option<Handle>, &'g Node);

/// Writes one op, or a few, for each node. A constant is written where it is used, in the shape that
/// is needed there, and so has no handle.
fn each(
    sheet: &mut Sheet<'_>,
    graph: &Graph,
    mut handles: Vec<Option<Handle>>,
    write: fn(&mut Sheet<'_>, &Node, &[Operand<'_>]) -> Result<Handle, Error>,
) -> Result<Vec<Option<Handle>>, Error> {
    for (id, node) in graph.live() {
        if handles[id.index()].is_none() && node.constant().is_none() {
            let args = node
                .args
                .iter()
                .map(|&arg| (handles[arg.index()].clone(), &graph[arg]));
            handles[id.index()] = Some(write(sheet, node, &args.collect::<Vec<_>>())?);
        }
    }
    Ok(handles)
}

fn unwritten(node: &Node) -> Error {
    Error::new(format!("`{}` cannot be written as MLIR", node.op.name()))
        .at(node.origin)
        .with_help("scans, scatters, bags, sorts and random draws are lowered only to kernels")
}

/// A module with one function, which computes `graph` in `linalg` and follows the lines of `comment`.
/// If the graph stands for an `original` function, the new one has its signature and its constants.
pub fn write(
    graph: &Graph,
    name: &str,
    comment: &[String],
    original: Option<&Function>,
) -> Result<String, Error> {
    let (arguments, results) = signature(graph, original)?;
    let mut names = Names::new("", []);
    let mut inputs: Vec<_> = (graph.inputs().iter().zip(arguments))
        .map(|(input, ty)| Handle::new(names.like(&input.name), ty))
        .collect();
    let parameters = inputs.iter().zip(graph.inputs()).map(parameter);
    let parameters = parameters.collect::<Vec<_>>().join(", ");
    let mut sheet = Sheet::new(&mut names, "  ", "");
    for (_, data) in original.iter().flat_map(|it| &it.weights) {
        inputs.push(weight(&mut sheet, data));
    }
    let inputs: Vec<_> = inputs.into_iter().map(Some).collect();
    let outputs = ops(&mut sheet, Dialect::Linalg, graph, &inputs, &results)?;
    let (values, types) = Handle::lists(&outputs);
    sheet.line(&format!("return {values} : {types}"));
    let line = |line: &String| format!("// {}", line.replace(char::is_control, " "));
    let comment: String = comment
        .iter()
        .map(|it| line(it).trim_end().to_owned() + "\n")
        .collect();
    let (name, body) = (symbol(name), sheet.text);
    Ok(format!(
        "{comment}func.func @{name}({parameters}) -> ({types}) {{\n{body}}}\n"
    ))
}

fn signature(
    graph: &Graph,
    original: Option<&Function>,
) -> Result<(Vec<ValueType>, Vec<ValueType>), Error> {
    let Some(function) = original else {
        let inputs = graph.inputs().iter().map(|input| tensor_type(&input.ty));
        let outputs = graph
            .outputs()
            .iter()
            .map(|it| tensor_type(&graph[it.node].ty));
        return Ok((inputs.collect(), outputs.collect()));
    };
    function.require_whole()?;
    let tree = &function.tree;
    let types = |values: &[ValueId]| Vec::from_iter(values.iter().map(|&it| tree[it].ty.clone()));
    let entry = &tree[function.op].blocks[0];
    let returned = entry.ops.last().map_or(&[][..], |&op| &tree[op].operands);
    let (arguments, results) = (types(&entry.arguments), types(returned));
    let is_odd = |ty: &&ValueType| ty.dtype().is_none() || ty.element.starts_with(['u', 's']);
    let why = match arguments.iter().chain(&results).find(is_odd) {
        Some(ty) => format!("`arith` cannot work on its {ty}"),
        None if results.is_empty() => "it returns nothing".into(),
        None => return Ok((arguments, results)),
    };
    Err(
        Error::new(format!("`@{}` cannot be written: {why}", function.name))
            .at(tree.origin(function.op)),
    )
}

fn parameter((Handle { name, ty }, input): (&Handle, &Input)) -> String {
    match input.promise {
        Some(Promise { lo, hi }) => {
            let [lo, hi] = [lo, hi].map(|bound| literal(bound, DType::F64));
            format!("{name}: {ty} {{{RANGE} = array<f64: {lo}, {hi}>}}")
        }
        None => format!("{name}: {ty}"),
    }
}

fn weight(sheet: &mut Sheet<'_>, data: &Tensor) -> Handle {
    let mut digits = String::new();
    for byte in data.bytes() {
        let _ = write!(digits, "{byte:02X}");
    }
    let element = match data.dtype() {
        DType::Bool => "i8",
        other => other.name(),
    };
    let sizes = data.shape().iter().map(|&size| Some(size as i64));
    let ty = ValueType::tensor(element, sizes.collect());
    sheet.value(&format!("arith.constant dense<\"0x{digits}\"> : {ty}"), ty)
}

/// A name as it follows `@`.
fn symbol(name: &str) -> String {
    let plain = name.replace(
        |it: char| !it.is_ascii_alphanumeric() && !"_$.".contains(it),
        "_",
    );
    match plain.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_') {
        true => plain,
        false => format!("_{plain}"),
    }
}
