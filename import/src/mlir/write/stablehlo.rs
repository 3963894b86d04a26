//! Writes StableHLO and CHLO, in generic form.

use super::sheet::{Handle, Sheet, array, element, literal, shaped, tensor_type};
use super::{Operand, unwritten};
use crate::mlir::names::{self, Column, EXPONENT};
use crate::mlir::tree::ValueType;
use actlow_ir::{Axes, DType, Dim, Error, Fold, Func, Node, Op, Type};

pub(super) fn node(
    sheet: &mut Sheet<'_>,
    node: &Node,
    args: &[Operand<'_>],
) -> Result<Handle, Error> {
    let (ty, shape) = (tensor_type(&node.ty), &node.ty.shape);
    let operands = args.iter().map(|arg| match node.op {
        Op::Map(_) | Op::Broadcast => filling(sheet, arg, shape),
        _ => filling(sheet, arg, &arg.1.ty.shape),
    });
    let mut operands = operands.collect::<Result<Vec<_>, _>>()?;
    let is_static = !ty.sizes().contains(&None);
    let (op, properties) = match &node.op {
        &Op::Map(func) => return function(sheet, func, &operands, node),
        Op::Broadcast => return Ok(operands.remove(0)),
        &Op::Reduce(fold, axes) => return reduced(sheet, operands.remove(0), fold, axes, node),
        Op::Size(dim) => {
            let size = size(sheet, dim)?;
            return sheet.recast("stablehlo.convert", &size, &ty);
        }
        Op::Cast => ("stablehlo.convert", String::new()),
        Op::Transpose(order) => (
            "stablehlo.transpose",
            format!("permutation = {}", array("i64", order)),
        ),
        Op::Concat(axis) => ("stablehlo.concatenate", format!("dimension = {axis} : i64")),
        Op::Iota(axis) if is_static => ("stablehlo.iota", format!("iota_dimension = {axis} : i64")),
        Op::Reshape if is_static => ("stablehlo.reshape", String::new()),
        Op::Reshape => {
            operands.push(sizes(sheet, shape)?);
            ("stablehlo.dynamic_reshape", String::new())
        }
        Op::Slice { axis, start, step } if is_static && start.as_whole().is_some() => {
            let (mut starts, mut steps) = (vec![Dim::default(); shape.len()], vec![1; shape.len()]);
            let mut limits = shape.clone();
            (starts[*axis], steps[*axis]) = (start.clone(), *step);
            let reach = &(&shape[*axis] - &Dim::fixed(1)) * &Dim::fixed(*step as i64);
            limits[*axis] = &(start + &reach) + &Dim::fixed(1);
            let [limits, starts] = [limits, starts].map(|sizes| array("i64", sizes));
            let steps = array("i64", steps);
            let bounds =
                format!("limit_indices = {limits}, start_indices = {starts}, strides = {steps}");
            ("stablehlo.slice", bounds)
        }
        _ => return Err(unwritten(node)),
    };
    Ok(sheet.generic(op, &operands, &properties, ty))
}

fn function(
    sheet: &mut Sheet<'_>,
    func: Func,
    args: &[Handle],
    node: &Node,
) -> Result<Handle, Error> {
    let ty = tensor_type(&node.ty);
    Ok(match func {
        Func::Lt | Func::Le | Func::Eq | Func::Ne => {
            let direction = func.name().to_uppercase();
            let direction =
                format!("comparison_direction = #stablehlo<comparison_direction {direction}>");
            sheet.generic("stablehlo.compare", args, &direction, ty)
        }
        Func::Binade => {
            let words = shaped("i32", &node.ty.shape);
            let bits = sheet.generic("stablehlo.bitcast_convert", args, "", words.clone());
            let mask = constant(sheet, EXPONENT as f64, DType::I32, &node.ty.shape)?;
            let exponent = sheet.generic("stablehlo.and", &[bits, mask], "", words);
            sheet.generic("stablehlo.bitcast_convert", &[exponent], "", ty)
        }
        _ => {
            let op = names::op(func, Column::StableHlo).ok_or_else(|| unwritten(node))?;
            sheet.generic(op, args, "", ty)
        }
    })
}

fn reduced(
    sheet: &mut Sheet<'_>,
    x: Handle,
    fold: Fold,
    axes: Axes,
    node: &Node,
) -> Result<Handle, Error> {
    let Type { dtype, shape } = &node.ty;
    let op = names::op(fold.func(), Column::StableHlo).ok_or_else(|| unwritten(node))?;
    let start = constant(sheet, dtype.round(fold.identity()), *dtype, &[])?;
    let kept = Axes::all(shape.len()).without(axes);
    let ty = shaped(
        element(*dtype),
        &Vec::from_iter(kept.iter().map(|axis| shape[axis].clone())),
    );
    let (scalar, dimensions) = (start.ty.clone(), array("i64", axes.iter()));
    let (names, types) = Handle::lists(&[x, start]);
    let head = format!("\"stablehlo.reduce\"({names}) <{{dimensions = {dimensions}}}> ({{");
    let tail = format!("}}) : ({types}) -> {ty}");
    let total = sheet.with_region(
        [&head, &tail],
        vec![scalar.clone(); 2],
        ty,
        |sheet, args| {
            let Handle { name, ty } = sheet.generic(op, args, "", scalar);
            sheet.line(&format!("\"stablehlo.return\"({name}) : ({ty}) -> ()"));
            Ok(())
        },
    )?;
    broadcast(sheet, total, kept, shape)
}

/// An operand, in a shape to which it broadcasts.
fn filling(
    sheet: &mut Sheet<'_>,
    (handle, node): &Operand<'_>,
    shape: &[Dim],
) -> Result<Handle, Error> {
    match (handle, node.constant()) {
        (Some(handle), _) if node.ty.shape == shape => Ok(handle.clone()),
        (Some(handle), _) => broadcast(sheet, handle.clone(), Axes::all(node.ty.rank()), shape),
        (None, Some(x)) => constant(sheet, x, node.ty.dtype, shape),
        (None, None) => Err(unwritten(node)),
    }
}

fn constant(sheet: &mut Sheet<'_>, x: f64, dtype: DType, shape: &[Dim]) -> Result<Handle, Error> {
    let is_static = shape.iter().all(|dim| dim.as_whole().is_some());
    let ty = shaped(element(dtype), if is_static { shape } else { &[] });
    let value = format!("value = dense<{}> : {ty}", literal(x, dtype));
    let constant = sheet.generic("stablehlo.constant", &[], &value, ty);
    match is_static {
        true => Ok(constant),
        false => broadcast(sheet, constant, Axes::default(), shape),
    }
}

/// `x`, whose axes are `axes` of `shape`.
fn broadcast(sheet: &mut Sheet<'_>, x: Handle, axes: Axes, shape: &[Dim]) -> Result<Handle, Error> {
    let ty = shaped(&x.ty.element, shape);
    let (op, args) = match ty.sizes().contains(&None) {
        true => (
            "stablehlo.dynamic_broadcast_in_dim",
            vec![x, sizes(sheet, shape)?],
        ),
        false => ("stablehlo.broadcast_in_dim", vec![x]),
    };
    let dimensions = format!("broadcast_dimensions = {}", array("i64", axes.iter()));
    Ok(sheet.generic(op, &args, &dimensions, ty))
}

fn size(sheet: &mut Sheet<'_>, dim: &Dim) -> Result<Handle, Error> {
    if let Some(whole) = dim.as_whole() {
        return constant(sheet, whole as f64, DType::I32, &[]);
    }
    let (tensor, axis) = sheet.measure(dim)?;
    let dimension = format!("dimension = {axis} : i64");
    Ok(sheet.generic(
        "stablehlo.get_dimension_size",
        &[tensor],
        &dimension,
        shaped("i32", &[]),
    ))
}

/// A shape, as a vector.
fn sizes(sheet: &mut Sheet<'_>, shape: &[Dim]) -> Result<Handle, Error> {
    let vector = |length: usize| ValueType::tensor("i32", vec![Some(length as i64)]);
    let cell =
        |dim| size(sheet, dim).map(|it| sheet.generic("stablehlo.reshape", &[it], "", vector(1)));
    let cells = shape.iter().map(cell).collect::<Result<Vec<_>, _>>()?;
    Ok(sheet.generic(
        "stablehlo.concatenate",
        &cells,
        "dimension = 0 : i64",
        vector(cells.len()),
    ))
}
