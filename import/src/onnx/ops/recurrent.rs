//! Recurrent layers. A run takes their steps one by one. A proof takes one step, from any state that
//! earlier ones can reach.

use super::activations::biased;
use super::shapes::iota;
use super::{Call, Definition, many};
use crate::net::{Op, Term, formula, size};
use actlow_ir::{DType, Dim, Error, Func, Interval, Type};

pub(super) const OPS: &[Definition] = &[
    many("LSTM", |c| {
        c.only("input_forget", 0)?;
        layer(c, 2, long_short_term)
    }),
    many("GRU", |c| layer(c, 1, gated)),
];

/// The longest sequence that a run takes.
const MAX_STEPS: usize = 1 << 16;

/// Holds a product of gates, with room for any target's errors.
const GATED: Interval = Interval::symmetric(1.01);

/// The hidden state, and then the cell if there is one. Each is `[time, batch, width]`.
type State<'d> = Vec<Term<'d>>;

/// The next state, from an input that has been multiplied by its weights.
type Rule = for<'d> fn(&Direction<'_, '_, 'd>, Term<'d>, &[Term<'d>]) -> Result<State<'d>, Error>;

/// One pass of a layer over its sequence.
struct Direction<'c, 'a, 'd> {
    c: &'c Call<'a, 'd>,
    rule: Rule,
    width: Dim,
    /// The weights and the bias for the hidden state, with the gates along their last axis.
    recurrence: (Term<'d>, Option<Term<'d>>),
}

fn layer<'d>(c: &Call<'_, 'd>, states: usize, rule: Rule) -> Result<Vec<Term<'d>>, Error> {
    c.ignore(&["hidden_size"]);
    c.only("layout", 0)?;
    let backward: &[bool] = match c.text("direction", "forward").as_str() {
        "forward" => &[false],
        "reverse" => &[true],
        "bidirectional" => &[false, true],
        other => return Err(c.unsupported(format!("the direction `{other}`"))),
    };
    let passes = backward
        .iter()
        .enumerate()
        .map(|(number, &is_backward)| pass(c, states, rule, number as i64, is_backward));
    let passes: Vec<_> = passes.collect::<Result<_, _>>()?;
    let joined = |output: usize| {
        let parts = Vec::from_iter(passes.iter().map(|pass| pass[output]));
        parts[0].concat(&parts[1..], usize::from(output == 0))
    };
    (0..=states).map(joined).collect()
}

/// Every hidden state of one direction, and then its last state.
fn pass<'d>(
    c: &Call<'_, 'd>,
    states: usize,
    rule: Rule,
    number: i64,
    is_backward: bool,
) -> Result<Vec<Term<'d>>, Error> {
    let ([x, weights, recurrence], one) = (c.inputs()?, Dim::fixed(1));
    let ([length, batch, _], [_, gates, width]) = (x.dims()?, recurrence.dims()?);
    let own = |all: Term<'d>| all.slice(all.axis(0)?, &Dim::fixed(number), &one, 1);
    let bias = |start: &Dim| {
        let half = |both: Term<'d>| own(both)?.slice(both.axis(1)?, start, &gates, 1);
        c.optional(3).map(half).transpose()
    };
    let shape = vec![one.clone(), batch.clone(), width.clone()];
    let start = |state: usize| {
        let given = c.optional(5 + state).map(own);
        given
            .unwrap_or(Ok(c.scalar(0.0, x.dtype())))?
            .broadcast(shape.clone())
    };
    let start: State<'d> = (0..states).map(start).collect::<Result<_, _>>()?;
    let inputs = biased(
        x.matmul(own(weights)?.swap(-2, -1)?)?,
        bias(&Dim::fixed(0))?,
    )?;
    let direction = Direction {
        c,
        rule,
        width,
        recurrence: (own(recurrence)?.swap(1, 2)?, bias(&gates)?),
    };
    let is_run = c.operands.iter().flatten().all(|it| it.term.is_known());
    let (hidden, last) = match size(&length).filter(|&length| is_run && length > 0) {
        Some(length) => direction.unrolled(inputs, start, length, is_backward)?,
        None => direction.summarised(inputs, &start)?,
    };
    Ok([vec![hidden.regroup(1..2, &[one, batch])?], last].concat())
}

impl<'d> Direction<'_, '_, 'd> {
    fn unrolled(
        &self,
        inputs: Term<'d>,
        mut state: State<'d>,
        length: usize,
        is_backward: bool,
    ) -> Result<(Term<'d>, State<'d>), Error> {
        if length > MAX_STEPS {
            let message = format!("its {length} steps are more than the limit of 2^16");
            return Err(Error::new(message));
        }
        let mut outputs = vec![inputs; length];
        for step in 0..length {
            let time = if is_backward { length - 1 - step } else { step };
            let input = inputs.slice(0, &Dim::fixed(time as i64), &Dim::fixed(1), 1)?;
            (outputs[time], state) =
                self.step(input, &state, self.c.scalar(time as f64, DType::I64))?;
        }
        Ok((outputs[0].concat(&outputs[1..], 0)?, state))
    }

    /// A hidden state is its start or a product of gates, or lies between them. A cell gains at
    /// most one such product a step.
    fn summarised(
        &self,
        inputs: Term<'d>,
        start: &[Term<'d>],
    ) -> Result<(Term<'d>, State<'d>), Error> {
        let (draft, length) = (self.c.draft, inputs.dim(0)?);
        let ty = Type::new(
            inputs.dtype(),
            [length.clone(), inputs.dim(1)?, self.width.clone()],
        );
        let within = |range| draft.push(Op::Within(range), &[], ty.clone());
        let hidden = draft.push(Op::Either, &[start[0], within(GATED)?, inputs], ty.clone())?;
        let mut state = vec![hidden];
        if let Some(&cell) = start.get(1) {
            let steps = draft.sizes(vec![length.clone()], Type::scalar(ty.dtype));
            let operands = [
                cell,
                within(Interval::new(0.0, 1.0))?,
                within(GATED)?,
                steps,
            ];
            state.push(formula(operands, |[cell, kept, gain, steps]| {
                cell * kept + gain * steps
            })?);
        }
        let (outputs, next) = self.step(inputs, &state, iota(self.c, &length)?.along(0, 3)?)?;
        let any = |state: &Term<'d>| state.slice(0, &Dim::fixed(0), &Dim::fixed(1), 1);
        Ok((outputs, next.iter().map(any).collect::<Result<_, _>>()?))
    }

    /// The output and the next state. A sequence that has ended gives zeros, and keeps its state.
    fn step(
        &self,
        input: Term<'d>,
        state: &[Term<'d>],
        time: Term<'d>,
    ) -> Result<(Term<'d>, State<'d>), Error> {
        let next = (self.rule)(self, input, state)?;
        let Some(lengths) = self.c.optional(4) else {
            return Ok((next[0], next));
        };
        let is_live = time.with(Func::Lt, lengths.cast(DType::I64)?.along(1, 3)?)?;
        let choose = |(&new, &old)| {
            formula([is_live, new, old], |[is_live, new, old]| {
                is_live.select(new, old)
            })
        };
        let zero = self.c.scalar(0.0, input.dtype());
        let output = choose((&next[0], &zero))?;
        Ok((
            output,
            next.iter()
                .zip(state)
                .map(choose)
                .collect::<Result<_, _>>()?,
        ))
    }

    /// The part of `all` that belongs to a gate.
    fn gate(&self, all: Term<'d>, gate: i64) -> Result<Term<'d>, Error> {
        all.slice(
            all.axis(-1)?,
            &(&self.width * &Dim::fixed(gate)),
            &self.width,
            1,
        )
    }

    /// What `hidden` adds to a gate.
    fn recurring(&self, hidden: Term<'d>, gate: i64) -> Result<Term<'d>, Error> {
        let (weights, bias) = self.recurrence;
        let bias = bias.map(|bias| self.gate(bias, gate)).transpose()?;
        biased(hidden.matmul(self.gate(weights, gate)?)?, bias)
    }

    /// A gate, before its activation.
    fn total(&self, input: Term<'d>, hidden: Term<'d>, gate: i64) -> Result<Term<'d>, Error> {
        self.gate(input, gate)?
            .with(Func::Add, self.recurring(hidden, gate)?)
    }
}

fn long_short_term<'d>(
    own: &Direction<'_, '_, 'd>,
    input: Term<'d>,
    state: &[Term<'d>],
) -> Result<State<'d>, Error> {
    let [enter, leave, forget, news] = [0, 1, 2, 3].map(|gate| own.total(input, state[0], gate));
    let cell = formula(
        [enter?, forget?, news?, state[1]],
        |[enter, forget, news, cell]| forget.sigmoid() * cell + enter.sigmoid() * news.tanh(),
    )?;
    let hidden = formula([leave?, cell], |[leave, cell]| {
        leave.sigmoid() * cell.tanh()
    })?;
    Ok(vec![hidden, cell])
}

fn gated<'d>(
    own: &Direction<'_, '_, 'd>,
    input: Term<'d>,
    state: &[Term<'d>],
) -> Result<State<'d>, Error> {
    let hidden = state[0];
    let gate = |gate| formula([own.total(input, hidden, gate)?], |[x]| x.sigmoid());
    let (update, reset) = (gate(0)?, gate(1)?);
    let recurring = match own.c.flag("linear_before_reset") {
        true => own.recurring(hidden, 2)?.with(Func::Mul, reset)?,
        false => own.recurring(hidden.with(Func::Mul, reset)?, 2)?,
    };
    let operands = [own.gate(input, 2)?, recurring, update, hidden];
    let next = formula(operands, |[input, recurring, update, hidden]| {
        (1.0 - update) * (input + recurring).tanh() + update * hidden
    })?;
    Ok(vec![next])
}
