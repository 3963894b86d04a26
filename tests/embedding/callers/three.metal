// Calls three pasted functions. Each element has 16 slots of 8 bytes for arguments, and as many for results.

struct Params { uint zero; };

#if FAST_MATH
#define ZERO , params.zero
#define MASKED_F16(bits) (bits)
#else
#define ZERO
#define MASKED_F16(bits) as_type<half>(ushort(bits))
#endif

kernel void caller(
    device const uint2* arguments [[buffer(0)]],
    device uint2* results [[buffer(1)]],
    constant Params& params [[buffer(2)]],
    uint3 element [[threadgroup_position_in_grid]]
) {
    device const uint2* a = arguments + 16 * element.x;
    device uint2* r = results + 16 * element.x;

    r[0].x = as_type<uint>(gelu_fn(as_type<float>(a[0].x) ZERO));

    half gate = as_type<half>(ushort(a[1].x));
    bfloat up = as_type<bfloat>(ushort(a[2].x));
    gated_fn_results gated = gated_fn(gate, up, as_type<float>(a[3].x), as_type<float>(a[4].x) ZERO);
    r[1].x = as_type<ushort>(gated.y_out0);
    r[2].x = as_type<ushort>(gated.z_out1);

    masked_fn_results masked =
        masked_fn(MASKED_F16(a[5].x), a[6].x != 0, int(a[7].x), as_type<long>(a[8]) ZERO);
    r[3].x = as_type<ushort>(masked.p_out0);
    r[4].x = as_type<uint>(masked.passed_out1);
    r[5].x = masked.is_low_out2;
    r[6].x = uint(masked.next_out3);
    r[7] = as_type<uint2>(masked.both_out4);
}
