//! Applies ops by name.

use super::{Builder, Operand, Value};
use crate::ops::{Arguments, Body, Definition};
use crate::{Attribute, Call, DType, Dim, Error, NodeId, Origin};

/// What a caller passes to an op.
pub type Argument<'b> = Attribute<Value<'b>>;

impl Builder {
    /// Applies the op of this name, as a call in a graph file does.
    ///
    /// ```
    /// # use actlow_ir::{Builder, DType, Type};
    /// let graph = Builder::new();
    /// let x = graph.input("x", Type::new(DType::F32, ["rows", "n"]));
    /// let y = graph.call("var", [x.into()], [("axis", (-1).into()), ("correction", 0.into())]);
    /// assert_eq!(y.ty(), Type::new(DType::F32, ["rows"]));
    /// ```
    pub fn call<'b, 'k>(
        &'b self,
        name: &str,
        positional: impl IntoIterator<Item = Argument<'b>>,
        keywords: impl IntoIterator<Item = (&'k str, Argument<'b>)>,
    ) -> Value<'b> {
        match self.call_for_all(name, positional, keywords)[..] {
            [result] => result,
            _ => self.fail(Error::new(format!("`{name}` gives two results"))),
        }
    }

    /// As [`Builder::call`], for an op such as `topk` that may have several results. After a
    /// mistake there is only one.
    pub fn call_for_all<'b, 'k>(
        &'b self,
        name: &str,
        positional: impl IntoIterator<Item = Argument<'b>>,
        keywords: impl IntoIterator<Item = (&'k str, Argument<'b>)>,
    ) -> Vec<Value<'b>> {
        let mut second = None;
        let first = self.attempt(|| {
            let definition = Definition::named(name)?;
            let positional = positional.into_iter().collect();
            let arguments =
                Arguments::bind(self, definition, positional, keywords.into_iter().collect())?;
            self.status()?;
            match definition.body {
                Body::Func(func) => Ok(self.map(func, &arguments.values())),
                Body::Core(build) => build(&arguments),
                Body::Formula(build) => self.inline(definition.name, &arguments.typed(), build),
                Body::Pair(build) => {
                    let results = self.within(definition.name, || build(&arguments.typed()))?;
                    second = Some(results[1]);
                    Ok(results[0])
                }
            }
        });
        [first].into_iter().chain(second).collect()
    }

    /// Builds nodes as part of the op `name`, unless that is itself part of one.
    #[doc(hidden)]
    pub fn within<T>(&self, name: &'static str, build: impl FnOnce() -> T) -> T {
        let outer = self.origin.get();
        self.at(Origin {
            within: outer.within.or(Some(name)),
            ..outer
        });
        let result = build();
        self.at(outer);
        result
    }

    /// Builds a named op's formula, and remembers how it was spelled.
    fn inline<'b>(
        &'b self,
        name: &'static str,
        arguments: &Arguments<'b>,
        build: impl FnOnce(&Arguments<'b>) -> Result<Value<'b>, Error>,
    ) -> Result<Value<'b>, Error> {
        let result = self.within(name, || build(arguments))?;
        let arguments = arguments
            .iter()
            .map(|(name, argument)| (name, argument.by_id()));
        self.graph.borrow_mut().calls.push(Call {
            name,
            arguments: arguments.collect(),
            result: result.id(),
        });
        Ok(result.weak(false))
    }
}

macro_rules! activations {
    ($($name:ident),*) => {$(
        #[doc = concat!("Applies `", stringify!($name), "`, with its default parameters.")]
        pub fn $name(self) -> Self {
            self.call(stringify!($name), [])
        }
    )*};
}

macro_rules! along_an_axis {
    ($($name:ident),*; reductions: $($reduction:ident),*) => {
        $(
            #[doc = concat!("Applies `", stringify!($name), "` along `axis`, where -1 is the last.")]
            pub fn $name(self, axis: i64) -> Self {
                self.call(stringify!($name), [("axis", axis.into())])
            }
        )*
        $(
            #[doc = concat!("Takes the `", stringify!($reduction), "` over `axis`, which stays with size 1.")]
            pub fn $reduction(self, axis: i64) -> Self {
                self.call(stringify!($reduction), [("axis", axis.into()), ("keepdims", true.into())])
            }
        )*
    };
}

impl<'b> Value<'b> {
    /// Applies the op of this name, with `self` as its first argument.
    pub fn call<'k>(
        self,
        name: &str,
        keywords: impl IntoIterator<Item = (&'k str, Argument<'b>)>,
    ) -> Self {
        self.builder().call(name, [self.into()], keywords)
    }

    /// Applies `gelu`, where `approximate` is `"none"`, `"tanh"` or `"sigmoid"`.
    pub fn gelu(self, approximate: &str) -> Self {
        self.call("gelu", [("approximate", approximate.into())])
    }

    /// The matrix product, with NumPy's rules for batches and vectors.
    pub fn matmul(self, other: Self) -> Self {
        self.builder()
            .call("matmul", [self, other].map(Into::into), [])
    }

    /// Normalises the last axis to mean 0 and variance 1, then scales by `w` and adds `b`.
    pub fn layer_norm(self, w: Self, b: Self, eps: f64) -> Self {
        let eps = eps.into_value(self.builder());
        self.builder()
            .call("layer_norm", [self, w, b, eps].map(Into::into), [])
    }

    /// Divides by the root mean square of the last axis, then scales by `w`.
    pub fn rms_norm(self, w: Self, eps: f64) -> Self {
        let eps = eps.into_value(self.builder());
        self.builder()
            .call("rms_norm", [self, w, eps].map(Into::into), [])
    }

    activations!(
        sigmoid,
        log_sigmoid,
        silu,
        mish,
        softplus,
        relu,
        leaky_relu,
        elu,
        selu,
        hardswish
    );
    along_an_axis!(softmax, log_softmax, cumsum; reductions: sum, mean, max, min, logsumexp);
}

impl Argument<'_> {
    fn by_id(&self) -> Attribute<NodeId> {
        match self {
            Self::Value(value) => Attribute::Value(value.id()),
            Self::Dim(dim) => Attribute::Dim(dim.clone()),
            Self::Bool(flag) => Attribute::Bool(*flag),
            Self::Text(text) => Attribute::Text(text.clone()),
            Self::DType(dtype) => Attribute::DType(*dtype),
            Self::List(items) => Attribute::List(items.iter().map(Self::by_id).collect()),
            Self::None => Attribute::None,
        }
    }
}

macro_rules! arguments_from {
    ($($source:ty => $variant:ident),*) => {$(
        impl<'b> From<$source> for Argument<'b> {
            fn from(source: $source) -> Self {
                Self::$variant(source.into())
            }
        }
    )*};
}

arguments_from!(Value<'b> => Value, i64 => Dim, Dim => Dim, bool => Bool, &str => Text, DType => DType);

impl<T: Into<Self>> FromIterator<T> for Argument<'_> {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}
