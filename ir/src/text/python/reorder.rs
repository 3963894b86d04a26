//! Where the parameters or the defaults of Python's libraries are not those of our ops.

use super::Library;
use super::call::Call;
use crate::ops::{Definition, Kind};
use crate::{Argument, Dim, Error, Operand, Value};

/// The ops whose parameters are in PyTorch's order only so far.
const IN_ORDER: &[(&str, usize)] = &[
    ("attention", 4),
    ("cross_entropy", 3),
    ("embedding_bag", 3),
    ("gumbel_softmax", 1),
];

impl<'a, 'b> Call<'a, 'b> {
    /// Makes the arguments those of `op`, or of the op that it returns.
    pub(super) fn reorder(&mut self, op: Definition) -> Result<Definition, Error> {
        let (is_method, count) = (self.module.is_empty(), self.positional.len());
        self.cast_first(&op);
        self.check_axis(&op)?;
        if let Some((_, most)) = IN_ORDER
            .iter()
            .find(|row| row.0 == op.name && row.1 < count)
        {
            let error = Error::new(format!(
                "`{}` has PyTorch's order for its first {most} of these arguments only",
                self.name
            ));
            return Err(error.with_help(format!("name the others, as in `{}`", op.signature())));
        }
        match op.name {
            "var" | "std" => self.correction(&op)?,
            "max" | "min" if self.name == op.name && self.compares() => {
                return Definition::named(&format!("{}imum", op.name));
            }
            // PyTorch's is the identity past 20, and so does not overflow as written.
            "softplus" if self.library != Library::NumPy => self.default(&op, "threshold", 20.0),
            "norm" => self.check_vector_norm(&op)?,
            "layer_norm" | "rms_norm" => self.normalised_shape()?,
            "where" if is_method && count > 1 => self.positional.swap(0, 1),
            "reshape" if is_method && count > 2 => self.gather_sizes(),
            "transpose" if is_method && count > 2 && (count > 3 || self.name == "permute") => {
                self.gather_sizes();
            }
            "grad" => return Err(Error::new("`grad` is a plain function: write `grad(y, x)`")),
            _ => {}
        }
        Ok(op)
    }

    /// What is given for one of the parameters of `op`, `None` included.
    fn given(&self, op: &Definition, parameter: &str) -> Option<&Argument<'b>> {
        let position = op.position(parameter).ok()?;
        let mut keywords = self.keywords.iter();
        let named = keywords.find(|(keyword, _)| op.parameters[position].answers_to(keyword));
        self.positional.get(position).or(named.map(|(_, it)| it))
    }

    /// What is given for one of the parameters of `op`, other than `None`.
    pub(super) fn argument(&self, op: &Definition, parameter: &str) -> Option<&Argument<'b>> {
        self.given(op, parameter)
            .filter(|it| **it != Argument::None)
    }

    fn default(&mut self, op: &Definition, parameter: &'a str, value: f64) {
        if self.argument(op, parameter).is_none() {
            let value = value.into_value(self.builder);
            self.keywords.push((parameter, value.into()));
        }
    }

    fn first(&self) -> Option<Value<'b>> {
        match self.positional.first() {
            Some(&Argument::Value(x)) => Some(x),
            _ => None,
        }
    }

    fn take(&mut self, keyword: &str) -> Option<Argument<'b>> {
        let position = self.keywords.iter().position(|it| it.0 == keyword)?;
        Some(self.keywords.remove(position).1)
    }

    /// A reduction or a softmax converts its operand to the `dtype` that it is given.
    fn cast_first(&mut self, op: &Definition) {
        if let Some(x) = self.first().filter(|_| op.position("axis").is_ok())
            && op.position("dtype").is_err()
        {
            match self.take("dtype") {
                Some(Argument::DType(dtype)) => self.positional[0] = x.cast(dtype).into(),
                None | Some(Argument::None) => {}
                Some(other) => self.keywords.push(("dtype", other)),
            }
        }
    }

    /// To NumPy, `axis=None` flattens what is sorted or joined, and `axis=()` reduces nothing.
    fn check_axis(&self, op: &Definition) -> Result<(), Error> {
        let differs = match self.given(op, "axis") {
            Some(Argument::None) => matches!(op.name, "sort" | "argsort" | "concat"),
            Some(Argument::List(axes)) => axes.is_empty(),
            _ => false,
        };
        match differs && self.library != Library::Torch {
            true => Err(Error::new(format!("`{}` needs an axis", self.name))),
            false => Ok(()),
        }
    }

    /// NumPy divides by `n`, and PyTorch by `n - 1`.
    fn correction(&mut self, op: &Definition) -> Result<(), Error> {
        match self.library {
            Library::NumPy if self.positional.len() > 2 => {
                let error = Error::new(format!("NumPy's `{}` takes a type third", self.name));
                return Err(error.with_help("name the arguments after `axis`, as in `ddof=1`"));
            }
            Library::NumPy => self.default(op, "correction", 0.0),
            Library::Unknown if self.argument(op, "correction").is_none() => {
                let error = Error::new(format!(
                    "`{}` divides by `n - 1` in PyTorch, and by `n` in NumPy",
                    self.name
                ));
                return Err(error.with_help("say which, with `correction=1` or `correction=0`"));
            }
            _ => {}
        }
        Ok(())
    }

    /// Whether the second argument of `max` is a tensor, and no axis.
    fn compares(&self) -> bool {
        let is_other = |&(keyword, _): &(&str, _)| keyword == "other";
        let is_tensor =
            matches!(self.positional[..], [_, Argument::Value(y)] if y.as_literal().is_none());
        self.library != Library::NumPy && (is_tensor || self.keywords.iter().any(is_other))
    }

    /// With an order and two axes, `linalg.norm` is a norm of matrices, such as the spectral one.
    fn check_vector_norm(&self, op: &Definition) -> Result<(), Error> {
        let is_linalg = self.library == Library::NumPy || self.module.ends_with(&["linalg"]);
        let axes = match (self.argument(op, "axis"), self.argument(op, "x")) {
            (Some(Argument::List(axes)), _) => axes.len(),
            (None, Some(Argument::Value(x))) => x.rank(),
            _ => 1,
        };
        if is_linalg && self.name == "norm" && axes > 1 && self.argument(op, "p").is_some() {
            let error = Error::new("over several axes, this `norm` is a norm of matrices");
            return Err(error.with_help("for that of the elements, write `norm(x, p)`"));
        }
        Ok(())
    }

    /// PyTorch's norms take the sizes of the last axes second, where ours take `axis` last.
    fn normalised_shape(&mut self) -> Result<(), Error> {
        let is_weight = |given: &Argument<'_>| matches!(given, Argument::Value(w) if w.rank() > 0);
        let sizes = match self.positional.get(1) {
            Some(second) if !is_weight(second) => Some(self.positional.remove(1)),
            _ => self.take("normalized_shape"),
        };
        let Some(sizes) = sizes else { return Ok(()) };
        let sizes = match Kind::Wholes.accept(self.builder, sizes) {
            Some(Argument::List(sizes)) => sizes,
            single => Vec::from_iter(single),
        };
        let shape = self.first().map_or(Vec::new(), |x| x.ty().shape);
        let own = Vec::from_iter(shape.iter().cloned().map(Argument::from));
        if sizes.is_empty() || !own.ends_with(&sizes) {
            return Err(Error::new(format!(
                "`{}` needs the last sizes of {} as `normalized_shape`",
                self.name,
                Dim::list(&shape)
            )));
        }
        let axes = -(sizes.len() as i64)..0;
        self.keywords.push(("axis", axes.collect()));
        Ok(())
    }

    /// `x.view(a, b)` is `x.view([a, b])`.
    fn gather_sizes(&mut self) {
        let sizes = self.positional.split_off(1);
        self.positional.push(Argument::List(sizes));
    }
}
