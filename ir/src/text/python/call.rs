//! Applies a function of one of Python's libraries, or a method of its tensors.

use super::{Library, Pair, dtype};
use crate::ops::{Definition, Kind, synonym};
use crate::{Argument, Axes, Builder, Dim, Error, Func, Value};

/// A call, whose arguments are rearranged into those of one of our ops.
pub(super) struct Call<'a, 'b> {
    pub builder: &'b Builder,
    pub library: Library,
    /// Empty for a method, whose receiver is the first argument.
    pub module: &'static [&'static str],
    pub name: &'a str,
    pub positional: Vec<Argument<'b>>,
    pub keywords: Vec<(&'a str, Argument<'b>)>,
}

impl<'a, 'b> Call<'a, 'b> {
    pub fn function(
        builder: &'b Builder,
        module: &'static [&'static str],
        library: Library,
        name: &'a str,
    ) -> Self {
        Self {
            builder,
            library,
            module,
            name,
            positional: Vec::new(),
            keywords: Vec::new(),
        }
    }

    pub fn method(builder: &'b Builder, receiver: Argument<'b>, name: &'a str) -> Self {
        Self {
            positional: vec![receiver],
            ..Self::function(builder, &[], Library::Unknown, name)
        }
    }

    /// Adds an argument. A keyword that only one library has tells whose method this is.
    pub fn push(&mut self, keyword: Option<&'a str>, argument: Argument<'b>) {
        let Some(keyword) = keyword else {
            return self.positional.push(argument);
        };
        self.library = match (self.library, keyword) {
            (Library::Unknown, "dim" | "keepdim" | "unbiased" | "correction") => Library::Torch,
            (Library::Unknown, "ddof") => Library::NumPy,
            (known, _) => known,
        };
        let is_idle = match (keyword, &argument) {
            ("inplace", Argument::Bool(false)) => true,
            ("dropout_p", Argument::Value(rate)) => rate.as_f64() == Some(0.0),
            _ => false,
        };
        let ours = match (keyword, self.name) {
            ("unbiased", _) => "correction",
            ("a_min", _) => "min",
            ("a_max", _) => "max",
            ("axes", "transpose") => "perm",
            _ => keyword,
        };
        self.keywords.extend((!is_idle).then_some((ours, argument)));
    }

    pub fn apply(mut self, pair: Option<Pair>) -> Result<Argument<'b>, Error> {
        if let Some(result) = self.shorthand()? {
            return Ok(result);
        }
        let op = Definition::named(synonym(self.name))?;
        let op = self.reorder(op)?;
        let has_pair = self.library == Library::Torch && self.name == op.name;
        let results = self.results(op.name);
        Ok(match (op.name, &results[..], pair) {
            ("sort", &[values, _], _) if self.library == Library::NumPy => values.into(),
            ("max" | "min", &[values], Some(pair))
                if self.argument(&op, "axis").is_some()
                    && (has_pair || pair == Pair::Certain && self.library == Library::Unknown) =>
            {
                [values, self.positions(op.name)].into_iter().collect()
            }
            ("cummax" | "cummin", _, Some(Pair::Subscripted)) => results.into_iter().collect(),
            (_, &[only], _) => only.into(),
            _ => results.into_iter().collect(),
        })
    }

    fn results(&self, op: &str) -> Vec<Value<'b>> {
        let (positional, keywords) = (self.positional.clone(), self.keywords.clone());
        self.builder.call_for_all(op, positional, keywords)
    }

    /// Where the `max` or the `min` lies.
    fn positions(mut self, op: &str) -> Value<'b> {
        if let ("min", Some(Argument::Value(x))) = (op, self.positional.first_mut()) {
            *x = -*x;
        } else if op == "min" {
            return (self.builder).fail(Error::new("`min` needs its tensor first"));
        }
        self.results("argmax")[0]
    }

    /// The result of a function that is no op of ours, but a step from one.
    fn shorthand(&self) -> Result<Option<Argument<'b>>, Error> {
        let keywords = self.keywords.iter();
        let named = keywords.filter(|(keyword, _)| {
            matches!(*keyword, "dtype" | "dim" | "axis" | "value")
                || self.name.strip_prefix("clamp_") == Some(keyword)
        });
        let given = self.positional.iter().chain(named.map(|(_, given)| given));
        let given: Vec<_> = given.collect();
        let tensor = |at: usize| match Kind::Tensor.accept(self.builder, (*given.get(at)?).clone())
        {
            Some(Argument::Value(tensor)) => Some(tensor),
            _ => None,
        };
        let is_whole = given.len() == self.positional.len() + self.keywords.len();
        let Some(x) = tensor(0).filter(|_| is_whole) else {
            return Ok(None);
        };
        let filled = |with: i64| {
            let element = self.builder.constant(with.into(), x.concrete().dtype());
            element.broadcast_to(&x.ty().shape)
        };
        let result = match (self.name, &given[1..], tensor(1), tensor(2)) {
            ("square", [], ..) => x * x,
            ("clone" | "contiguous" | "copy", [], ..) => x,
            // No longer a literal, so that `torch.max(x, torch.tensor(0))` takes it for no axis.
            ("tensor" | "as_tensor", [], ..) => x.concrete().weak(!x.is_typed()),
            ("tensor" | "as_tensor" | "to" | "type", [Argument::DType(dtype)], ..) => {
                x.cast(*dtype)
            }
            ("to" | "type_as", [_], Some(like), _) if like.is_typed() => x.cast(like.dtype()),
            ("zeros_like", [], ..) => filled(0),
            ("ones_like", [], ..) => filled(1),
            ("clamp_min", [_], Some(bound), _) => x.with(Func::Max, bound),
            ("clamp_max", [_], Some(bound), _) => x.with(Func::Min, bound),
            ("masked_fill", [_, _], Some(mask), Some(fill)) => mask.select(fill, x),
            ("unsqueeze" | "expand_dims", [_], Some(axis), _) => {
                let mut shape = x.ty().shape;
                shape.insert(position(axis, x.rank() + 1)?, Dim::fixed(1));
                x.reshape(&shape)
            }
            ("squeeze", [_], Some(axis), _) => x.squeeze(Axes::one(position(axis, x.rank())?)),
            ("size", [_], Some(axis), _) if self.module.is_empty() => {
                return Ok(Some(x.ty().shape.remove(position(axis, x.rank())?).into()));
            }
            ("size", [], ..) if self.module.is_empty() => {
                return Ok(Some(x.ty().shape.into_iter().collect()));
            }
            (name, [], ..) => return Ok(dtype(self.library, name)?.map(|to| x.cast(to).into())),
            _ => return Ok(None),
        };
        Ok(Some(result.into()))
    }
}

/// Which of `rank` axes a number names.
fn position(axis: Value<'_>, rank: usize) -> Result<usize, Error> {
    let (axis, rank) = (axis.as_dim().and_then(|it| it.as_whole()), rank as i64);
    let axis = axis.filter(|axis| (-rank..rank).contains(axis));
    let error = || Error::new(format!("expected one of {rank} axes"));
    Ok(axis.ok_or_else(error)?.rem_euclid(rank) as usize)
}
