//! Scalars, in `arith` and `math`.

use super::sheet::{Handle, Sheet, element, literal};
use crate::mlir::names::{self, Column, EXPONENT, MAGNITUDE};
use crate::mlir::tree::{ValueType, bits};
use actlow_ir::{DType, Dim, Error, Func};

impl Sheet<'_> {
    /// Adds an op in its custom syntax, where `tail` follows the colon.
    fn scalar(&mut self, op: &str, args: &[Handle], tail: &str, result: &str) -> Handle {
        let text = format!("{op} {} : {tail}", Handle::lists(args).0);
        self.shared(&text, ValueType::scalar(result))
    }

    fn cast(&mut self, op: &str, x: &Handle, to: &str) -> Handle {
        self.scalar(
            op,
            std::slice::from_ref(x),
            &format!("{} to {to}", x.ty),
            to,
        )
    }

    pub(super) fn constant(&mut self, x: f64, dtype: DType) -> Handle {
        let text = match dtype {
            DType::Bool => format!("arith.constant {}", literal(x, dtype)),
            _ => format!("arith.constant {} : {dtype}", literal(x, dtype)),
        };
        self.shared(&text, ValueType::scalar(element(dtype)))
    }

    pub(super) fn whole(&mut self, x: i64, element: &str) -> Handle {
        self.shared(
            &format!("arith.constant {x} : {element}"),
            ValueType::scalar(element),
        )
    }

    /// A size, as an `index`.
    pub(super) fn size(&mut self, dim: &Dim) -> Result<Handle, Error> {
        if let Some(whole) = dim.as_whole() {
            return Ok(self.whole(whole, "index"));
        }
        let measured = self.measure(dim);
        if measured.is_ok() || dim.as_name().is_some() {
            let (tensor, axis) = measured?;
            let (axis, ty) = (self.whole(axis as i64, "index"), tensor.ty.to_string());
            return Ok(self.scalar("tensor.dim", &[tensor, axis], &ty, "index"));
        }
        let mut sum = self.whole(0, "index");
        for (factor, names) in dim.terms() {
            let mut term = self.whole(factor, "index");
            for name in names {
                let size = self.size(&Dim::named(name))?;
                term = self.scalar("arith.muli", &[term, size], "index", "index");
            }
            sum = self.scalar("arith.addi", &[sum, term], "index", "index");
        }
        Ok(sum)
    }

    /// Applies a function, if these dialects have it.
    pub(super) fn apply(&mut self, func: Func, args: &[Handle]) -> Option<Handle> {
        let own = args.last()?.ty.element.clone();
        let [float, integer] = match func {
            Func::Lt => ["olt", "slt"],
            Func::Le => ["ole", "sle"],
            Func::Eq => ["oeq", "eq"],
            Func::Ne => ["une", "ne"],
            Func::Binade => {
                let exponent = self.masked(&args[0], EXPONENT);
                return Some(self.cast("arith.bitcast", &exponent, "f32"));
            }
            Func::IsInf => {
                let sides = [
                    self.masked(&args[0], MAGNITUDE),
                    self.whole(EXPONENT, "i32"),
                ];
                return self.apply(Func::Eq, &sides);
            }
            _ => {
                let column = if is_float(&own) {
                    Column::Float
                } else {
                    Column::Integer
                };
                return Some(self.scalar(names::op(func, column)?, args, &own, &own));
            }
        };
        let op = match is_float(&own) {
            true => format!("arith.cmpf {float},"),
            false => format!("arith.cmpi {integer},"),
        };
        Some(self.scalar(&op, args, &own, "i1"))
    }

    /// Some of the bits of an `f32`.
    fn masked(&mut self, x: &Handle, mask: i64) -> Handle {
        let args = [
            self.cast("arith.bitcast", x, "i32"),
            self.whole(mask, "i32"),
        ];
        self.scalar("arith.andi", &args, "i32", "i32")
    }

    pub(super) fn convert(&mut self, x: &Handle, to: &str) -> Handle {
        let from = x.ty.element.as_str();
        let is_wider = bits(to) > bits(from);
        let op = match (is_float(from), is_float(to)) {
            _ if from == to => return x.clone(),
            _ if to == "i1" => {
                let (op, zero) = match is_float(from) {
                    true => ("arith.cmpf une,", "0.0"),
                    false => ("arith.cmpi ne,", "0"),
                };
                let zero = self.shared(&format!("arith.constant {zero} : {from}"), x.ty.clone());
                return self.scalar(op, &[x.clone(), zero], from, to);
            }
            (true, true) if bits(to) == bits(from) => return self.through(x, "f32", to),
            (true, true) if is_wider => "arith.extf",
            (true, true) => "arith.truncf",
            (false, false) if from == "index" || to == "index" => "arith.index_cast",
            _ if from == "index" || to == "index" => return self.through(x, "i64", to),
            (true, false) => "arith.fptosi",
            (false, true) if from == "i1" => "arith.uitofp",
            (false, true) => "arith.sitofp",
            (false, false) if from == "i1" => "arith.extui",
            (false, false) if is_wider => "arith.extsi",
            (false, false) => "arith.trunci",
        };
        self.cast(op, x, to)
    }

    fn through(&mut self, x: &Handle, between: &str, to: &str) -> Handle {
        let halfway = self.convert(x, between);
        self.convert(&halfway, to)
    }
}

fn is_float(element: &str) -> bool {
    element.starts_with(['f', 'b'])
}
