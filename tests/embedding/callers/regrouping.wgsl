// Gives the compiler every chance to simplify (a + b) - a across the edge of a pasted function.

struct Params { zero: u32 }

@group(0) @binding(0) var<storage, read_write> arguments: array<f32>;
@group(0) @binding(1) var<storage, read_write> results: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;

@compute @workgroup_size(1)
fn caller() {
    let a = arguments[0];
    let b = arguments[1];
    results[0] = minus_fn(a + b, a, params.zero);
    results[1] = plus_fn(a, b, params.zero) - a;
    results[2] = minus_fn(plus_fn(a, b, params.zero), a, params.zero);
    results[3] = kept_minus_fn(a + b, a, params.zero);
    results[4] = kept_plus_fn(a, b, params.zero) - a;
}
