use super::{Kernel, SAFE_PRAGMAS, validate};
use crate::emulator::Emulated;
use actlow_runtime::Launch;

fn kernel(body: &str) -> String {
    format!(
        "#include <metal_stdlib>
        using namespace metal;
        kernel void test(
            device float* y [[buffer(0)]],
            constant uint& n [[buffer(1)]],
            uint id [[thread_index_in_threadgroup]]
        ) {{
            threadgroup float tile[64];
            {body}
        }}"
    )
}

fn run(body: &str) -> Result<Vec<f32>, String> {
    run_text(&kernel(body))
}

/// Runs 64 threads on the numbers from 0 to 64.
fn run_text(text: &str) -> Result<Vec<f32>, String> {
    let mut memory: Vec<_> = (0..=64_u8)
        .flat_map(|i| f32::from(i).to_le_bytes())
        .collect();
    let launch = Launch {
        groups: [1, 1],
        kernel: 0,
        buffers: vec![0],
        params: vec![1],
    };
    let kernel = Kernel::compile(text).unwrap();
    let ran = kernel.launch(&launch, 64, &mut [&mut memory]);
    ran.map_err(|error| error.to_string())?;
    let words = memory.as_chunks().0.iter();
    Ok(words.copied().map(f32::from_le_bytes).collect())
}

#[test]
fn what_only_clang_accepts_is_refused() {
    validate(&kernel("tile[id] = y[id]; y[id] = tile[n] * 0.5f;")).unwrap();
    for (body, cause) in [
        ("double wide = 1;", "poisoned"),
        ("y[id] = float(y[id] * 0.1);", "double-promotion"),
        ("device float* alias = tile;", "cannot initialize"),
        ("thread float* alias = y;", "cannot initialize"),
        ("y[id] = *(device const float*)&n;", "old-style"),
        (
            "y[id] = *reinterpret_cast<device const float*>(&n);",
            "not allowed",
        ),
        ("n = 1;", "const"),
        ("y[id] = max(y[id], 0);", "ambiguous"),
        ("y[id] = fast::erf(y[id]);", "no member named 'erf'"),
        ("y[id] = expf(y[id]);", "undeclared"),
        ("y[id] = float(simd_shuffle_xor(long(id), 1));", "size"),
    ] {
        let error = validate(&kernel(body)).expect_err(body).to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn threads_meet_at_shuffles_and_barriers() {
    let body = "tile[id] = simd_shuffle_xor(y[id], 1);
        threadgroup_barrier(mem_flags::mem_threadgroup);
        y[id] = tile[63u - id];";
    let y = run(body).unwrap();
    assert_eq!([y[0], y[1], y[63], y[64]], [62.0, 63.0, 1.0, 64.0]);
}

#[test]
fn undefined_behaviour_is_caught() {
    for (body, cause) in [
        ("tile[id + n] = 0.0f;", "signal"),
        ("*(device uint4*)(y + n) = uint4(id, id, id, id);", "signal"),
        (
            "if (id < 7u) y[id] = simd_shuffle_xor(y[id], 1);",
            "diverge",
        ),
        (
            "if (id < 32u) threadgroup_barrier(mem_flags::mem_threadgroup);",
            "diverge",
        ),
    ] {
        let error = run(body).expect_err(body);
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn math_is_fast_unless_the_kernel_asks_otherwise() {
    let text = kernel("float big = y[64] * 1e7f; y[id] = (big + y[id]) - big;");
    assert_eq!(run_text(&text).unwrap()[1], 1.0);
    assert_eq!(run_text(&format!("{SAFE_PRAGMAS}{text}")).unwrap()[1], 0.0);
}

/// Reports from Apple GPUs give 0 from 43.67 to 44.36, and NaN above.
#[test]
fn the_fast_tanh_fails_where_apples_does() {
    let y = run("y[id] = fast::tanh(y[id]);").unwrap();
    assert_eq!([y[10], y[44]], [1.0, 0.0]);
    assert!(y[43] > 0.99 && y[45].is_nan());
    assert_eq!(run("y[id] = precise::tanh(y[id]);").unwrap()[45], 1.0);
}
