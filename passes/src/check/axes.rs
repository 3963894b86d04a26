//! Which axes of a graph's tensors run along with one another.

use actlow_ir::{Dim, Type};

/// The pairs of axes, before and after a reshape, along which positions stay the same.
pub fn kept_by_reshape(from: &Type, to: &Type) -> Vec<(usize, usize)> {
    let same = |a: usize, b: usize| {
        from.shape[a] == to.shape[b]
            && Dim::product(&from.shape[..a]) == Dim::product(&to.shape[..b])
    };
    let partner = |a| Some((a, to.varying().iter().find(|&b| same(a, b))?));
    from.varying().iter().filter_map(partner).collect()
}
