//! Gives each region's elements to threads, in a few variants between which a host chooses.
//!
//! A schedule chooses the tree of a fold and nothing else about the arithmetic, so the proof of the
//! program covers every variant.

mod bags;
mod classes;
mod elementwise;
mod holding;
mod layout;
mod limits;
mod realign;
mod reduce;
mod rows;
mod scan;
mod sort;
mod split;
mod strip;
mod team;
mod tile;
mod transpose;

pub(crate) use limits::{Limits, VECTOR_BYTES};

use crate::emit::{Body, Code, TRUE};
use crate::fuse::{Kind, Region, Role, ValueId, Write};
use crate::kernel::{Expr, Operand};
use crate::manifest::{Size, Slot};
use actlow_ir::{Dim, Fold, Func, Graph, NodeId, Op, Program, Sizes, Target, Type};
use layout::Access;
use std::collections::BTreeMap;

/// A variant of a step, before its kernels are named and written.
pub(crate) struct Choice {
    pub when: Size,
    pub kernels: Vec<Draft>,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Draft {
    pub summary: String,
    pub threads: u32,
    pub cluster: u32,
    pub groups: [Size; 2],
    pub bytes_moved: Size,
    pub body: Body,
}

impl Draft {
    /// The same kernel with no groups unless `condition`, which is 0 or 1, holds; `None` if it never does.
    fn only_if(mut self, condition: &Size) -> Option<Self> {
        self.groups[1] = self.groups[1].clone() * condition.clone();
        (*condition != Size::Fixed(0)).then_some(self)
    }
}

/// Adds a buffer of this many `bytes` to `scratch`.
fn allocate(scratch: &mut Vec<Size>, bytes: Size) -> Slot {
    scratch.push(bytes);
    Slot::Scratch(scratch.len() - 1)
}

pub(crate) struct Context<'a> {
    graph: &'a Graph,
    target: &'a Target,
    limits: Limits,
    /// Whether each node may be infinite without a fault, on any target.
    infinite: Vec<bool>,
    /// The checks of indices, in the order of the status buffer.
    checks: Vec<NodeId>,
    /// The sizes of the one launch, on dense tensors, that the kernels are for.
    only_for: Option<&'a Sizes>,
}

impl<'a> Context<'a> {
    pub fn new(program: &'a Program, limits: Limits, only_for: Option<&'a Sizes>) -> Self {
        Self {
            graph: program.graph(),
            target: program.target(),
            limits,
            infinite: may_be_infinite(program.graph()),
            checks: Vec::from_iter(program.graph().checks().into_iter().map(|(node, _)| node)),
            only_for,
        }
    }

    /// The ways to run `region`, best first. The bytes of any buffers they need join `scratch`.
    pub fn variants(&self, region: &Region, scratch: &mut Vec<Size>) -> Vec<Choice> {
        let find = |kind| region.of_kind(kind).next();
        let mut choices = if let Some(scan) = find(Kind::Scan) {
            scan::variants(self, region, scan)
        } else if let Some(bags) = find(Kind::Bags) {
            bags::variants(self, region, bags, scratch)
        } else if let Some(sort) = find(Kind::Sort) {
            sort::variants(self, region, sort, scratch)
        } else if region.has(Kind::Reduce) {
            reduce::variants(self, region, scratch)
        } else {
            elementwise::variants(self, region)
        };
        if let Some(later) = &region.stands_in_for {
            // It hardly ever runs, so the variant that suits every view will do.
            let needless = Choice {
                when: Size::Fixed(1).at_most(later),
                kernels: Vec::new(),
            };
            choices = [needless].into_iter().chain(choices.pop()).collect();
        }
        if let Some(certain) = choices
            .iter()
            .position(|choice| choice.when == Size::Fixed(1))
        {
            choices.truncate(certain + 1);
        }
        choices
    }

    /// The value that `size` has at every launch that the kernels are for, if there is one.
    fn foresee(&self, size: &Size) -> Option<u64> {
        let row_length = |slot| {
            let node = match slot {
                Slot::Input(index) => self.graph.inputs()[index].node,
                Slot::Output(index) => self.graph.outputs()[index].node,
                _ => return None,
            };
            self.graph[node]
                .ty
                .shape
                .last()
                .map_or(Some(1), |dim| dim.resolve(self.only_for?))
        };
        size.eval(&|leaf| match (leaf, self.only_for?) {
            (Size::Offset(_), _) => Some(0),
            (&Size::RowStride(slot), _) => row_length(slot),
            (Size::Dim(name), sizes) => sizes.get(name).copied(),
            _ => None,
        })
    }

    /// Adds a variant to `choices`, and builds its kernels, unless no host would ever choose it.
    fn offer(&self, choices: &mut Vec<Choice>, when: Size, kernels: impl FnOnce() -> Vec<Draft>) {
        let is_shadowed =
            |earlier: &Choice| earlier.when == when || self.foresee(&earlier.when) == Some(1);
        if self.foresee(&when) != Some(0) && !choices.iter().any(is_shadowed) {
            choices.push(Choice {
                when,
                kernels: kernels(),
            });
        }
    }

    fn load<'r>(&self, region: &'r Region, id: ValueId) -> Access<'r>
    where
        'a: 'r,
    {
        let value = &region.values[id];
        Access {
            slot: region.homes[&value.node],
            ty: &self.graph[value.node].ty,
            position: &value.position,
            writes: false,
        }
    }

    /// The bytes that one pass over the space reads to have `targets`, each tensor at most once.
    fn bytes_read(&self, region: &Region, targets: Vec<ValueId>) -> Size {
        let mut tensors = BTreeMap::<_, Dim>::new();
        for id in region.needed(targets) {
            let value = &region.values[id];
            if value.kind == Kind::Load {
                let touched = tensors.entry(value.node).or_default();
                *touched = &*touched + &places(region, value.varies);
            }
        }
        tensors
            .into_iter()
            .fold(Size::Fixed(0), |sum, (node, touched)| {
                let Type { dtype, shape } = &self.graph[node].ty;
                sum + Size::from(touched).min(Dim::product(shape)) * dtype.bytes() as u64
            })
    }

    fn bytes_written<'w>(
        &self,
        region: &Region,
        writes: impl IntoIterator<Item = &'w Write>,
    ) -> Size {
        let stores = writes
            .into_iter()
            .filter(|write| write.slot != Slot::Status);
        stores.fold(Size::Fixed(0), |sum, write| {
            sum + Size::from(places(region, write.varies)) * write.ty.dtype.bytes() as u64
        })
    }
}

fn places(region: &Region, along_rows: bool) -> Dim {
    let space = &region.space;
    match &space.role {
        _ if !along_rows => space.rows(),
        Role::Bags { count, .. } => space.count().divide(count).unwrap_or_default(),
        _ => space.count(),
    }
}

/// Infinities start at inputs, constants and empty reductions, and pass through whatever only moves bits.
pub(crate) fn may_be_infinite(graph: &Graph) -> Vec<bool> {
    let mut infinite: Vec<bool> = Vec::new();
    for (_, node) in graph.nodes() {
        infinite.push(match node.op {
            Op::Input(index) => {
                let admitted = graph.inputs()[index].admitted();
                admitted.lo.is_infinite() || admitted.hi.is_infinite()
            }
            Op::Const(_) => node.constant().is_some_and(f64::is_infinite),
            Op::Reduce(fold, axes) => {
                fold != Fold::Sum
                    && graph[node.args[0]]
                        .ty
                        .count(axes)
                        .as_fixed()
                        .is_none_or(|count| count == 0)
            }
            Op::Map(Func::Select | Func::Fence) | Op::Cast | Op::Gather(_) | Op::Scatter { .. } => {
                node.args.iter().any(|arg| infinite[arg.index()])
            }
            _ => node.op.is_layout() && node.args.iter().any(|arg| infinite[arg.index()]),
        });
    }
    infinite
}

/// The groups of a launch, numbered along one line.
struct Grid {
    threads: u32,
    cluster: u32,
    groups: Size,
}

impl Grid {
    /// A kernel that does `body` for each group's number. The caller describes it.
    fn kernel<'a>(self, cx: &Context<'a>, body: impl FnOnce(&mut Code<'a>, Operand)) -> Draft {
        let mut code = Code::new(cx.target);
        let x = code.eval(Expr::Group(0));
        // No kernel has more groups than half the elements that a tensor may have.
        let groups = if self.groups.as_fixed().unwrap_or(Dim::MAX / 2) <= cx.limits.groups {
            body(&mut code, x);
            [self.groups, Size::Fixed(1)]
        } else {
            let height = self.groups.clone().div_ceil(cx.limits.groups);
            let width = self.groups.clone().div_ceil(height.clone());
            let (y, stride) = (code.eval(Expr::Group(1)), code.size(width.clone()));
            let (group, count) = (code.mad(y, stride, x), code.size(self.groups));
            let exists = code.lt(group, count);
            code.when(exists, |code| body(code, group));
            [width, height]
        };
        Draft {
            summary: String::new(),
            threads: self.threads,
            cluster: self.cluster,
            groups,
            bytes_moved: Size::Fixed(0),
            body: code.finish(),
        }
    }
}

/// Whether `index < limit`, given that it is below `limit` rounded up to a multiple of `granule`.
fn below(code: &mut Code, index: Operand, limit: &Size, granule: u64) -> Operand {
    if granule == 1
        || limit
            .as_fixed()
            .is_some_and(|limit| limit > 0 && limit % granule == 0)
    {
        return TRUE;
    }
    let limit = code.size(limit.clone());
    code.lt(index, limit)
}
