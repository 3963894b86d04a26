//! Matches a call's arguments to an op's parameters, and reads them for its definition.

use super::{Definition, Kind, Parameter};
use crate::{Argument, Axes, Builder, DType, Dim, Error, Operand, Value};

/// One argument for each parameter, each of the right kind.
pub(crate) struct Arguments<'b> {
    pub builder: &'b Builder,
    definition: Definition,
    given: Vec<Argument<'b>>,
}

impl<'b> Arguments<'b> {
    /// Binds as Python does: by position, then by keyword, then by default.
    pub fn bind(
        builder: &'b Builder,
        definition: Definition,
        mut positional: Vec<Argument<'b>>,
        keywords: Vec<(&str, Argument<'b>)>,
    ) -> Result<Self, Error> {
        let parameters = definition.parameters;
        if parameters[0].kind == Kind::Tensors
            && matches!(positional.first(), Some(Argument::Value(_)))
        {
            positional = vec![Argument::List(positional)];
        }
        if positional.len() > parameters.len() {
            let (most, given) = (parameters.len(), positional.len());
            let plural = if most == 1 { "" } else { "s" };
            return Err(definition.misused(format!(
                "takes at most {most} argument{plural}, not {given}"
            )));
        }
        let mut slots: Vec<_> = positional.into_iter().map(Some).collect();
        slots.resize(parameters.len(), None);
        for (keyword, argument) in keywords {
            let position = definition.position(keyword)?;
            if slots[position].replace(argument).is_some() {
                return Err(
                    definition.misused(format!("is given `{}` twice", parameters[position].name))
                );
            }
        }
        let fill = |(parameter, slot): (&Parameter, _)| match slot {
            None | Some(Argument::None) => parameter
                .default(builder)
                .ok_or_else(|| definition.misused(format!("needs `{}`", parameter.name))),
            Some(argument) => parameter
                .kind
                .accept(builder, argument)
                .ok_or_else(|| wrong_kind(&definition, parameter)),
        };
        let given = parameters
            .iter()
            .zip(slots)
            .map(fill)
            .collect::<Result<_, _>>()?;
        Ok(Self {
            builder,
            definition,
            given,
        })
    }

    /// Settles the type of each weak tensor, so that a recorded call means the same when replayed.
    pub fn typed(mut self) -> Self {
        let values = self.values();
        let shared = values
            .iter()
            .find(|value| value.is_typed() && value.dtype().is_float());
        for argument in &mut self.given {
            if let Argument::Value(value) = argument
                && value.is_weak()
            {
                let neighbour = shared.filter(|_| value.dtype().is_float());
                *value = value.cast(neighbour.unwrap_or(value).dtype());
            }
        }
        self
    }

    /// Each parameter's name and argument.
    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &Argument<'b>)> {
        let names = self
            .definition
            .parameters
            .iter()
            .map(|parameter| parameter.name);
        names.zip(&self.given)
    }

    /// Every tensor given, in order.
    pub fn values(&self) -> Vec<Value<'b>> {
        self.given.iter().flat_map(tensors).collect()
    }

    /// The tensors given as one argument.
    pub fn list(&self, name: &str) -> Vec<Value<'b>> {
        tensors(self.get(name)).collect()
    }

    pub fn get(&self, name: &str) -> &Argument<'b> {
        let found = self.iter().find(|&(parameter, _)| parameter == name);
        found.map_or(&Argument::None, |(_, argument)| argument)
    }

    pub fn optional(&self, name: &str) -> Option<Value<'b>> {
        match self.get(name) {
            Argument::Value(value) => Some(*value),
            _ => None,
        }
    }

    pub fn value(&self, name: &str) -> Value<'b> {
        let missing = || self.builder.fail(self.misused(format!("needs `{name}`")));
        self.optional(name).unwrap_or_else(missing)
    }

    /// The tensor that the op acts on.
    pub fn x(&self) -> Value<'b> {
        self.value("x")
    }

    /// A literal in the same graph.
    pub fn number(&self, number: f64) -> Value<'b> {
        number.into_value(self.builder)
    }

    /// Whether the argument is exactly this constant.
    pub fn is(&self, name: &str, number: f64) -> bool {
        self.value(name).as_number() == crate::Number::from_f64(number)
    }

    pub fn flag(&self, name: &str) -> bool {
        *self.get(name) == Argument::Bool(true)
    }

    pub fn choice(&self, name: &str) -> &str {
        match self.get(name) {
            Argument::Text(text) => text,
            _ => "",
        }
    }

    pub fn dtype(&self) -> Option<DType> {
        match self.get("dtype") {
            Argument::DType(dtype) => Some(*dtype),
            _ => None,
        }
    }

    /// The whole numbers given, which are none if the argument was left out.
    pub fn dims(&self, name: &str) -> Vec<Dim> {
        let dim = |argument: &Argument<'_>| match argument {
            Argument::Dim(dim) => Some(dim.clone()),
            _ => None,
        };
        items(self.get(name)).iter().filter_map(dim).collect()
    }

    /// The axes given, each counted from the front of a tensor of this rank.
    pub fn axis_list(&self, name: &str, rank: usize) -> Result<Vec<usize>, Error> {
        let resolve = |dim: &Dim| {
            let axis = dim
                .as_whole()
                .map(|axis| if axis < 0 { axis + rank as i64 } else { axis });
            let axis = axis.and_then(|axis| usize::try_from(axis).ok());
            axis.filter(|&axis| axis < rank).ok_or_else(|| {
                let error = Error::new(format!("a tensor of rank {rank} has no axis {dim}"));
                match rank {
                    0 => error,
                    _ => {
                        error.with_help(format!("its axes are 0 to {}, or -{rank} to -1", rank - 1))
                    }
                }
            })
        };
        self.dims(name).iter().map(resolve).collect()
    }

    /// The one axis given, in a tensor of this rank.
    pub fn axis(&self, rank: usize) -> Result<usize, Error> {
        let axes = self.axis_list("axis", rank)?;
        axes.first()
            .copied()
            .ok_or_else(|| self.misused("needs `axis`"))
    }

    /// The one axis of `x` that was given.
    pub fn axis_of_x(&self) -> Result<usize, Error> {
        self.axis(self.x().rank())
    }

    /// The axes of `x` that were given, or else all of them.
    pub fn axes(&self) -> Result<Axes, Error> {
        let rank = self.x().rank();
        let list = self.axis_list("axis", rank)?;
        let axes: Axes = list.iter().copied().collect();
        if axes.iter().count() < list.len() {
            return Err(Error::new(format!(
                "`{}` is given an axis twice",
                self.definition.name
            )));
        }
        Ok(if axes.is_empty() {
            Axes::all(rank)
        } else {
            axes
        })
    }

    /// An error that shows the op's form.
    pub fn misused(&self, complaint: impl std::fmt::Display) -> Error {
        self.definition.misused(complaint)
    }
}

/// The items of a list; anything else is a list of one.
fn items<'a, 'b>(argument: &'a Argument<'b>) -> &'a [Argument<'b>] {
    match argument {
        Argument::List(items) => items,
        single => std::slice::from_ref(single),
    }
}

fn tensors<'b>(argument: &Argument<'b>) -> impl Iterator<Item = Value<'b>> {
    items(argument).iter().filter_map(|item| match item {
        Argument::Value(value) => Some(*value),
        _ => None,
    })
}

fn wrong_kind(definition: &Definition, parameter: &Parameter) -> Error {
    let error = definition.misused(format!("needs {} as `{}`", parameter.kind, parameter.name));
    match (definition.name, parameter.name) {
        (name @ ("max" | "min"), "axis") => error.with_help(format!(
            "`{name}` reduces one tensor; `{name}imum(x, y)` compares two"
        )),
        _ => error,
    }
}
