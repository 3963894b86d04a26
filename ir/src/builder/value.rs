//! Handles to nodes under construction, and their operators.

use super::Builder;
use crate::{DType, Error, Func, Node, NodeId, Number, Op, Type};

/// A tensor in a [`Builder`].
#[derive(Clone, Copy)]
pub struct Value<'b> {
    builder: &'b Builder,
    id: NodeId,
    /// Whether no tensor has given it a type yet, as in `where(c, 0, 1)`. Like a literal, it takes
    /// its neighbour's type; unlike one, it must be computed, so its node has a default type.
    weak: bool,
}

impl<'b> Value<'b> {
    pub(crate) fn new(builder: &'b Builder, id: NodeId) -> Self {
        Self {
            builder,
            id,
            weak: false,
        }
    }

    pub(crate) fn is_weak(self) -> bool {
        self.weak
    }

    pub(crate) fn weak(self, weak: bool) -> Self {
        Self { weak, ..self }
    }

    /// Whether its type is its own, and no neighbour changes it.
    pub(crate) fn is_typed(self) -> bool {
        !self.weak && !matches!(self.dtype(), DType::F64 | DType::Bool)
    }

    /// The builder that holds it.
    pub fn builder(self) -> &'b Builder {
        self.builder
    }

    /// Its node in the finished graph.
    pub fn id(self) -> NodeId {
        self.id
    }

    /// Its type. After a mistake, this is a literal's.
    pub fn ty(self) -> Type {
        self.inspect(|node| node.ty.clone())
            .unwrap_or(Type::scalar(DType::F64))
    }

    /// The type of its elements.
    pub fn dtype(self) -> DType {
        self.inspect(|node| node.ty.dtype).unwrap_or(DType::F64)
    }

    /// Its number of axes.
    pub fn rank(self) -> usize {
        self.inspect(|node| node.ty.rank()).unwrap_or(0)
    }

    /// Its exact value, if it is a constant.
    #[doc(hidden)]
    pub fn as_number(self) -> Option<Number> {
        match self.definition()? {
            (Op::Const(number), _) => Some(number),
            _ => None,
        }
    }

    /// Its op and operands; `None` after a mistake.
    #[doc(hidden)]
    pub fn definition(self) -> Option<(Op, Vec<Self>)> {
        self.inspect(|node| {
            (
                node.op.clone(),
                node.args
                    .iter()
                    .map(|&arg| Self::new(self.builder, arg))
                    .collect(),
            )
        })
    }

    fn inspect<T>(self, look: impl FnOnce(&Node) -> T) -> Option<T> {
        self.builder
            .graph
            .borrow()
            .nodes
            .get(self.id.index())
            .map(look)
    }
}

impl PartialEq for Value<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.builder, other.builder) && self.id == other.id
    }
}

impl std::fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "%{}: {}", self.id.index(), self.ty())
    }
}

/// A [`Value`], or an `f64` that stands for the literal that it prints as.
pub trait Operand<'b>: Copy {
    /// The value in `builder`.
    fn into_value(self, builder: &'b Builder) -> Value<'b>;
}

impl<'b> Operand<'b> for Value<'b> {
    fn into_value(self, builder: &'b Builder) -> Self {
        if std::ptr::eq(self.builder, builder) {
            self
        } else {
            builder.fail(Error::new("the value belongs to another builder"))
        }
    }
}

impl<'b> Operand<'b> for f64 {
    fn into_value(self, builder: &'b Builder) -> Value<'b> {
        match Number::from_f64(self) {
            Some(number) => builder.literal(number),
            None => builder.fail(Error::new("NaN is not a constant that a graph can hold")),
        }
    }
}

macro_rules! operators {
    ($($name:ident $method:ident $func:ident),*) => {$(
        impl<'b, R: Operand<'b>> std::ops::$name<R> for Value<'b> {
            type Output = Self;

            fn $method(self, right: R) -> Self {
                self.with(Func::$func, right)
            }
        }

        impl<'b> std::ops::$name<Value<'b>> for f64 {
            type Output = Value<'b>;

            fn $method(self, right: Value<'b>) -> Value<'b> {
                self.into_value(right.builder).with(Func::$func, right)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or);

impl std::ops::Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Func::Neg)
    }
}

impl std::ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.map(Func::Not)
    }
}

macro_rules! methods {
    (unary: $($unary:ident $u:ident),*; binary: $($binary:ident $b:ident),*) => {
        impl<'b> Value<'b> {
            $(
                #[doc = concat!("Applies [`Func::", stringify!($u), "`] to each element.")]
                pub fn $unary(self) -> Self {
                    self.map(Func::$u)
                }
            )*
            $(
                #[doc = concat!("Applies [`Func::", stringify!($b), "`] to each pair of elements.")]
                pub fn $binary(self, other: impl Operand<'b>) -> Self {
                    self.with(Func::$b, other)
                }
            )*
        }
    };
}

methods! {
    unary: abs Abs, floor Floor, exp Exp, exp2 Exp2, expm1 Expm1, log Log, log2 Log2, log1p Log1p,
        sqrt Sqrt, rsqrt Rsqrt, recip Recip, tanh Tanh, erf Erf, erfc Erfc, fence Fence;
    binary: maximum Max, minimum Min, pow Pow, lt Lt, le Le, equals Eq
}

impl<'b> Value<'b> {
    /// Applies a function of one operand.
    pub fn map(self, func: Func) -> Self {
        self.builder.map(func, &[self])
    }

    /// Applies a function of two operands.
    pub fn with(self, func: Func, other: impl Operand<'b>) -> Self {
        self.builder
            .map(func, &[self, other.into_value(self.builder)])
    }

    /// `self > other`
    pub fn gt(self, other: impl Operand<'b>) -> Self {
        other.into_value(self.builder).lt(self)
    }

    /// `self >= other`
    pub fn ge(self, other: impl Operand<'b>) -> Self {
        other.into_value(self.builder).le(self)
    }

    /// `self * factor + addend`, as one op.
    pub fn fma(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self {
        self.builder.map(
            Func::Fma,
            &[
                self,
                factor.into_value(self.builder),
                addend.into_value(self.builder),
            ],
        )
    }

    /// `yes` where `self` holds, and `no` elsewhere.
    pub fn select(self, yes: impl Operand<'b>, no: impl Operand<'b>) -> Self {
        self.builder.map(
            Func::Select,
            &[
                self,
                yes.into_value(self.builder),
                no.into_value(self.builder),
            ],
        )
    }

    /// Limits each element to `lo..=hi`.
    pub fn clamp(self, lo: impl Operand<'b>, hi: impl Operand<'b>) -> Self {
        self.maximum(lo).minimum(hi)
    }
}
