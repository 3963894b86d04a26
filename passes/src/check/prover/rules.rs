//! What one op may give on a target, and whether it may fault.

use super::effect::{Effect, compound};
use super::non_finite::{Piece, on_infinities};
use super::round::round;
use super::sets::{Floats, Reals, SIGNS};
use crate::check::Kind;
use actlow_ir::target::{Accuracy, Builtin, Formula, Rounding};
use actlow_ir::{DType, Func, Interval, Target};
use smallvec::SmallVec;

/// One use of a function.
#[derive(Clone, Copy)]
pub struct Call {
    pub func: Func,
    /// The type of its numeric operands.
    pub dtype: DType,
    /// Whether the first two operands are one value.
    pub twins: bool,
    /// What is otherwise known of its real result on finite operands.
    pub limit: Reals,
}

impl Call {
    pub fn new(func: Func, dtype: DType) -> Self {
        Self {
            func,
            dtype,
            twins: false,
            limit: Reals::ALL,
        }
    }
}

/// A target's float model, applied to sets of values.
#[derive(Clone, Copy)]
pub struct Rules<'t> {
    pub target: &'t Target,
}

impl Rules<'_> {
    /// Applies any function but `Select` and `Fence`, which only move bits.
    pub fn apply(self, call: Call, args: &[Floats]) -> Effect {
        let flushes = self.flushes(call.func);
        let mut effect = Effect::default();
        let mut operands = [Floats::from(Reals::ZERO); 3];
        for (operand, arg) in operands.iter_mut().zip(args) {
            effect.add(self.read(*arg, call.func));
            *operand = *arg;
            if flushes {
                operand.finite = arg.finite.flushed(call.dtype);
            }
            if !self.target.defines_non_finite && call.func != Func::IsInf {
                operand.infinite = [false; 2];
            }
        }
        let [first, second, third] = operands.map(Piece::all);
        for (index, &a) in first.iter().enumerate() {
            let second = if call.twins {
                &second[index..=index]
            } else {
                &second
            };
            for &b in second {
                for &c in &third {
                    effect.add(self.on_pieces(call, [a, b, c]));
                }
            }
        }
        if call.dtype.is_float() && call.dtype != DType::F32 && !call.func.is_predicate() {
            effect = self.narrow(call.dtype, effect);
        }
        if flushes && !call.func.is_predicate() {
            effect.floats.finite = effect.floats.finite.flushed(call.dtype);
        }
        effect
    }

    /// What comes of merely reading `arg`.
    pub fn read(self, arg: Floats, func: Func) -> Effect {
        let undefined = !self.target.defines_non_finite && func != Func::IsInf;
        if undefined && arg.infinite != [false; 2] {
            Effect::wrong(Some(Kind::NonFinite))
        } else if arg.wrong {
            Effect::wrong(None)
        } else {
            Effect::default()
        }
    }

    pub fn cast(self, from: DType, to: DType, mut arg: Floats) -> Effect {
        arg.finite = self.flushed(from, arg.finite);
        if to.is_float() {
            let mut effect = self.narrow(to, arg.into());
            effect.floats.finite = self.flushed(to, effect.floats.finite);
            return effect;
        }
        if to == DType::Bool {
            return self.apply(Call::new(Func::Ne, from), &[arg, Reals::ZERO.into()]);
        }
        let whole = |range: Interval| Interval::new(range.lo.trunc(), range.hi.trunc());
        let mut effect = self.round(to, arg.finite.map(whole));
        if from.is_float() && effect.fault.is_some() || arg.infinite != [false; 2] {
            effect.fault = Some(Kind::Invalid);
        }
        effect.floats.wrong |= !arg.is_plain();
        effect
    }

    /// Rounds real results to `dtype`, in any way that the target may.
    pub fn round(self, dtype: DType, real: Reals) -> Effect {
        round(dtype, self.target.rounding, real)
    }

    /// Adds the zeros that subnormals may become.
    pub fn flushed(self, dtype: DType, values: Reals) -> Reals {
        if self.target.flushes {
            values.flushed(dtype)
        } else {
            values
        }
    }

    pub fn flushes(self, func: Func) -> bool {
        self.target.flushes || self.target.builtin(func).is_some_and(|it| it.flushes)
    }

    /// The relative error of one rounding.
    pub fn unit(self, dtype: DType) -> f64 {
        match self.target.rounding {
            _ if !dtype.is_float() => 0.0,
            Rounding::Nearest => 0.5 * dtype.epsilon(),
            _ => dtype.epsilon(),
        }
    }

    /// The relative error of `func` on normal results; infinite where there is no such bound.
    pub fn relative_error(self, func: Func, dtype: DType) -> f64 {
        let Some(builtin) = self.target.builtin(func) else {
            return f64::INFINITY;
        };
        let direct = match builtin.accuracy {
            Accuracy::Exact => return 0.0,
            Accuracy::Rounded => self.unit(DType::F32),
            Accuracy::Ulp {
                base,
                per_unit: 0.0,
            } => base * DType::F32.epsilon(),
            _ => f64::INFINITY,
        };
        let of = |func| self.relative_error(func, DType::F32);
        let by_formula = builtin.formulas.iter().map(|formula| match formula {
            Formula::SqrtFromRsqrt => compound(2.0 * of(Func::Rsqrt), of(Func::Div)),
            _ => f64::INFINITY,
        });
        let narrowing = if dtype == DType::F32 {
            0.0
        } else {
            self.unit(dtype)
        };
        compound(by_formula.fold(direct, f64::max), narrowing)
    }

    /// Whether an overflow of at least this magnitude may have been rounded toward zero, to the
    /// largest finite value. Later roundings may then do the same.
    pub fn may_saturate(self, least: f64) -> bool {
        self.target.rounding != Rounding::Nearest && least <= DType::F32.largest()
    }

    fn narrow(self, dtype: DType, wide: Effect) -> Effect {
        let mut effect = wide;
        effect.floats.finite = Reals::NONE;
        for least in effect.floats.spilled.iter_mut().flatten() {
            if self.may_saturate(*least) {
                *least = least.min(dtype.largest());
            }
        }
        effect.add(self.round(dtype, wide.floats.finite));
        effect
    }

    fn on_pieces(self, call: Call, pieces: [Piece; 3]) -> Effect {
        let reals = pieces.map(Piece::reals);
        let finite = pieces.iter().all(|it| matches!(it, Piece::Finite(_)));
        let spilled = pieces.iter().any(|it| matches!(it, Piece::Spilled(_)));
        let Some(builtin) = self.target.builtin(call.func) else {
            return Effect::wrong(Some(Kind::OutsideDomain));
        };
        match call.func {
            Func::IsInf if spilled => Effect::wrong(None),
            Func::IsInf => Interval::point(f64::from(!finite)).into(),
            func if !finite && !spilled && has_no_agreed_value(func, reals) => {
                let mut effect = Effect::wrong(Some(Kind::Invalid));
                effect.add(Floats {
                    infinite: [true; 2],
                    ..Interval::new(0.0, 1.0).into()
                });
                effect
            }
            func if call.dtype.is_float() && is_invalid(func, reals) => {
                let mut effect = Effect::wrong((!spilled).then_some(Kind::Invalid));
                // A negative base still has its whole powers.
                if func == Func::Pow && finite && reals[1].lo.ceil() <= reals[1].hi {
                    effect.add(self.on_finite(call, builtin, reals));
                }
                effect
            }
            _ if finite => self.on_finite(call, builtin, reals),
            func if spilled => self.absorb(func, builtin, pieces),
            func => on_infinities(func, pieces),
        }
    }

    fn on_finite(self, call: Call, builtin: &Builtin, mut args: [Interval; 3]) -> Effect {
        let Call { func, dtype, .. } = call;
        if func.is_predicate() {
            return self.round(DType::Bool, Interval::apply(func, args).into());
        }
        if !dtype.is_float() {
            let real = Interval::apply(func, args).into();
            let only_picks = matches!(func, Func::Max | Func::Min);
            return if only_picks {
                Reals::into(real)
            } else {
                self.round(dtype, real)
            };
        }
        if let Some(effect) = at_pole(func, args) {
            return effect;
        }
        let mut effect = Effect::default();
        let last = &mut args[func.arity() - 1];
        if let Some(defined) = builtin.magnitudes {
            let inside = Reals::from(*last).meet(Reals::with_magnitudes(defined));
            if inside != Reals::from(*last) {
                effect.add(Effect::wrong(Some(Kind::OutsideDomain)));
            }
            let Some(inside) = inside.hull() else {
                return effect;
            };
            *last = inside;
        }
        for &formula in builtin.formulas {
            effect.add(self.by_formula(formula, args));
        }
        for part in parts_by_accuracy(builtin.accuracy, args[0]) {
            let real = Reals::from(Interval::apply(func, [part, args[1], args[2]]));
            effect.add(self.stray(func, builtin.accuracy, part, real.meet(call.limit)));
        }
        effect
    }

    /// The f32 results within `accuracy` of `real`, where the first operand is in `x`.
    pub fn stray(self, func: Func, accuracy: Accuracy, x: Interval, real: Reals) -> Effect {
        let (units, absolute) = match accuracy {
            Accuracy::Exact => return round(DType::F32, Rounding::Nearest, real),
            Accuracy::Rounded => return self.round(DType::F32, real),
            Accuracy::Ulp { .. } if x.magnitude() == 0.0 && real == Reals::ZERO => {
                return real.into();
            }
            Accuracy::Ulp { base, per_unit } => (base + per_unit * x.magnitude(), 0.0),
            Accuracy::Absolute {
                bound,
                range,
                ulp_elsewhere,
            } => match ulp_elsewhere {
                Some(units) if !x.within(range) => (units, 0.0),
                // A wave that has lost its phase still has its height.
                None if !x.within(range) => {
                    let height = Interval::ALL.map(func) + Interval::symmetric(bound);
                    return round(DType::F32, Rounding::Nearest, height.into());
                }
                _ => (0.0, bound),
            },
        };
        let error = |y: f64| {
            let spacing = DType::F32.epsilon() * y.abs().max(DType::F32.min_normal());
            (units * spacing + absolute) * (1.0 + 1e-9)
        };
        let overflows = |y: f64| y.abs() > 2.0 * DType::F32.largest();
        let reach = |y: f64, sign: f64| if overflows(y) { y } else { y + sign * error(y) };
        let mut strayed = real.map(|y| Interval::new(reach(y.lo, -1.0), reach(y.hi, 1.0)));
        if matches!(func, Func::Div | Func::Recip) {
            // IEEE 754 fixes the sign of a quotient, whatever its accuracy.
            strayed.sides = [0, 1].map(|side| real.sides[side].and(strayed.sides[side]));
        }
        round(DType::F32, Rounding::Nearest, strayed)
    }
}

/// Whether `func` has no value on operands that each keep to one sign.
fn is_invalid(func: Func, [a, b, _]: [Interval; 3]) -> bool {
    match func {
        Func::Log | Func::Log2 | Func::Sqrt | Func::Rsqrt => a.lo < 0.0,
        Func::Pow => a.lo < 0.0 && (b.lo != b.hi || b.lo.fract() != 0.0),
        Func::Div => b.magnitude() == 0.0 && !a.magnitude().is_normal(),
        _ => false,
    }
}

/// Whether a proof should not rest on what `func` gives for an infinity: targets do not list their
/// special powers, and a quotient by zero takes the sign of that zero.
fn has_no_agreed_value(func: Func, [_, b, _]: [Interval; 3]) -> bool {
    func == Func::Pow || func == Func::Div && b.magnitude() == 0.0
}

/// The exact infinities that finite operands give, if they do. A zero may have either sign.
fn at_pole(func: Func, [a, b, _]: [Interval; 3]) -> Option<Effect> {
    let signs: &[f64] = match func {
        Func::Log | Func::Log2 if a.magnitude() == 0.0 => &[-1.0],
        Func::Recip | Func::Rsqrt if a.magnitude() == 0.0 => &SIGNS,
        Func::Pow if a.magnitude() == 0.0 && b.lo < 0.0 => &SIGNS,
        Func::Div if b.magnitude() == 0.0 => &SIGNS,
        _ => return None,
    };
    let mut effect = Effect::default();
    for &sign in signs {
        effect.add(Effect::spilled(sign, f64::MAX, Some(Kind::Invalid)));
    }
    Some(effect)
}

/// Cuts the first operand, which keeps to one sign, where the error bound changes its form.
fn parts_by_accuracy(accuracy: Accuracy, x: Interval) -> SmallVec<[Interval; 5]> {
    let cuts: &[f64] = match accuracy {
        Accuracy::Ulp { per_unit, .. } if per_unit > 0.0 => &[-256.0, -4.0, 4.0, 256.0],
        Accuracy::Absolute { range, .. } => &[range.lo, range.hi],
        _ => &[],
    };
    // The ends of an `Absolute` range belong to it, so an operand that only touches one is cut too.
    let touched = cuts.iter().copied().filter(|&cut| x.contains(cut));
    let points: SmallVec<[f64; 6]> = [x.lo].into_iter().chain(touched).chain([x.hi]).collect();
    let parts = points.windows(2);
    parts.map(|ends| Interval::new(ends[0], ends[1])).collect()
}
