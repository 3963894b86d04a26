//! Writes TOSA, with `math` and `arith` on whole tensors for the few functions that it lacks.

use super::sheet::{Handle, Sheet, array, commas, element, literal, shaped, tensor_type};
use super::{Operand, unwritten};
use crate::mlir::names::{self, Column, EXPONENT};
use crate::mlir::tree::ValueType;
use actlow_ir::{DType, Dim, Error, Fold, Func, Node, Op};

pub(super) fn node(
    sheet: &mut Sheet<'_>,
    node: &Node,
    args: &[Operand<'_>],
) -> Result<Handle, Error> {
    let written = written(sheet, node, args).filter(|_| node.ty.dtype != DType::F64);
    written.ok_or_else(|| unwritten(node))
}

fn written(sheet: &mut Sheet<'_>, node: &Node, args: &[Operand<'_>]) -> Option<Handle> {
    let (ty, shape) = (tensor_type(&node.ty), &node.ty.shape);
    let ranked = args.iter().map(|arg| ranked(sheet, arg, shape.len()));
    let mut operands = ranked.collect::<Option<Vec<_>>>()?;
    let (op, properties) = match &node.op {
        &Op::Map(func) => return function(sheet, func, operands, node),
        // TOSA rounds to the nearest integer.
        Op::Cast if node.ty.dtype.is_int() && args[0].1.ty.dtype.is_float() => return None,
        Op::Cast => ("tosa.cast", String::new()),
        Op::Transpose(order) => ("tosa.transpose", format!("perms = {}", array("i32", order))),
        Op::Reshape => return reshaped(sheet, &operands[0], shape),
        Op::Broadcast => {
            let sizes = shape.iter().zip(&args[0].1.ty.shape);
            let counts = sizes.map(|(to, from)| to.divide(from)?.as_whole());
            operands.push(sizes_of(sheet, &counts.collect::<Option<Vec<_>>>()?));
            ("tosa.tile", String::new())
        }
        Op::Slice {
            axis,
            start,
            step: 1,
        } => {
            let mut starts = vec![0; shape.len()];
            starts[*axis] = start.as_whole()?;
            let lengths: Vec<_> = shape.iter().map(|it| it.as_whole().unwrap_or(-1)).collect();
            shape[*axis].as_whole()?;
            operands.extend([starts, lengths].map(|sizes| sizes_of(sheet, &sizes)));
            ("tosa.slice", String::new())
        }
        Op::Reduce(fold, axes) => {
            let op = match fold {
                Fold::Sum => "tosa.reduce_sum",
                Fold::Max => "tosa.reduce_max",
                _ => "tosa.reduce_min",
            };
            return axes.iter().try_fold(operands.pop()?, |x, axis| {
                let mut ty = x.ty.clone();
                ty.shape.as_mut()?[axis] = Some(1);
                Some(sheet.generic(op, &[x], &format!("axis = {axis} : i32"), ty))
            });
        }
        _ => return None,
    };
    Some(sheet.generic(op, &operands, &properties, ty))
}

fn function(
    sheet: &mut Sheet<'_>,
    func: Func,
    mut args: Vec<Handle>,
    node: &Node,
) -> Option<Handle> {
    let (ty, rank) = (tensor_type(&node.ty), node.ty.rank());
    match func {
        Func::Lt | Func::Le => args.reverse(),
        Func::Mul => args.push(constant(sheet, "0", "i8", 1)),
        Func::Neg => {
            let zero = constant(sheet, &literal(0.0, node.ty.dtype), &ty.element, 1);
            args.extend([zero.clone(), zero]);
        }
        Func::Binade => {
            let words = shaped("i32", &node.ty.shape);
            let bits = sheet.generic("arith.bitcast", &args, "", words.clone());
            let mask = constant(sheet, &EXPONENT.to_string(), "i32", rank);
            args = vec![sheet.generic("tosa.bitwise_and", &[bits, mask], "", words)];
        }
        _ => {}
    }
    let op = match func {
        Func::Lt => "tosa.greater",
        Func::Le => "tosa.greater_equal",
        Func::Ne => "tosa.logical_xor",
        Func::Binade => "arith.bitcast",
        _ => names::op(func, Column::Tosa).or(names::op(func, Column::Float))?,
    };
    Some(sheet.generic(op, &args, "", ty))
}

/// An operand, of this rank if it is a scalar.
fn ranked(sheet: &mut Sheet<'_>, (handle, node): &Operand<'_>, rank: usize) -> Option<Handle> {
    let dtype = node.ty.dtype;
    match handle {
        None => Some(constant(
            sheet,
            &literal(node.constant()?, dtype),
            element(dtype),
            rank,
        )),
        Some(handle) if node.ty.rank() == 0 => reshaped(sheet, handle, &vec![Dim::fixed(1); rank]),
        Some(handle) => Some(handle.clone()),
    }
}

fn constant(sheet: &mut Sheet<'_>, value: &str, element: &str, rank: usize) -> Handle {
    let ty = ValueType::tensor(element, vec![Some(1); rank]);
    sheet.generic(
        "tosa.const",
        &[],
        &format!("values = dense<{value}> : {ty}"),
        ty,
    )
}

fn sizes_of(sheet: &mut Sheet<'_>, sizes: &[i64]) -> Handle {
    let (count, listed) = (sizes.len(), commas(sizes));
    let listed = if count == 0 {
        listed
    } else {
        format!("[{listed}]")
    };
    let values = format!("values = dense<{listed}> : tensor<{count}xindex>");
    let ty = ValueType::scalar(&format!("!tosa.shape<{count}>"));
    sheet.generic("tosa.const_shape", &[], &values, ty)
}

fn reshaped(sheet: &mut Sheet<'_>, x: &Handle, shape: &[Dim]) -> Option<Handle> {
    let ty = shaped(&x.ty.element, shape);
    if ty == x.ty && !ty.sizes().contains(&None) {
        return Some(x.clone());
    }
    let sizes: Vec<_> = ty.sizes().iter().map(|size| size.unwrap_or(-1)).collect();
    // Only one size can be left to be worked out.
    (sizes.iter().filter(|&&size| size == -1).count() < 2).then(|| {
        let args = [x.clone(), sizes_of(sheet, &sizes)];
        sheet.generic("tosa.reshape", &args, "", ty)
    })
}
