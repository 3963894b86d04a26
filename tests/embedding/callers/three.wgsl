// Calls three pasted functions. Each element has 16 slots of 8 bytes for arguments, and as many for results.

@group(0) @binding(0) var<storage, read_write> arguments: array<array<vec2u, 16>>;
@group(0) @binding(1) var<storage, read_write> results: array<array<vec2u, 16>>;
@group(0) @binding(2) var<uniform> zero: u32;

@compute @workgroup_size(1)
fn caller(@builtin(workgroup_id) element: vec3u) {
    let a = arguments[element.x];
    let r = &results[element.x];

    (*r)[0].x = bitcast<u32>(gelu_fn(bitcast<f32>(a[0].x), zero));

    // The high half of a word may hold the next element.
    let gated = gated_fn(a[1].x | 0xffff0000u, a[2].x | 0xffff0000u, bitcast<f32>(a[3].x), bitcast<f32>(a[4].x), zero);
    (*r)[1].x = gated.y_out0;
    (*r)[2].x = gated.z_out1;

    let masked = masked_fn(a[5].x | 0xffff0000u, a[6].x != 0u, bitcast<i32>(a[7].x), a[8], zero);
    (*r)[3].x = masked.p_out0;
    (*r)[4].x = masked.passed_out1;
    (*r)[5].x = u32(masked.is_low_out2);
    (*r)[6].x = bitcast<u32>(masked.next_out3);
    (*r)[7] = masked.both_out4;
}
