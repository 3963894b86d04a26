//! Formulas pasted from Python: `torch.tanh(x)`, `np.pi`, `x.pow(2).mean(-1)`.
//!
//! Each means what it does in its own library. Where that is in doubt, it is refused.

mod call;
mod reorder;

use super::evaluate::Scope;
use super::habits;
use super::syntax::{CallArgument, Expr, Suffix, SuffixKind};
use crate::{Argument, Builder, DType, Error, Number, Span};
use call::Call;

/// Whose conventions a call follows.
#[derive(Clone, Copy, PartialEq)]
enum Library {
    Torch,
    NumPy,
    /// That of a method, which a tensor and an array may both have.
    Unknown,
}

/// Each module comes before those that hold it.
const MODULES: &[(&[&str], Library)] = &[
    (&["torch", "nn", "functional"], Library::Torch),
    (&["torch", "linalg"], Library::Torch),
    (&["torch", "special"], Library::Torch),
    (&["torch"], Library::Torch),
    (&["nn", "functional"], Library::Torch),
    (&["F"], Library::Torch),
    (&["np", "linalg"], Library::NumPy),
    (&["np"], Library::NumPy),
    (&["numpy", "linalg"], Library::NumPy),
    (&["numpy"], Library::NumPy),
    (&["jnp", "linalg"], Library::NumPy),
    (&["jnp"], Library::NumPy),
    (&["scipy", "special"], Library::NumPy),
    (&["math"], Library::Unknown),
];

/// What stands before a suffix.
enum Subject<'b> {
    Module(&'static [&'static str], Library),
    Value(Argument<'b>),
}

impl<'b> Scope<'b, '_> {
    /// `first` with its suffixes applied. A statement that binds two names `wants_pair`.
    pub(super) fn suffixed(
        &self,
        first: &Expr,
        suffixes: &[Suffix],
        span: Span,
        wants_pair: bool,
    ) -> Result<Argument<'b>, Error> {
        let (mut subject, mut suffixes) = self.subject(first, suffixes)?;
        while let [Suffix { kind, end }, rest @ ..] = suffixes {
            let (span, next) = (Span { end: *end, ..span }, rest.first());
            let pair = next.map_or(wants_pair.then_some(Pair::Certain), Pair::taken_by);
            let result = self.suffix(subject, kind, span, pair);
            self.builder.status()?;
            let placed = |error: Error| match error.origin.span {
                Some(_) => error,
                None => error.at(span),
            };
            (subject, suffixes) = (Subject::Value(result.map_err(placed)?), rest);
        }
        match subject {
            Subject::Value(value) => Ok(value),
            Subject::Module(path, _) => {
                Err(Error::new(format!("`{}` is a module", path.join("."))).at(span))
            }
        }
    }

    /// The module or the value that an expression begins with, and the suffixes after it.
    fn subject<'x>(
        &self,
        first: &Expr,
        suffixes: &'x [Suffix],
    ) -> Result<(Subject<'b>, &'x [Suffix]), Error> {
        let root = first.as_name().filter(|root| !self.is_bound(root));
        let names = root
            .into_iter()
            .chain(suffixes.iter().map_while(Suffix::attribute));
        let begins = |path: &[&str]| names.clone().take(path.len()).eq(path.iter().copied());
        if let Some(&(path, library)) = root.and(MODULES.iter().find(|(path, _)| begins(path))) {
            return Ok((Subject::Module(path, library), &suffixes[path.len() - 1..]));
        }
        let value = self.value(first).map_err(|error| match root {
            Some("self") => error.with_help("leave out `self.`, and bind the name or declare it as an input"),
            Some(_) if error.help.is_none() => error.with_help(
                "an op may follow `torch.`, `F.`, `np.` or `math.`; other libraries have other defaults",
            ),
            _ => error,
        })?;
        Ok((Subject::Value(value), suffixes))
    }

    fn suffix(
        &self,
        subject: Subject<'b>,
        suffix: &SuffixKind,
        span: Span,
        pair: Option<Pair>,
    ) -> Result<Argument<'b>, Error> {
        self.builder.at(span);
        let (name, arguments) = match (&subject, suffix) {
            (_, SuffixKind::Call(name, arguments)) => (name, arguments),
            (Subject::Module(path, library), SuffixKind::Attribute(name)) => {
                return constant(self.builder, path, *library, name);
            }
            (Subject::Value(value), SuffixKind::Attribute(name)) => return attribute(value, name),
            (Subject::Value(Argument::List(items)), &SuffixKind::Item(index)) => {
                return item(items, index);
            }
            (_, SuffixKind::Item(_)) => return Err(habits::subscript()),
        };
        let mut call = match subject {
            Subject::Module(path, library) => Call::function(self.builder, path, library, name),
            Subject::Value(receiver) => Call::method(self.builder, receiver, name),
        };
        for CallArgument { keyword, value } in arguments {
            let keyword = keyword.as_ref().map(|keyword| keyword.text.as_str());
            call.push(keyword, self.value(value)?);
        }
        self.builder.at(span);
        call.apply(pair)
    }

    /// Python's `float("-inf")`, or `float` of a number.
    pub(super) fn float(
        &self,
        arguments: &[CallArgument],
        span: Span,
    ) -> Result<Argument<'b>, Error> {
        let values = arguments.iter().map(|argument| self.value(&argument.value));
        let number = match &values.collect::<Result<Vec<_>, _>>()?[..] {
            [Argument::Text(text)] => text.parse().ok().and_then(Number::from_f64),
            [size @ Argument::Dim(_)] => return Ok(size.clone()),
            [Argument::Value(x)] if x.rank() == 0 && x.dtype().is_float() => return Ok((*x).into()),
            _ => None,
        };
        let number = number.ok_or_else(|| {
            Error::new("`float` needs a number, or a string such as \"-inf\"")
                .with_help("convert a tensor with `cast(x, f32)`")
                .at(span)
        })?;
        self.builder.at(span);
        Ok(self.builder.literal(number).into())
    }
}

/// Why a call is taken for its values and their positions, where PyTorch gives both.
#[derive(Clone, Copy, PartialEq)]
enum Pair {
    Certain,
    /// A subscript follows, which in NumPy would pick a row of the values.
    Subscripted,
}

impl Pair {
    fn taken_by(next: &Suffix) -> Option<Self> {
        match next.kind {
            SuffixKind::Item(_) => Some(Self::Subscripted),
            _ => (next.attribute() == Some("indices")).then_some(Self::Certain),
        }
    }
}

fn constant<'b>(
    builder: &'b Builder,
    module: &[&str],
    library: Library,
    name: &str,
) -> Result<Argument<'b>, Error> {
    Ok(match name {
        "pi" => builder.literal(Number::Pi).into(),
        "inf" => builder.literal(Number::Infinity).into(),
        "e" => builder.literal(1.into()).exp().into(),
        _ => {
            let unknown = || Error::new(format!("unknown name `{}.{name}`", module.join(".")));
            dtype(library, name)?.ok_or_else(unknown)?.into()
        }
    })
}

/// The type that a library calls `name`, if it is one.
fn dtype(library: Library, name: &str) -> Result<Option<DType>, Error> {
    Ok(Some(match (name, library) {
        ("float64" | "double", _) | ("float", Library::NumPy) => {
            return Err(Error::new("no target has f64").with_help("use `f32`"));
        }
        ("float32" | "float", _) => DType::F32,
        ("float16" | "half", _) => DType::F16,
        ("bfloat16", _) => DType::Bf16,
        ("int64" | "long", _) | ("int", Library::NumPy) => DType::I64,
        ("int32" | "int", _) => DType::I32,
        ("bool" | "bool_", _) => DType::Bool,
        _ => return Ok(None),
    }))
}

fn attribute<'b>(subject: &Argument<'b>, name: &str) -> Result<Argument<'b>, Error> {
    Ok(match (subject, name) {
        (Argument::Value(x), "T") => x.call("transpose", []).into(),
        (Argument::Value(x), "shape") => x.ty().shape.into_iter().collect(),
        (Argument::Value(x), "dtype") => x.concrete().dtype().into(),
        // Where nothing asks for its positions, `max` has given its values alone.
        (Argument::Value(_), "values") => subject.clone(),
        (Argument::List(pair), "values") if pair.len() == 2 => pair[0].clone(),
        (Argument::List(pair), "indices") if pair.len() == 2 => pair[1].clone(),
        _ => {
            return Err(Error::new(format!("unknown attribute `{name}`")).with_help(
                "a tensor has `T`, `shape` and `dtype`, and a call of `max`, `sort` or `topk` has `values` and `indices`",
            ));
        }
    })
}

/// An item of a shape or of a pair. A negative index counts from the end.
fn item<'b>(items: &[Argument<'b>], index: i64) -> Result<Argument<'b>, Error> {
    let count = items.len();
    let position = if index < 0 {
        index + count as i64
    } else {
        index
    };
    let item = usize::try_from(position).ok().and_then(|at| items.get(at));
    item.cloned()
        .ok_or_else(|| Error::new(format!("there is no item {index} among {count}")))
}
