//! The schedule for regions without folds: a vector to a thread, or a few single elements.

use super::layout::{Layout, accesses, multiple};
use super::strip::Evaluator;
use super::{Choice, Context, Draft, Grid, below, transpose};
use crate::emit::Code;
use crate::fuse::Region;
use crate::kernel::{Expr, Operand};
use crate::manifest::Size;

const THREADS: u32 = 256;
/// The single elements that a thread takes, so that it has as many loads in flight.
const DEPTH: u32 = 4;
/// With more values than this, arithmetic hides the memory, and copies of it only cost compile time.
const MOST_UNROLLED: usize = 512;

pub(super) fn variants(cx: &Context, region: &Region) -> Vec<Choice> {
    let scalar = Layout::scalar(cx);
    let single = Evaluator {
        cx,
        region,
        layout: &scalar,
    };
    let is_light = region.values.len() <= MOST_UNROLLED;
    let mut choices = Vec::new();
    if is_light {
        transpose::offer(cx, region, &mut choices);
        // Strides cost a division, so dense tensors have a variant of their own.
        let dense = Layout::vector(cx, region, |_| false);
        let has_strides = accesses(cx, region)
            .iter()
            .any(|access| access.has_stride());
        let strided = has_strides
            .then(|| Layout::vector(cx, region, |_| true))
            .flatten();
        for (layout, kind) in [
            (dense, "elementwise"),
            (strided, "elementwise with row strides"),
        ] {
            let Some(layout) = &layout else { continue };
            cx.offer(&mut choices, layout.condition.clone(), || {
                vectors(Evaluator { layout, ..single }, single, kind)
            });
        }
    }
    let (count, depth) = (region.space.count(), if is_light { DEPTH } else { 1 });
    cx.offer(&mut choices, Size::Fixed(1), || {
        vec![singles(single, Size::Fixed(0), count.into(), depth)]
    });
    choices
}

/// Whole vectors, and then the elements left over. Those take a thread each in the same kernel, or
/// a kernel of their own where a buffer has one width.
fn vectors(eval: Evaluator, single: Evaluator, kind: &str) -> Vec<Draft> {
    let (count, lanes) = (eval.region.space.count(), eval.layout.lanes);
    let vectors = Size::from(&count) / u64::from(lanes);
    let whole = vectors.clone() * u64::from(lanes);
    let left = match multiple(&count, lanes) {
        Size::Fixed(1) => Size::Fixed(0),
        _ => Size::from(&count) % u64::from(lanes),
    };
    let is_apart = eval.cx.limits.typed_buffers && left != Size::Fixed(0);
    let own_tail = if is_apart {
        Size::Fixed(0)
    } else {
        left.clone()
    };
    let draft = grid(vectors.clone() + own_tail.clone(), 1).kernel(eval.cx, |code, group| {
        let thread = code.eval(Expr::Thread);
        let number = code.mad(group, THREADS, thread);
        let granule = if own_tail == Size::Fixed(0) {
            THREADS.into()
        } else {
            u64::MAX
        };
        let (first, exists) = (
            code.mul(number, lanes),
            below(code, number, &vectors, granule),
        );
        run(code, eval, &[(first, exists)], lanes);
        if own_tail != Size::Fixed(0) {
            let [vectors, whole, tail] =
                [&vectors, &whole, &own_tail].map(|size| code.size(size.clone()));
            let nth = code.sub(number, vectors);
            let (element, exists) = (code.add(whole, nth), code.lt(nth, tail));
            run(code, eval, &[(element, exists)], 1);
        }
    });
    let mut kernels = vec![Draft {
        summary: format!("{kind}, {}", eval.layout.describe()),
        bytes_moved: bytes_moved(eval),
        ..draft
    }];
    if is_apart {
        kernels.push(Draft {
            summary: "the elements after the last whole vector".into(),
            // They are counted with the vectors.
            bytes_moved: Size::Fixed(0),
            ..singles(single, whole, left, 1)
        });
    }
    kernels
}

/// `count` elements from `start`, of which each thread takes `depth`.
fn singles(eval: Evaluator, start: Size, count: Size, depth: u32) -> Draft {
    let depth = count.as_fixed().map_or(depth, |count| {
        count.div_ceil(THREADS.into()).min(depth.into()) as u32
    });
    let draft = grid(count.clone(), depth).kernel(eval.cx, |code, group| {
        let (thread, start) = (code.eval(Expr::Thread), code.size(start));
        let first = code.mad(group, THREADS * depth, thread);
        let place = |nth| {
            let number = code.add(first, nth * THREADS);
            (
                code.add(start, number),
                below(code, number, &count, (THREADS * depth).into()),
            )
        };
        let places: Vec<_> = (0..depth).map(place).collect();
        run(code, eval, &places, 1);
    });
    Draft {
        summary: format!("elementwise, {}", eval.layout.describe()),
        bytes_moved: bytes_moved(eval),
        ..draft
    }
}

fn grid(items: Size, depth: u32) -> Grid {
    Grid {
        threads: THREADS,
        cluster: 1,
        groups: items.div_ceil(u64::from(THREADS * depth)),
    }
}

/// Does all of the region's work at each place, given its first element and whether it exists.
fn run(code: &mut Code, eval: Evaluator, places: &[(Operand, Operand)], lanes: u32) {
    let strips = places
        .iter()
        .map(|&(first, exists)| eval.strip(code, None, &[first], lanes, exists));
    let mut strips: Vec<_> = strips.collect();
    eval.finish(code, None, &mut strips, &eval.region.writes_that(false));
}

pub(super) fn bytes_moved(Evaluator { cx, region, .. }: Evaluator) -> Size {
    cx.bytes_read(region, region.results()) + cx.bytes_written(region, &region.writes)
}
