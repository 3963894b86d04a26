// Gives the compiler every chance to simplify (a + b) - a across the edge of a pasted function.

struct Params { uint zero; };

kernel void caller(
    device const float* arguments [[buffer(0)]],
    device float* results [[buffer(1)]],
    constant Params& params [[buffer(2)]]
) {
    float a = arguments[0], b = arguments[1];
    results[0] = minus_fn(a + b, a, params.zero);
    results[1] = plus_fn(a, b, params.zero) - a;
    results[2] = minus_fn(plus_fn(a, b, params.zero), a, params.zero);
    results[3] = kept_minus_fn(a + b, a, params.zero);
    results[4] = kept_plus_fn(a, b, params.zero) - a;
}
