//! Runs a whole model: its regions as kernels on a device, and the ops between them on the host.

use super::report::{Certainty, Evidence, Finding, Sighting, grouped};
use super::survey::{as_written, identity};
use super::{Format, Model};
use crate::{
    Device, Error, Executable, Fault, FaultReport, Form, Kind, RunError, Target, Tensor, Verdict,
};
use actlow_import::net::{self, Array, Id, Net, Reading, Step};
use actlow_ir::Func;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

/// What a run of a model gave.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Run {
    /// The outputs, in the order declared.
    pub outputs: Vec<Output>,
    /// The faults that the simulator saw, first cause first.
    pub faults: Vec<Finding>,
}

/// One result of a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Output {
    /// Its name.
    pub name: String,
    /// How the model stores it. The tensor holds narrow integers in a wider type.
    pub format: Format,
    /// Its elements.
    pub tensor: Tensor,
}

/// Computes `model` on the reference, in `f64`, from a tensor for each input in the order declared.
pub fn evaluate(model: &Model, inputs: &[Tensor]) -> Result<Vec<Output>, Error> {
    let net = runnable(model, inputs)?;
    Ok(named(&net, net::Run::reference(&net)?))
}

/// Computes `model` with its regions on `device`. The host computes the ops between them, such as
/// products of matrices, and rounds each result to its type.
pub fn run(
    model: &Model,
    target: &Target,
    form: Form,
    device: &Device,
    inputs: &[Tensor],
) -> Result<Run, RunError> {
    let net = runnable(model, inputs)?;
    let mut runner = Runner::new(&net, target, form, device);
    let outputs = runner.run(false)?.outputs()?;
    Ok(Run {
        outputs: named(&net, outputs),
        faults: grouped(runner.faults),
    })
}

/// Each node that faults in a run in which every fault is put right, so that none hides the next.
pub(super) fn faults(
    net: &Net,
    target: &Target,
    form: Form,
    device: &Device,
) -> Result<Vec<Finding>, RunError> {
    let mut runner = Runner::new(net, target, form, device);
    runner.run(true)?;
    Ok(runner.faults)
}

fn runnable(model: &Model, inputs: &[Tensor]) -> Result<Net, Error> {
    let net = model.net_on(inputs)?;
    match net
        .sites
        .iter()
        .find_map(|site| Some(site.blame(Error::new(site.unread.as_ref()?))))
    {
        Some(error) => {
            Err(error.with_help("`actlow check` judges the rest of the model without it"))
        }
        None => Ok(net),
    }
}

fn named(net: &Net, tensors: Vec<Tensor>) -> Vec<Output> {
    let outputs = net.outputs.iter().zip(tensors);
    outputs
        .map(|(port, tensor)| Output {
            name: port.name.clone(),
            format: port.format,
            tensor,
        })
        .collect()
}

/// Whether a result is further from the right one than rounding explains.
pub(super) fn differs(got: f64, right: f64) -> bool {
    let is_close =
        got == right || (got - right).abs() <= 1e-3 + 1e-2 * right.abs() && right.is_finite();
    !is_close
}

fn any_differs(got: &Array, right: &Array) -> bool {
    let (got, right) = (got.values(), right.values());
    (got.iter().zip(&*right)).any(|(&got, &right)| differs(got, right))
}

fn has_nan(array: &Array) -> bool {
    array.values().iter().any(|x| x.is_nan())
}

struct Runner<'a> {
    net: &'a Net,
    target: &'a Target,
    form: Form,
    device: &'a Device,
    /// Equal regions are compiled once.
    loaded: HashMap<String, Executable>,
    faults: Vec<Finding>,
}

impl<'a> Runner<'a> {
    fn new(net: &'a Net, target: &'a Target, form: Form, device: &'a Device) -> Self {
        Self {
            net,
            target,
            form,
            device,
            loaded: HashMap::new(),
            faults: Vec::new(),
        }
    }

    /// If it `mends`, a step that faults passes on its right results in place of its own.
    fn run(&mut self, mends: bool) -> Result<net::Run<'a>, RunError> {
        let (mut run, steps) = net::Run::new(self.net);
        let mut is_spoiled = false;
        for step in &steps {
            let has_kernels =
                step.is_region && step.nodes.iter().any(|&id| self.net.dtype(id).is_float());
            let (tensors, faults) = if has_kernels {
                self.on_device(&run, step)?
            } else {
                self.on_host(&run, step)?
            };
            let mut results: Vec<_> = tensors.iter().map(Array::from).collect();
            if !faults.is_empty() {
                let right = run.meaning(step)?;
                let is_wrong = results.iter().zip(&right).any(|(a, b)| any_differs(a, b));
                if is_wrong || results.iter().any(has_nan) || !self.target.defines_non_finite {
                    self.record(faults, is_wrong, is_spoiled);
                }
                is_spoiled |= is_wrong && !mends;
                if mends {
                    results = run.mended(step, &right);
                }
            }
            run.finish(step, results);
        }
        Ok(run)
    }

    /// Keeps the `faults` of one step that are causes. Once a wrong value has been passed on, the
    /// ops that read it are not.
    fn record(&mut self, faults: Vec<(Finding, Sighting)>, is_wrong: bool, is_spoiled: bool) {
        for (nth, (finding, sighting)) in faults.into_iter().enumerate() {
            let reads_finite = sighting.operands.iter().all(|operand| operand.is_finite());
            if reads_finite || nth == 0 && !is_spoiled {
                self.faults.push(finding.seen(sighting, is_wrong));
            }
        }
    }

    fn on_device(&mut self, run: &net::Run<'_>, step: &Step) -> Result<Stepped, RunError> {
        let admitted = |id| run.admitted(id);
        let reading = Reading {
            stored: self.form == Form::AsWritten,
            ..as_written(&admitted)
        };
        let extract = self.net.extract(step, reading)?;
        let executable = match self.loaded.entry(identity(&extract.graph)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let program = self.form.program(&extract.graph, self.target)?;
                new.insert(self.device.load(&program)?)
            }
        };
        let result = executable.run(&run.operands(&extract.inputs)?)?;
        let fault =
            |fault: &FaultReport| self.sighted(step.nodes[extract.position(fault.origin)], fault);
        let faults = result.faults.iter().filter_map(fault).collect();
        Ok((result.outputs, faults))
    }

    /// What to say of a `fault` that the simulator saw while it computed `id`.
    fn sighted(&self, id: Id, fault: &FaultReport) -> Option<(Finding, Sighting)> {
        let func = Func::ALL.iter().copied().find(|it| it.name() == fault.op);
        let sighting = Sighting {
            op: fault.op.into(),
            operands: fault.operands.clone(),
            got: fault.value,
            right: real(func, &fault.operands),
            count: fault.count,
        };
        let is_formula = func
            .and_then(|func| self.target.builtin(func))
            .is_some_and(|builtin| !builtin.formulas.is_empty());
        let kind = match fault.fault {
            Fault::OutsideDomain if !is_formula => Kind::OutsideDomain,
            Fault::Overflow | Fault::OutsideDomain => Kind::Overflow,
            Fault::NonFiniteOperand => Kind::NonFinite,
            _ => Kind::Invalid,
        };
        Some((self.finding(id, kind)?, sighting))
    }

    /// The host can only overflow, as it rounds a result to its type.
    fn on_host(&self, run: &net::Run<'_>, step: &Step) -> Result<Stepped, Error> {
        let (id, right) = (step.nodes[0], run.meaning(step)?);
        let tensors = run.rounded(step, &right)?;
        let mut faults = Vec::new();
        for (tensor, right) in tensors.iter().zip(&right) {
            let (got, right) = (tensor.to_vec(), right.values());
            let mut overflows = got
                .iter()
                .zip(&*right)
                .filter(|(got, right)| got.is_infinite() && right.is_finite());
            if let Some((&got, &right)) = overflows.next() {
                let sighting = Sighting {
                    op: "cast".into(),
                    operands: vec![right],
                    got,
                    right,
                    count: 1 + overflows.count() as u64,
                };
                faults.extend(
                    self.finding(id, Kind::Overflow)
                        .map(|finding| (finding, sighting)),
                );
            }
        }
        Ok((tensors, faults))
    }

    fn finding(&self, id: Id, kind: Kind) -> Option<Finding> {
        Some(Finding::new(
            &self.net.sites[self.net.site(id)?],
            kind,
            Verdict::Refuted,
            self.target,
        ))
    }
}

/// The outputs of a step, and its faults.
type Stepped = (Vec<Tensor>, Vec<(Finding, Sighting)>);

/// The real value of an instruction: a function, a fused product and sum, a step of a sum or a cast.
fn real(func: Option<Func>, operands: &[f64]) -> f64 {
    let args = [0, 1, 2].map(|number| operands.get(number).copied().unwrap_or(0.0));
    match func.filter(|func| func.arity() == operands.len()) {
        Some(func) => func.eval(args),
        None if operands.len() == 3 => Func::Fma.eval(args),
        None => operands.iter().sum(),
    }
}

impl Finding {
    fn seen(self, sighting: Sighting, is_wrong: bool) -> Self {
        let is_known = is_wrong && self.kind != Some(Kind::NonFinite);
        Self {
            certainty: Some(if is_known {
                Certainty::KnownWrong
            } else {
                Certainty::Undefined
            }),
            witness: Some(Evidence::Seen(sighting)),
            ..self
        }
    }
}
