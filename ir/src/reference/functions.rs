//! The functions of the core over [`Enclosure`]s. Each gives `None` where it cannot bound the result.
//!
//! A form that cancels here still encloses its value, and the next attempt narrows it.

use super::MAX_BITS;
use super::dyadic::Dyadic;
use super::enclosure::{Enclosure, Precision};
use crate::{Func, Interval};
use astro_float::{BigFloat, Consts, RoundingMode::ToEven};
use num_bigint::BigInt;
use num_traits::ToPrimitive;
use std::cell::RefCell;
use std::sync::LazyLock;

pub(super) static PI: LazyLock<Enclosure> =
    LazyLock::new(|| constant(|bits, cache| cache.pi(bits, ToEven)));
static LN_2: LazyLock<Enclosure> =
    LazyLock::new(|| constant(|bits, cache| cache.ln_2(bits, ToEven)));
static ROOT_PI: LazyLock<Enclosure> = LazyLock::new(|| FINEST.sqrt(&PI));
static ONE: LazyLock<Enclosure> = LazyLock::new(|| Enclosure::whole(1));

const FINEST: Precision = Precision::LADDER[Precision::LADDER.len() - 1];

fn constant(compute: fn(usize, &mut Consts) -> BigFloat) -> Enclosure {
    FINEST.library(compute).expect("the constant is finite")
}

impl Precision {
    pub(super) fn function(self, func: Func, x: &Enclosure, y: &Enclosure) -> Option<Enclosure> {
        let ln_2 = || self.trim(&LN_2);
        match func {
            Func::Add => Some(self.add(x, y)),
            Func::Sub => Some(self.sub(x, y)),
            Func::Mul => Some(self.mul(x, y)),
            Func::Div => self.div(x, y),
            Func::Neg => Some(x.neg()),
            Func::Recip => self.div(&ONE, x),
            Func::Abs => Some(x.abs()),
            Func::Floor => Some(Enclosure {
                lo: x.lo.floor(),
                hi: x.hi.floor(),
            }),
            Func::Sqrt => Some(self.sqrt(x)),
            Func::Rsqrt => self.div(&ONE, &self.sqrt(x)),
            Func::Exp => self.exp(x),
            Func::Exp2 => self.exp2(x),
            Func::Log => Some(self.mul(&self.log2(x)?, &ln_2())),
            Func::Log2 => self.log2(x),
            Func::Pow => self.pow(x, y),
            Func::Expm1
            | Func::Log1p
            | Func::Sin
            | Func::Tanh
            | Func::Sinh
            | Func::Asinh
            | Func::Atanh
                if self.is_negligible(x) =>
            {
                Some(self.widen(x))
            }
            Func::Expm1 => Some(self.sub(&self.exp(x)?, &ONE)),
            Func::Log1p => self.unary(Func::Log, &self.add(&ONE, x)),
            Func::Sin | Func::Cos => self.wave(func, x),
            Func::Sinh | Func::Cosh => {
                let (rising, falling) = (self.exp(x)?, self.exp(&x.neg())?);
                let falling = if func == Func::Sinh {
                    falling.neg()
                } else {
                    falling
                };
                Some(self.add(&rising, &falling).scaled(-1))
            }
            Func::Atanh => {
                let [up, down] = [x, &x.neg()].map(|x| self.unary(Func::Log1p, x));
                Some(self.sub(&up?, &down?).scaled(-1))
            }
            Func::Tanh => odd(x, |x| self.tanh(x)),
            Func::Asinh => odd(x, |x| {
                self.unary(
                    Func::Log,
                    &self.add(x, &self.sqrt(&self.add(&self.mul(x, x), &ONE))),
                )
            }),
            Func::Erf => odd(x, |x| self.erf(x)),
            Func::Erfc => rising(&x.neg(), |x| self.erfc(&x.neg())),
            _ => None,
        }
    }

    fn unary(self, func: Func, x: &Enclosure) -> Option<Enclosure> {
        self.function(func, x, x)
    }

    /// Whether a function that is `x + O(x²)` is `x` to this precision.
    fn is_negligible(self, x: &Enclosure) -> bool {
        x.abs().hi.is_below(-(self.bits as i64))
    }

    /// Allows for a relative error of a few of the last bits.
    fn widen(self, x: &Enclosure) -> Enclosure {
        let slack = x.abs().scaled(4 - self.bits as i64);
        self.add(x, &slack.hull(&slack.neg()))
    }

    fn library(self, compute: impl FnOnce(usize, &mut Consts) -> BigFloat) -> Option<Enclosure> {
        thread_local!(static CACHE: RefCell<Option<Consts>> = RefCell::new(Consts::new().ok()));
        let value =
            CACHE.with_borrow_mut(|cache| Some(compute(self.bits as usize, cache.as_mut()?)))?;
        Some(self.widen(&Enclosure::point(Dyadic::from_big_float(&value)?)))
    }

    /// `func` at one point of an ordinary size.
    fn library_at(
        self,
        func: fn(&BigFloat, usize, astro_float::RoundingMode, &mut Consts) -> BigFloat,
        x: &Dyadic,
    ) -> Option<Enclosure> {
        let x = x.to_big_float()?;
        self.library(|bits, cache| func(&x, bits, ToEven, cache))
    }

    fn exp(self, x: &Enclosure) -> Option<Enclosure> {
        self.exp2(&self.div(x, &self.trim(&LN_2))?)
    }

    /// `2^x = 2^n · e^r`, where `n` is whole and `r` small.
    fn exp2(self, x: &Enclosure) -> Option<Enclosure> {
        rising(x, |x| {
            let Some(whole) = self.add(x, &ONE.scaled(-1)).lo.to_integer() else {
                let vanishing =
                    Enclosure::whole(0).hull(&ONE.scaled(-(BigInt::from(1) << MAX_BITS)));
                return x.hi.is_negative().then_some(vanishing);
            };
            let rest = self.mul(
                &self.sub(x, &Enclosure::whole(whole.clone())),
                &self.trim(&LN_2),
            );
            let power = if self.is_negligible(&rest) {
                self.add(&ONE, &self.widen(&rest))
            } else if self.quick {
                self.add(&ONE, &in_f64(Func::Expm1, &rest))
            } else {
                rising(&rest, |rest| self.library_at(BigFloat::exp, &rest.lo))?
            };
            Some(power.scaled(whole))
        })
    }

    /// `log2(2^n · m) = n + ln(m) / ln(2)`, where `m` is near 1.
    fn log2(self, x: &Enclosure) -> Option<Enclosure> {
        if !x.lo.is_positive() {
            return None;
        }
        rising(x, |x| {
            let whole: BigInt = self.mul(x, &Enclosure::whole(3)).lo.order() - 2;
            let near_one = x.scaled(-&whole);
            let rest = self.sub(&near_one, &ONE);
            let logarithm = if self.is_negligible(&rest) {
                self.widen(&rest)
            } else if self.quick {
                in_f64(Func::Log1p, &rest)
            } else {
                self.library_at(BigFloat::ln, &near_one.lo)?
            };
            Some(self.add(
                &Enclosure::whole(whole),
                &self.div(&logarithm, &self.trim(&LN_2))?,
            ))
        })
    }

    fn pow(self, base: &Enclosure, exponent: &Enclosure) -> Option<Enclosure> {
        let is_whole = exponent.lo == exponent.hi && exponent.lo.floor() == exponent.lo;
        let Some(whole) = exponent.lo.to_integer().filter(|_| is_whole) else {
            return self.exp2(&self.mul(exponent, &self.log2(base)?));
        };
        // By squaring, so that an exact power stays exact.
        let magnitude = whole.magnitude();
        let power = (0..magnitude.bits()).rev().fold(ONE.clone(), |power, bit| {
            let square = self.mul(&power, &power);
            if magnitude.bit(bit) {
                self.mul(&square, base)
            } else {
                square
            }
        });
        if exponent.lo.is_negative() {
            self.div(&ONE, &power)
        } else {
            Some(power)
        }
    }

    fn wave(self, func: Func, x: &Enclosure) -> Option<Enclosure> {
        let spread = self.sub(x, x);
        if self.quick || !spread.hi.is_below(0) || !x.lo.is_below(self.bits as i64) {
            return Some(in_f64(func, x));
        }
        let at_lo = self.library_at(
            if func == Func::Sin {
                BigFloat::sin
            } else {
                BigFloat::cos
            },
            &x.lo,
        );
        Some(at_lo.map_or_else(|| in_f64(func, x), |at_lo| self.add(&at_lo, &spread)))
    }

    /// 1, less something too small to hold.
    fn nearly_one(self) -> Enclosure {
        self.sub(
            &ONE,
            &Enclosure::whole(0).hull(&ONE.scaled(-(self.bits as i64))),
        )
    }

    /// At a point that is not negative, as are the two below.
    fn tanh(self, x: &Enclosure) -> Option<Enclosure> {
        if x.lo > Dyadic::new(self.bits, 0) {
            return Some(self.nearly_one());
        }
        let gap = self.div(&ONE.scaled(1), &self.add(&self.exp(&x.scaled(1))?, &ONE))?;
        Some(self.sub(&ONE, &gap))
    }

    fn erf(self, x: &Enclosure) -> Option<Enclosure> {
        let square = self.mul(x, x);
        if square.lo > Dyadic::new(self.bits, 0) {
            Some(self.nearly_one())
        } else if self.is_far(&square) || (self.quick && !x.lo.is_below(0)) {
            Some(self.sub(&ONE, &self.erfc(x)?))
        } else if self.quick && !self.is_negligible(x) {
            Some(in_f64(Func::Erf, x))
        } else {
            // erf x = 2x/√π · e^(-x²) · Σ (2x²)^k / (2k + 1)!!
            let sum = self.series(|k| self.div(&square.scaled(1), &Enclosure::whole(2 * k + 1)))?;
            let scale = self.div(
                &self.mul(&x.scaled(1), &self.exp(&square.neg())?),
                &self.trim(&ROOT_PI),
            )?;
            Some(self.mul(&scale, &sum))
        }
    }

    /// At any point.
    fn erfc(self, x: &Enclosure) -> Option<Enclosure> {
        let square = self.mul(x, x);
        if !x.lo.is_positive() || x.lo.is_below(0) {
            Some(self.sub(&ONE, &self.unary(Func::Erf, x)?))
        } else if self.is_far(&square) {
            // erfc x = e^(-x²) / (x√π) · Σ (2k - 1)!! / (-2x²)^k, cut short before it diverges.
            let sum = self.series(|k| self.div(&Enclosure::whole(1 - 2 * k), &square.scaled(1)))?;
            let scale = self.div(
                &self.exp(&square.neg())?,
                &self.mul(x, &self.trim(&ROOT_PI)),
            )?;
            Some(self.mul(&scale, &sum))
        } else if self.quick {
            Some(in_f64(Func::Erfc, x))
        } else {
            Some(self.sub(&ONE, &self.erf(x)?))
        }
    }

    /// Whether the least term of the asymptotic series, about `e^(-x²)`, is negligible.
    fn is_far(self, square: &Enclosure) -> bool {
        square.lo > Dyadic::new(3 * self.bits, -2)
    }

    /// `1 + r(1) + r(1)·r(2) + …`, for a series whose rest is below its last term once that is small.
    fn series(self, ratio: impl Fn(i64) -> Option<Enclosure>) -> Option<Enclosure> {
        let wanted = if self.quick { 64 } else { self.bits as i64 };
        let (mut sum, mut term) = (ONE.clone(), ONE.clone());
        for k in 1.. {
            term = self.mul(&term, &ratio(k)?);
            sum = self.add(&sum, &term);
            if term.abs().hi.is_below(sum.lo.order().to_i64()? - wanted) {
                break;
            }
        }
        Some(self.add(&sum, &term.hull(&term.neg())))
    }
}

/// The image of `x` under a rising function, which is given for points.
fn rising(x: &Enclosure, at: impl Fn(&Enclosure) -> Option<Enclosure>) -> Option<Enclosure> {
    if x.lo == x.hi {
        return at(x);
    }
    let [lo, hi] = [&x.lo, &x.hi].map(|end| at(&Enclosure::point(end.clone())));
    Some(Enclosure {
        lo: lo?.lo,
        hi: hi?.hi,
    })
}

/// The same for an odd function, which is given for points that are not negative.
fn odd(x: &Enclosure, at: impl Fn(&Enclosure) -> Option<Enclosure>) -> Option<Enclosure> {
    rising(x, |x| {
        if x.lo.is_negative() {
            Some(at(&x.neg())?.neg())
        } else {
            at(x)
        }
    })
}

/// For a function whose result is finite on all of `x`.
fn in_f64(func: Func, x: &Enclosure) -> Enclosure {
    let Interval { lo, hi } = x.bounds().map(func);
    Enclosure {
        lo: Dyadic::from_f64(lo),
        hi: Dyadic::from_f64(hi),
    }
}
