//! Type inference for random draws.

use super::{Builder, Operand, Value};
use crate::{DType, Dim, Error, Op, Type};

impl Builder {
    /// Draws from (0, 1), starting `offset` places into the stream of `seed`: see [`Op::Uniform`].
    pub(crate) fn uniform<'b>(
        &'b self,
        shape: &[Dim],
        seed: impl Operand<'b>,
        offset: impl Operand<'b>,
        dtype: DType,
    ) -> Value<'b> {
        let (seed, offset) = (seed.into_value(self), offset.into_value(self));
        self.attempt(|| {
            if !matches!(dtype, DType::F32 | DType::F16 | DType::Bf16) {
                return Err(Error::new(format!(
                    "a draw is an f32, an f16 or a bf16, not {dtype}"
                )));
            }
            let operands = [whole_scalar("seed", seed)?, whole_scalar("offset", offset)?];
            self.push(Op::Uniform, &operands, Type::new(dtype, shape.to_vec()))
        })
    }
}

/// A whole number, a size or an integer scalar, as an `i64` that has lost no digit.
fn whole_scalar<'b>(name: &str, value: Value<'b>) -> Result<Value<'b>, Error> {
    let builder = value.builder();
    if value.rank() == 0 && value.dtype().is_int() {
        return Ok(value.cast(DType::I64));
    }
    if let Some(number) = value.as_literal().filter(|it| it.to_i64().is_some()) {
        return Ok(builder.constant(number, DType::I64));
    }
    if let Some(dim) = value.as_dim().filter(|_| !value.is_typed()) {
        return Ok(match dim.as_whole() {
            Some(whole) => builder.constant(whole.into(), DType::I64),
            None => builder.size(&dim, DType::I64),
        });
    }
    let error = match value.dtype() {
        DType::F64 => format!("`{name}` must be a whole number that fits i64"),
        _ => format!("`{name}` must be an integer scalar, not {}", value.ty()),
    };
    Err(Error::new(error).with_help(format!(
        "declare it as `input {name}: i64[]`; a size joins it as `size(n, dtype=i64)`"
    )))
}
