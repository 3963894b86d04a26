//! Builds a net, and works out as it goes what is known before any run.

use super::allowance::Allowance;
use super::symbolic::{self, Wholes};
use super::{
    Array, Id, Library, Net, Node, Op, Symbols, count, evaluate, finite, fixed, on_target,
};
use actlow_ir::{Builder, DType, Dim, Error, Func, Interval, Number, Type, Value};
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell, RefMut};

/// The most primitives in a net.
const MAX_NODES: usize = 1 << 23;

/// The most elements in an operand that is read as a list of sizes, axes or positions.
const MAX_LIST: usize = 1 << 12;

/// The longest axis whose elements an operator may rearrange.
pub(super) const MAX_TABLE: usize = 1 << 24;

/// A net under construction.
#[derive(Default)]
pub(crate) struct Draft {
    pub net: RefCell<Net>,
    /// The site that new nodes belong to.
    pub site: Cell<Option<usize>>,
    pub allowance: Allowance,
    /// The values that building has needed so far.
    values: RefCell<FxHashMap<Id, Array>>,
    /// The small integer tensors of which only some elements depend on the data.
    partial: RefCell<FxHashMap<Id, Vec<Option<Dim>>>>,
}

/// A tensor in a [`Draft`].
#[derive(Clone, Copy)]
pub(crate) struct Term<'d> {
    pub draft: &'d Draft,
    pub id: Id,
}

impl Draft {
    pub fn symbols(&self) -> RefMut<'_, Symbols> {
        RefMut::map(self.net.borrow_mut(), |net| &mut net.symbols)
    }

    pub fn constant(&self, array: Array, dtype: DType) -> Term<'_> {
        if array.is_stored() {
            self.allowance.grant(array.len());
        }
        let ty = Type::new(dtype, array.shape().iter().map(|&size| size as i64));
        self.append(Op::Const(array), &[], ty)
    }

    pub fn scalar(&self, value: f64, dtype: DType) -> Term<'_> {
        self.constant(Array::scalar(value), dtype)
    }

    /// A tensor whose elements are sizes, of which `ty` holds as many.
    pub fn sizes(&self, elements: Vec<Dim>, ty: Type) -> Term<'_> {
        let numbers = elements.iter().map(|dim| Some(dim.as_whole()? as f64));
        match numbers.collect::<Option<_>>().zip(fixed(&ty.shape)) {
            Some((numbers, shape)) => self.constant(Array::new(shape, numbers), ty.dtype),
            None => self.append(Op::Sizes(elements), &[], ty),
        }
    }

    /// A vector of elements in `range`. At symbolic sizes there is no `element`, and none is needed.
    pub fn table(
        &self,
        length: &Dim,
        dtype: DType,
        range: Interval,
        element: Option<impl Fn(usize) -> f64>,
    ) -> Term<'_> {
        let table = super::size(length).zip(element);
        match table.filter(|&(length, _)| length <= MAX_TABLE && self.allowance.spend(length)) {
            Some((length, element)) => self.constant(
                Array::new(vec![length], (0..length).map(element).collect()),
                dtype,
            ),
            None => self.append(Op::Within(range), &[], Type::new(dtype, [length.clone()])),
        }
    }

    /// Adds a node, or what it comes to if its operands are numbers or sizes.
    pub fn push<'d>(&'d self, op: Op, args: &[Term<'d>], ty: Type) -> Result<Term<'d>, Error> {
        super::check_shape(&ty.shape)?;
        if self.net.borrow().nodes.len() >= MAX_NODES {
            return Err(Error::new(
                "the model comes to more than the limit of 2^23 primitive ops",
            ));
        }
        if let Some(array) = self.folded(&op, args, &ty) {
            let folded = self.constant(array, ty.dtype);
            if let (Op::Reshape, Some(name)) = (op, args[0].name()) {
                folded.call(&name);
            }
            return Ok(folded);
        }
        let elements = self.followed(&op, args, &ty);
        if let Some(all) = elements
            .as_ref()
            .and_then(|all| all.iter().cloned().collect())
        {
            return Ok(self.sizes(all, ty));
        }
        let term = self.append(op, args, ty);
        self.partial
            .borrow_mut()
            .extend(elements.map(|elements| (term.id, elements)));
        Ok(term)
    }

    /// A reshaped constant, or the finite result of arithmetic on constant numbers. A constant
    /// keeps its real value, so arithmetic that its rounding would change is left to be judged.
    fn folded(&self, op: &Op, args: &[Term<'_>], ty: &Type) -> Option<Array> {
        let net = self.net.borrow();
        let constant = |arg: &Term<'_>| match &net[arg.id].op {
            Op::Const(array) => Some(array),
            _ => None,
        };
        let (arrays, shape): (Vec<_>, _) = (
            args.iter().map(constant).collect::<Option<_>>()?,
            fixed(&ty.shape)?,
        );
        let number = |arg: usize| arrays.get(arg).map_or(0.0, |array| array.values()[0]);
        let held = |arg: usize| {
            let dtype = args.get(arg).map(|arg| on_target(net.dtype(arg.id)));
            dtype.map_or(0.0, |dtype| dtype.round(number(arg)))
        };
        let (value, as_written) = match op {
            Op::Reshape => return Some(arrays[0].reshaped(shape)),
            _ if count(&shape) != 1 => return None,
            Op::Cast if ty.dtype.is_float() => {
                return rounds_alike(number(0), held(0), ty.dtype).then(|| arrays[0].clone());
            }
            Op::Cast if held(0).is_finite() => [number(0), held(0)]
                .map(|x| evaluate::cast(x, net.dtype(args[0].id), ty.dtype))
                .into(),
            Op::Map(func) => (
                func.eval([0, 1, 2].map(number)),
                func.eval([0, 1, 2].map(held)),
            ),
            _ => return None,
        };
        (finite(ty.dtype).contains(value) && rounds_alike(value, as_written, ty.dtype))
            .then(|| Array::new(shape, vec![value]))
    }

    /// The elements of a small integer result that depends on named sizes.
    fn followed(&self, op: &Op, args: &[Term<'_>], ty: &Type) -> Option<Vec<Option<Dim>>> {
        let small = |ty: &Type| {
            fixed(&ty.shape).filter(|shape| !ty.dtype.is_float() && count(shape) <= symbolic::MOST)
        };
        let shape = small(ty).filter(|_| !args.iter().all(|arg| arg.is_known()))?;
        let wholes = |arg: &Term<'_>| {
            Some(Wholes {
                shape: small(&arg.ty())?,
                elements: arg.elements().ok()??,
            })
        };
        let mut args: Vec<_> = args.iter().map(wholes).collect::<Option<_>>()?;
        match op {
            Op::Cast if ty.dtype.is_int() => Some(args.remove(0).elements),
            _ => symbolic::apply(op, &args, &shape, &mut self.symbols()),
        }
    }

    /// Adds a node as it is.
    pub fn append<'d>(&'d self, op: Op, args: &[Term<'d>], ty: Type) -> Term<'d> {
        let mut net = self.net.borrow_mut();
        let args: Vec<_> = args.iter().map(|arg| arg.id).collect();
        let is_open = matches!(
            op,
            Op::Input(_, None) | Op::Sizes(_) | Op::Within(_) | Op::Unknown | Op::Either
        );
        let is_known =
            !is_open && fixed(&ty.shape).is_some() && args.iter().all(|&arg| net[arg].is_known);
        let is_weight = is_known
            && args.iter().all(|&arg| net[arg].is_weight)
            && net.keeps_weights(&op, &args, &ty)
            && (args.is_empty()
                || fixed(&ty.shape).is_some_and(|it| self.allowance.covers(count(&it))));
        net.nodes.push(Node {
            op,
            args,
            ty,
            site: self.site.get(),
            is_known,
            is_weight,
        });
        Term {
            draft: self,
            id: Id(net.nodes.len() - 1),
        }
    }
}

/// Whether two numbers are within a rounding or two of each other, once a target holds them.
fn rounds_alike(a: f64, b: f64, dtype: DType) -> bool {
    let dtype = on_target(dtype);
    let (a, b) = (dtype.round(a), dtype.round(b));
    a == b || dtype.is_float() && (b / a - 1.0).abs() <= 2.0 * dtype.epsilon()
}

impl Net {
    /// Whether an op on weights makes a weight: no larger, and within a few of its own roundings
    /// of its real value on any target.
    fn keeps_weights(&self, op: &Op, args: &[Id], ty: &Type) -> bool {
        let is_exact = |id: Id| match self[id].op {
            Op::Const(_) => self.splat(id).is_none_or(|x| self.dtype(id).round(x) == x),
            _ => !self.dtype(id).is_float(),
        };
        let is_no_larger = || self[args[0]].ty.shape == ty.shape;
        match op {
            Op::Const(_) | Op::Reshape | Op::Transpose(_) | Op::Concat(_) | Op::Gather(_) => true,
            Op::Cast => {
                is_exact(args[0])
                    || ty.dtype.is_float() && ty.dtype.bytes() < self.dtype(args[0]).bytes()
            }
            Op::Map(Func::Sub) => ty.dtype.is_int() && is_no_larger(),
            Op::Map(Func::Mul) => {
                let steps = &self[args[0]];
                matches!(steps.op, Op::Cast)
                    && self.dtype(steps.args[0]).is_int()
                    && is_no_larger()
                    && !matches!(self[args[1]].op, Op::Map(_))
            }
            _ => false,
        }
    }
}

impl<'d> Term<'d> {
    pub fn look<T>(self, at: impl FnOnce(&Node) -> T) -> T {
        at(&self.draft.net.borrow()[self.id])
    }

    pub fn ty(self) -> Type {
        self.look(|node| node.ty.clone())
    }

    pub fn dtype(self) -> DType {
        self.look(|node| node.ty.dtype)
    }

    pub fn shape(self) -> Vec<Dim> {
        self.ty().shape
    }

    pub fn rank(self) -> usize {
        self.look(|node| node.ty.rank())
    }

    pub fn is_known(self) -> bool {
        self.look(|node| node.is_known)
    }

    fn name(self) -> Option<String> {
        self.draft.net.borrow().name(self.id).map(Into::into)
    }

    /// Gives the tensor a name, unless it has one.
    pub fn call(self, name: &str) {
        self.draft
            .net
            .borrow_mut()
            .names
            .entry(self.id)
            .or_insert_with(|| name.into());
    }

    /// The one number that fills the tensor, if it is a constant.
    pub fn splat(self) -> Option<f64> {
        self.draft.net.borrow().splat(self.id)
    }

    /// The elements, if they are known and the allowance covers the work.
    pub fn value(self) -> Result<Option<Array>, Error> {
        if !self.is_known() {
            return Ok(None);
        }
        let mut values = self.draft.values.borrow_mut();
        let net = self.draft.net.borrow();
        if !self.draft.allowance.spend(net.work_for(self.id, &values)) {
            return Ok(None);
        }
        let value = net.value(self.id, &values)?;
        values.insert(self.id, value.clone());
        Ok(Some(value))
    }

    /// The elements as sizes, each where it is known, if the tensor is known or small.
    pub fn elements(self) -> Result<Option<Vec<Option<Dim>>>, Error> {
        if fixed(&self.shape()).is_some_and(|shape| count(&shape) > MAX_LIST) {
            return Err(Error::new(format!(
                "{} is longer than the limit of {MAX_LIST} for a list of sizes or axes",
                self.ty()
            )));
        }
        if let Some(array) = self.value()? {
            return Ok(Some(
                array
                    .values()
                    .iter()
                    .map(|&x| Some(Dim::fixed(x as i64)))
                    .collect(),
            ));
        }
        let partial = self.draft.partial.borrow().get(&self.id).cloned();
        Ok(partial.or_else(|| {
            self.look(|node| match &node.op {
                Op::Sizes(sizes) => Some(sizes.iter().cloned().map(Some).collect()),
                _ => fixed(&node.ty.shape)
                    .map(|shape| count(&shape))
                    .filter(|&count| count <= symbolic::MOST)
                    .map(|count| vec![None; count]),
            })
        }))
    }

    pub fn cast(self, dtype: DType) -> Result<Self, Error> {
        if self.dtype() == dtype {
            return Ok(self);
        }
        self.draft
            .push(Op::Cast, &[self], Type { dtype, ..self.ty() })
    }

    pub fn map(self, func: Func) -> Result<Self, Error> {
        formula([self], |[x]| x.map(func))
    }

    pub fn with(self, func: Func, other: Self) -> Result<Self, Error> {
        formula([self, other], |[a, b]| a.with(func, b))
    }

    /// Applies a function that the core lacks, to `self` and to `other` if it takes two operands.
    pub fn library(self, function: Library, other: Option<Self>) -> Result<Self, Error> {
        let (args, shape) = Self::aligned(&Vec::from_iter([self].into_iter().chain(other)))?;
        let args: Result<Vec<_>, _> = args.iter().map(|arg| arg.with_rank(shape.len())).collect();
        self.draft
            .push(Op::Library(function), &args?, Type { shape, ..self.ty() })
    }

    /// `self` to a constant power, which is a product where that is whole.
    pub fn power(self, exponent: Number) -> Result<Self, Error> {
        formula([self], |[x]| x.pow(x.builder().literal(exponent)))
    }
}

/// Adds what `build` makes of operands that broadcast together. It may use any named op whose
/// formula is elementwise functions, reductions and running sums.
pub(crate) fn formula<'d, const N: usize>(
    operands: [Term<'d>; N],
    build: impl for<'b> FnOnce([Value<'b>; N]) -> Value<'b>,
) -> Result<Term<'d>, Error> {
    use actlow_ir::Op as Core;
    let (draft, builder) = (operands[0].draft, Builder::new());
    let (operands, _) = Term::aligned(&operands)?;
    let declare = |number: usize| {
        let ty = operands[number].ty();
        builder.input(
            &number.to_string(),
            Type {
                dtype: on_target(ty.dtype),
                ..ty
            },
        )
    };
    builder.output("y", build(std::array::from_fn(declare)));
    let graph = builder.finish()?;
    // A graph has no f64 tensors, so f32 has stood in for them.
    let is_wide = operands.iter().any(|operand| operand.dtype() == DType::F64);
    let mut terms = FxHashMap::default();
    for (id, node) in graph.live() {
        let dtype = if is_wide && node.ty.dtype == DType::F32 {
            DType::F64
        } else {
            node.ty.dtype
        };
        let ty = Type {
            dtype,
            ..node.ty.clone()
        };
        let args: Vec<Term<'d>> = node.args.iter().map(|arg| terms[arg]).collect();
        let term = match &node.op {
            Core::Input(number) => operands[*number],
            Core::Const(number) => draft.scalar(number.to_f64(), dtype),
            Core::Size(dim) => draft.sizes(vec![dim.clone()], ty),
            Core::Cast => args[0].cast(dtype)?,
            Core::Map(func) => draft.push(Op::Map(*func), &args, ty)?,
            Core::Reduce(fold, axes) => draft.push(Op::Reduce(*fold, *axes), &args, ty)?,
            &Core::Scan {
                fold: actlow_ir::Fold::Sum,
                axis,
                exclusive,
            } => draft.push(Op::Scan { axis, exclusive }, &args, ty)?,
            Core::Reshape => args[0].reshape(ty.shape)?,
            Core::Broadcast => args[0].broadcast(ty.shape)?,
            op => return Err(Error::new(format!("a model cannot hold `{}`", op.name()))),
        };
        terms.insert(id, term);
    }
    Ok(terms[&graph.outputs()[0].node])
}
