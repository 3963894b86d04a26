//! The ops that a graph may call by name.
//!
//! A named op is its textbook formula over the core, written once in its family's table. The
//! builder inlines it, so later passes treat it exactly as they treat a user's own spelling.

mod activations;
mod arguments;
mod contractions;
mod elementwise;
mod embedding;
mod gradients;
mod grid_sample;
mod indexed;
mod interpolate;
mod layout;
mod losses;
mod parameter;
mod positions;
mod reductions;
mod rows;
mod samplers;
mod unknown;

pub(crate) use arguments::Arguments;
pub(crate) use parameter::{Kind, Parameter};
pub(crate) use unknown::synonym;

use crate::{Error, Func, Value};

/// An op's name, parameters and meaning.
#[derive(Clone, Copy)]
pub(crate) struct Definition {
    pub name: &'static str,
    /// In positional order, which is PyTorch's.
    pub parameters: &'static [Parameter],
    pub body: Body,
}

/// How an op is built.
#[derive(Clone, Copy)]
pub(crate) enum Body {
    /// One elementwise function of the core.
    Func(Func),
    /// Another core op, once its axes and sizes are resolved.
    Core(Build),
    /// A formula, whose use is remembered in [`Graph::calls`](crate::Graph::calls).
    Formula(Build),
    /// A formula with two results.
    Pair(for<'b> fn(&Arguments<'b>) -> Result<[Value<'b>; 2], Error>),
}

type Build = for<'b> fn(&Arguments<'b>) -> Result<Value<'b>, Error>;

const fn core(name: &'static str, parameters: &'static [Parameter], build: Build) -> Definition {
    Definition {
        name,
        parameters,
        body: Body::Core(build),
    }
}

const fn formula(name: &'static str, parameters: &'static [Parameter], build: Build) -> Definition {
    Definition {
        name,
        parameters,
        body: Body::Formula(build),
    }
}

impl Definition {
    /// Every op.
    pub fn all() -> impl Iterator<Item = Self> {
        let tables = [
            elementwise::OPS,
            activations::OPS,
            reductions::OPS,
            rows::OPS,
            losses::OPS,
            layout::OPS,
            gradients::OPS,
            samplers::OPS,
            contractions::OPS,
            indexed::OPS,
            indexed::CORE,
            embedding::OPS,
            interpolate::OPS,
            grid_sample::OPS,
        ];
        let functions = Func::ALL.iter().copied().map(elementwise::function);
        functions.chain(tables.into_iter().flatten().copied())
    }

    /// The op of this name.
    pub fn named(name: &str) -> Result<Self, Error> {
        Self::all()
            .find(|op| op.name == name)
            .ok_or_else(|| unknown::error(name))
    }

    /// The position of the parameter that `keyword` names.
    pub fn position(&self, keyword: &str) -> Result<usize, Error> {
        let found = self
            .parameters
            .iter()
            .position(|parameter| parameter.answers_to(keyword));
        found.ok_or_else(|| {
            let error = self.misused(format!("has no parameter `{keyword}`"));
            error.suggesting(
                keyword,
                self.parameters.iter().map(|parameter| parameter.name),
            )
        })
    }

    /// The op as its documentation heads it: `elu(x, alpha=1)`.
    pub fn signature(&self) -> String {
        let parameters: Vec<_> = self.parameters.iter().map(Parameter::to_string).collect();
        format!("{}({})", self.name, parameters.join(", "))
    }

    fn misused(&self, complaint: impl std::fmt::Display) -> Error {
        Error::new(format!("`{}` {complaint}", self.name))
            .with_help(format!("the form is `{}`", self.signature()))
    }
}
