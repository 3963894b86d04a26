//! The syntax tree, which the parser and the printer both make.

use crate::{DType, Func, Span};

/// One statement of a file.
#[derive(Clone, Debug)]
pub(super) struct Statement {
    pub kind: StatementKind,
    /// From its first token to its last.
    pub span: Span,
}

impl Statement {
    /// The names that later expressions know its results by.
    pub fn bound_names(&self) -> impl Iterator<Item = &str> {
        let names = match &self.kind {
            StatementKind::Input { name, .. } => std::slice::from_ref(name),
            StatementKind::Dim { .. } => &[],
            StatementKind::Bind { names, .. } => names,
        };
        names.iter().map(|name| &*name.text)
    }

    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let (main, range) = match &self.kind {
            StatementKind::Input { shape, range, .. } => (&shape[..], range.as_deref()),
            StatementKind::Dim { range, .. } => (&[][..], Some(&**range)),
            StatementKind::Bind { value, .. } => (std::slice::from_ref(value), None),
        };
        main.iter().chain(range.into_iter().flatten())
    }
}

#[derive(Clone, Debug)]
pub(super) enum StatementKind {
    /// `input x: f32[n] in [0, 1]`
    Input {
        name: Name,
        dtype: DType,
        shape: Vec<Expr>,
        range: Option<Box<[Expr; 2]>>,
    },
    /// `dim n in [1, 4096]`
    Dim { name: Name, range: Box<[Expr; 2]> },
    /// `a = x + 1` or `output a = x + 1`
    Bind {
        output: bool,
        names: Vec<Name>,
        value: Expr,
    },
}

#[derive(Clone, Debug)]
pub(super) struct Name {
    pub text: String,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(super) struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(super) enum ExprKind {
    /// Digits, as spelled.
    Number(String),
    Name(String),
    Text(String),
    List(Vec<Expr>),
    Call(Name, Vec<CallArgument>),
    /// `-x` or `~x`
    Unary(Func, Box<Expr>),
    /// Operators of one precedence, applied from the left. A long sum is wide and not deep, so
    /// every walk of the tree can recurse.
    Chain(Box<Expr>, Vec<Link>),
    /// `torch.exp(x)` or `x.shape[0]`, which is wide in the same way.
    Suffixed(Box<Expr>, Vec<Suffix>),
}

#[derive(Clone, Debug)]
pub(super) struct Suffix {
    pub kind: SuffixKind,
    /// The byte after it.
    pub end: usize,
}

#[derive(Clone, Debug)]
pub(super) enum SuffixKind {
    /// `.shape`
    Attribute(String),
    /// `.sum(0)`
    Call(String, Vec<CallArgument>),
    /// `[-1]`
    Item(i64),
}

impl Suffix {
    pub fn attribute(&self) -> Option<&str> {
        match &self.kind {
            SuffixKind::Attribute(name) => Some(name),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct CallArgument {
    pub keyword: Option<Name>,
    pub value: Expr,
}

/// An operator and its right operand.
#[derive(Clone, Debug)]
pub(super) struct Link {
    pub operator: Operator,
    pub operand: Expr,
    /// The byte after the operand and its closing parentheses.
    pub end: usize,
}

/// How tightly an expression holds together, as in Python.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Precedence {
    Comparison,
    Or,
    And,
    Sum,
    Product,
    Unary,
    Power,
}

/// An infix operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Operator {
    pub symbol: &'static str,
    pub func: Func,
    pub precedence: Precedence,
}

impl Operator {
    /// The one operator that is a named op, and not its `func` alone.
    pub const MATMUL: Self = Self::new("@", Func::Mul, Precedence::Product);

    pub const ALL: [Self; 14] = [
        Self::new("<", Func::Lt, Precedence::Comparison),
        Self::new("<=", Func::Le, Precedence::Comparison),
        Self::new(">", Func::Lt, Precedence::Comparison),
        Self::new(">=", Func::Le, Precedence::Comparison),
        Self::new("==", Func::Eq, Precedence::Comparison),
        Self::new("!=", Func::Ne, Precedence::Comparison),
        Self::new("|", Func::Or, Precedence::Or),
        Self::new("&", Func::And, Precedence::And),
        Self::new("+", Func::Add, Precedence::Sum),
        Self::new("-", Func::Sub, Precedence::Sum),
        Self::new("*", Func::Mul, Precedence::Product),
        Self::new("/", Func::Div, Precedence::Product),
        Self::MATMUL,
        Self::new("**", Func::Pow, Precedence::Power),
    ];

    const fn new(symbol: &'static str, func: Func, precedence: Precedence) -> Self {
        Self {
            symbol,
            func,
            precedence,
        }
    }

    /// Whether `func` takes the right operand first: `a > b` is `b < a`.
    pub fn is_reversed(self) -> bool {
        self.symbol.starts_with('>')
    }
}

impl Precedence {
    /// Whether `a ∘ b ∘ c` is `(a ∘ b) ∘ c`.
    pub fn groups_from_the_left(self) -> bool {
        !matches!(self, Self::Comparison | Self::Power)
    }

    /// The loosest expression that can follow such an operator without parentheses.
    pub fn of_right_operand(self) -> Self {
        match self {
            Self::Comparison => Self::Or,
            Self::Or => Self::And,
            Self::And => Self::Sum,
            Self::Sum => Self::Product,
            Self::Product | Self::Unary | Self::Power => Self::Unary,
        }
    }
}

/// The names that mean something in every file, other than the types.
pub(super) const CONSTANTS: [&str; 7] = ["pi", "inf", "true", "false", "True", "False", "None"];

/// Whether a file may not bind `name`.
pub(super) fn is_reserved(name: &str) -> bool {
    name == "not"
        || CONSTANTS.contains(&name)
        || DType::DECLARABLE.iter().any(|dtype| dtype.name() == name)
}

/// The place of what the printer makes.
const NOWHERE: Span = Span { start: 0, end: 0 };

impl From<&str> for Name {
    fn from(text: &str) -> Self {
        Self {
            text: text.into(),
            span: NOWHERE,
        }
    }
}

impl From<ExprKind> for Expr {
    fn from(kind: ExprKind) -> Self {
        Self {
            kind,
            span: NOWHERE,
        }
    }
}

impl Expr {
    pub fn name(name: &str) -> Self {
        ExprKind::Name(name.into()).into()
    }

    pub fn number(digits: String) -> Self {
        ExprKind::Number(digits).into()
    }

    pub fn whole(whole: i64) -> Self {
        let magnitude = Self::number(whole.unsigned_abs().to_string());
        if whole < 0 {
            magnitude.unary(Func::Neg)
        } else {
            magnitude
        }
    }

    pub fn call<'k>(
        name: &str,
        positional: impl IntoIterator<Item = Self>,
        keywords: impl IntoIterator<Item = (&'k str, Self)>,
    ) -> Self {
        let positional = positional.into_iter().map(|value| CallArgument {
            keyword: None,
            value,
        });
        let keywords = keywords.into_iter().map(|(keyword, value)| CallArgument {
            keyword: Some(keyword.into()),
            value,
        });
        ExprKind::Call(name.into(), positional.chain(keywords).collect()).into()
    }

    pub fn unary(self, func: Func) -> Self {
        ExprKind::Unary(func, Box::new(self)).into()
    }

    /// `func` of two operands: with its operator if it has one, and else as a call.
    pub fn infix(self, func: Func, right: Self) -> Self {
        match Operator::ALL
            .into_iter()
            .find(|operator| operator.func == func)
        {
            Some(operator) => self.linked(operator, right),
            None => Self::call(func.name(), [self, right], []),
        }
    }

    pub fn linked(mut self, operator: Operator, operand: Self) -> Self {
        let link = Link {
            operator,
            operand,
            end: NOWHERE.end,
        };
        let extends = operator.precedence.groups_from_the_left()
            && self.precedence() == Some(operator.precedence);
        match &mut self.kind {
            ExprKind::Chain(_, links) if extends => links.push(link),
            _ => self = ExprKind::Chain(Box::new(self), vec![link]).into(),
        }
        self
    }

    pub fn as_name(&self) -> Option<&str> {
        match &self.kind {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }

    /// Shows `see` this expression and every one inside it.
    pub fn visit<'a>(&'a self, see: &mut impl FnMut(&'a Self)) {
        see(self);
        match &self.kind {
            ExprKind::Number(_) | ExprKind::Text(_) | ExprKind::Name(_) => {}
            ExprKind::List(items) => items.iter().for_each(|item| item.visit(see)),
            ExprKind::Call(_, arguments) => arguments.iter().for_each(|it| it.value.visit(see)),
            ExprKind::Unary(_, operand) => operand.visit(see),
            ExprKind::Chain(first, links) => {
                first.visit(see);
                links.iter().for_each(|link| link.operand.visit(see));
            }
            ExprKind::Suffixed(first, suffixes) => {
                first.visit(see);
                for suffix in suffixes {
                    if let SuffixKind::Call(_, arguments) = &suffix.kind {
                        arguments.iter().for_each(|it| it.value.visit(see));
                    }
                }
            }
        }
    }

    /// `None` for what never needs parentheses.
    pub fn precedence(&self) -> Option<Precedence> {
        match &self.kind {
            ExprKind::Unary(..) => Some(Precedence::Unary),
            ExprKind::Chain(_, links) => Some(links[0].operator.precedence),
            _ => None,
        }
    }
}

impl FromIterator<Self> for Expr {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        ExprKind::List(items.into_iter().collect()).into()
    }
}
