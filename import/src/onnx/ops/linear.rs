//! Products of matrices.

use super::activations::{biased, fused};
use super::reductions::sum;
use super::{Call, Definition, one};
use crate::net::{Term, formula};
use actlow_ir::{Axes, Dim, Error};

pub(super) const OPS: &[Definition] = &[
    one("MatMul", |c| c.input(0)?.matmul(c.input(1)?)),
    one("Gemm", general),
    one("com.microsoft.FusedGemm", |c| fused(c, general(c)?)),
    one("com.microsoft.FusedMatMul", |c| {
        c.only("transBatchA", 0)?;
        c.only("transBatchB", 0)?;
        transposed_product(c, c.inputs()?)
    }),
    one("Einsum", einsum),
];

fn scaled(x: Term<'_>, factor: f64) -> Result<Term<'_>, Error> {
    if factor == 1.0 {
        Ok(x)
    } else {
        formula([x], |[x]| x * factor)?.cast(x.dtype())
    }
}

/// `alpha` times the product of two matrices, each transposed if the node says so.
pub(super) fn transposed_product<'d>(
    c: &Call<'_, 'd>,
    [a, b]: [Term<'d>; 2],
) -> Result<Term<'d>, Error> {
    let turned = |x: Term<'d>, flag| if c.flag(flag) { x.swap(-2, -1) } else { Ok(x) };
    scaled(
        turned(a, "transA")?.matmul(turned(b, "transB")?)?,
        c.float("alpha", 1.0),
    )
}

fn general<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let beta = c.float("beta", 1.0);
    biased(
        transposed_product(c, c.inputs()?)?,
        c.optional(2).map(|bias| scaled(bias, beta)).transpose()?,
    )
}

/// A tensor with a letter for each axis.
struct Lettered<'d> {
    term: Term<'d>,
    letters: Vec<char>,
}

impl<'d> Lettered<'d> {
    /// Sums over the letters that are not in `order`, and puts the others in that order.
    fn arranged(&self, order: &[char]) -> Result<Term<'d>, Error> {
        let summed: Axes = (0..self.letters.len())
            .filter(|&axis| !order.contains(&self.letters[axis]))
            .collect();
        let kept: Vec<_> = self
            .letters
            .iter()
            .filter(|letter| order.contains(letter))
            .collect();
        let perm = order
            .iter()
            .map(|letter| kept.iter().position(|&own| own == letter));
        let perm: Vec<_> = perm
            .collect::<Option<_>>()
            .ok_or_else(|| Error::new("its result has a letter that no operand has"))?;
        sum(self.term, summed)?.squeeze(summed)?.transpose(&perm)
    }

    /// The product with `other`, summed over the letters that are not `needed`.
    fn times(&self, other: &Self, needed: &[char]) -> Result<Self, Error> {
        let select = |from: &Self, against: &Self, shared: bool, kept: bool| -> Vec<char> {
            let fits = |letter: &char| {
                against.letters.contains(letter) == shared && needed.contains(letter) == kept
            };
            from.letters.iter().copied().filter(fits).collect()
        };
        let (stack, inner) = (
            select(self, other, true, true),
            select(self, other, true, false),
        );
        let (rows, columns) = (
            select(self, other, false, true),
            select(other, self, false, true),
        );
        let a = self.arranged(&[&stack[..], &rows, &inner].concat())?;
        let b = other.arranged(&[&stack[..], &inner, &columns].concat())?;
        let (left, right, depth) = (a.shape(), b.shape(), stack.len());
        let matrix = |shape: &[Dim], split: usize| {
            [
                &shape[..depth],
                &[
                    Dim::product(&shape[depth..split]),
                    Dim::product(&shape[split..]),
                ],
            ]
            .concat()
        };
        let product = a
            .reshape(matrix(&left, depth + rows.len()))?
            .matmul(b.reshape(matrix(&right, depth + inner.len()))?)?;
        let sizes = [
            &left[depth..depth + rows.len()],
            &right[depth + inner.len()..],
        ]
        .concat();
        Ok(Self {
            term: product.regroup(depth..depth + 2, &sizes)?,
            letters: [stack, rows, columns].concat(),
        })
    }
}

fn einsum<'d>(c: &Call<'_, 'd>) -> Result<Term<'d>, Error> {
    let equation = c.text("equation", "").replace(' ', "");
    let unsupported = || c.unsupported(format!("the equation `{equation}`"));
    let (operands, result) = equation.split_once("->").ok_or_else(unsupported)?;
    // An ellipsis stands for digits, counted from its end so that they broadcast.
    let spell = |letters: &str, count: usize| {
        Vec::from_iter(
            letters
                .replace("...", &"9876543210"[10 - count.min(10)..])
                .chars(),
        )
    };
    let (mut all, mut widest) = (Vec::new(), 0);
    for (number, letters) in operands.split(',').enumerate() {
        let term = c.input(number)?;
        let hidden =
            (term.rank() + 3).saturating_sub(letters.len()) * usize::from(letters.contains("..."));
        let letters = spell(letters, hidden);
        if letters.len() != term.rank()
            || (1..letters.len()).any(|at| letters[..at].contains(&letters[at]))
        {
            return Err(unsupported());
        }
        widest = widest.max(hidden);
        all.push(Lettered { term, letters });
    }
    let (result, mut product) = (spell(result, widest), all.remove(0));
    for (number, next) in all.iter().enumerate() {
        let later = all[number + 1..]
            .iter()
            .flat_map(|operand| &operand.letters);
        product = product.times(next, &Vec::from_iter(later.chain(&result).copied()))?;
    }
    product.arranged(&result)
}
