//! What a proof of one model takes for granted, in words.

use super::Model;
use crate::net::{Net, Op};
use actlow_ir::{Dim, Interval};
use std::collections::BTreeSet;

impl Model {
    /// Each condition on a run that the verdict on `net`, which is this model's, depends on.
    #[doc(hidden)]
    pub fn assumptions(&self, net: &Net) -> Vec<String> {
        let live = net.live();
        let masks = self.inputs.iter().filter(|input| input.is_assumed);
        let masks = masks.map(|mask| format!("`{}` holds only 0 and 1", mask.name));
        let has_floats = self.inputs.iter().any(|it| it.format.dtype().is_float());
        let has_open_sizes = live.iter().any(|&id| net.fixed_shape(id).is_none());
        let looks_up = live.iter().any(|&id| match net[id].op {
            Op::Gather(_) | Op::Locate(_) => {
                let indices = &net[net[id].args[1]];
                !indices.is_known && !matches!(indices.op, Op::Within(_))
            }
            _ => false,
        });
        let recurs = net
            .sites
            .iter()
            .any(|site| matches!(&*site.op, "LSTM" | "GRU"));
        let general = [
            (
                has_open_sizes,
                "no tensor is empty, or has more than 2^36 elements",
            ),
            (
                has_floats,
                "no input holds a NaN, or an infinity that its range leaves out",
            ),
            (looks_up, "every index is in range"),
            (
                recurs,
                "rounding does not compound over the steps of a recurrent layer",
            ),
        ];
        let general = general.into_iter().filter(|&(applies, _)| applies);
        let general = general.map(|(_, words)| words.into());
        masks.chain(self.named_sizes(net)).chain(general).collect()
    }

    /// The sizes that are covered of each named dimension, where a promise or a table limits them.
    fn named_sizes(&self, net: &Net) -> Vec<String> {
        /// The limit on elements, which is stated anyway, seldom holds a size below this.
        const AMPLE: f64 = (1 << 16) as f64;
        let shapes = self.inputs.iter().flat_map(|input| &input.shape);
        let dims: BTreeSet<_> = shapes.flatten().flatten().collect();
        let describe = |dim: &Dim| {
            let (name, Interval { lo, hi }) = (dim.as_name()?, net.symbols.range(dim));
            (hi < AMPLE || self.dims.contains_key(name))
                .then(|| format!("`{name}` is from {lo} to {hi}"))
        };
        dims.into_iter().filter_map(describe).collect()
    }
}
