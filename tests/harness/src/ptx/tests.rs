use super::{Kernel, validate};
use crate::Error;
use crate::emulator::Emulated;
use actlow_runtime::Launch;

/// A kernel for clusters of two blocks. `%r0` is the thread, `%r1` the block, `%r2` the address of
/// the thread's shared word, `%r3` that of the word 32 places away, and `%rd1` that of the
/// thread's word in the buffer.
fn kernel(threads: u32, body: &str) -> String {
    let text = format!(
        ".version 7.8
        .target sm_90
        .address_size 64
        .visible .entry test(
        .param .u64 y
        )
        .reqntid {threads}, 1, 1
        .reqnctapercluster 2, 1, 1
        {{
        .reg .pred %p<1>;
        .reg .b32 %r<100>;
        .reg .b64 %rd<2>;
        .shared .align 4 .b32 tile[64];
        mov.u32 %r0, %tid.x; mov.u32 %r1, %ctaid.x;
        mov.u32 %r2, tile; mad.lo.u32 %r2, %r0, 4, %r2; xor.b32 %r3, %r2, 128;
        ld.param.u64 %rd0, [y]; mad.wide.u32 %rd1, %r0, 4, %rd0;
        {body}
        ret;
        }}"
    );
    text.replace("; ", ";\n")
}

/// Runs one cluster of 64-thread blocks on a buffer of 64 words.
fn run(body: &str) -> Result<Vec<u32>, Error> {
    let mut memory = [0; 256];
    let launch = Launch {
        groups: [2, 1],
        kernel: 0,
        buffers: vec![0],
        params: vec![],
    };
    Kernel::compile(&kernel(64, body))?.launch(&launch, 64, &mut [&mut memory])?;
    let words = memory.as_chunks().0.iter();
    Ok(words.copied().map(u32::from_le_bytes).collect())
}

const SHARE: &str = "st.shared.b32 [%r2], %r0;";
const READ_OTHER_WARP: &str = "ld.shared.b32 %r4, [%r3];";
const READ_OTHER_BLOCK: &str = "xor.b32 %r5, %r1, 1; \
    mapa.shared::cluster.u32 %r5, %r2, %r5; ld.shared::cluster.b32 %r4, [%r5];";
const BARRIER: &str = "bar.sync 0;";
const CLUSTER_BARRIER: &str = "barrier.cluster.arrive; barrier.cluster.wait;";
const STORE: &str = "st.global.b32 [%rd1], %r4;";

#[test]
fn threads_exchange_values() {
    let shuffle = "shfl.sync.bfly.b32 %r4, %r0, 5, 31, 0xffffffff;";
    let share_block = "add.u32 %r4, %r1, 7; st.shared.b32 [%r2], %r4;";
    let across = [
        share_block,
        CLUSTER_BARRIER,
        READ_OTHER_BLOCK,
        CLUSTER_BARRIER,
        STORE,
    ];
    for (steps, ends) in [
        (&[shuffle, STORE][..], [5, 58]),
        (&[SHARE, BARRIER, READ_OTHER_WARP, STORE], [32, 31]),
        // Block 1 stores last, what it read of block 0.
        (&across, [7, 7]),
    ] {
        let body = steps.join(" ");
        let y = run(&body).unwrap();
        assert_eq!([y[0], y[63]], ends, "{body}");
    }
}

#[test]
fn what_a_gpu_might_get_wrong_is_refused() {
    let some = "setp.lt.u32 %p0, %r0, 16; @%p0";
    for (steps, cause) in [
        (&["sin.approx.f32 %r4, %r0;"][..], "unknown"),
        (&["add.f32 %r4, %r0, %r0;"], "unknown"),
        (&["mov.u32 %r4, %clock;"], "unknown"),
        (&["ld.global.v2.b32 {%r4, %r5}, [%rd1];"], "misaligned"),
        (&["mad.wide.u32 %rd1, 1, 4, %rd1;", STORE], "out-of-bounds"),
        (&["add.u32 %r2, %r2, 4;", SHARE], "out-of-bounds"),
        (&[READ_OTHER_WARP], "unsynchronised read"),
        (&[SHARE, READ_OTHER_WARP], "unsynchronised read"),
        (
            &[SHARE, BARRIER, some, READ_OTHER_WARP, "@!%p0", SHARE],
            "unsynchronised write",
        ),
        (&[SHARE, BARRIER, READ_OTHER_BLOCK], "unsynchronised read"),
        (
            &[SHARE, CLUSTER_BARRIER, READ_OTHER_BLOCK],
            "unsynchronised exit",
        ),
        (&[some, BARRIER], "diverge"),
        (
            &[some, "shfl.sync.bfly.b32 %r4, %r0, 1, 31, 0xffffffff;"],
            "diverge",
        ),
    ] {
        let body = steps.join(" ");
        let error = run(&body).expect_err(&body).to_string();
        assert!(error.contains(cause), "{body}: {error}");
    }
}

#[test]
#[cfg_attr(target_os = "macos", ignore = "there is no ptxas for macOS")]
fn a_spill_or_a_bad_instruction_fails_validation() {
    // A block of 1024 has 64 registers for each thread.
    let each = |access: &str| {
        let access = |word: u32| access.replace('#', &word.to_string());
        (4..100).map(access).collect::<String>()
    };
    let loads = each("ld.volatile.global.b32 %r#, [%rd1]; ");
    let stores = each("st.volatile.global.b32 [%rd1], %r#; ");
    let crowded = loads + &stores;
    validate(&kernel(64, &crowded)).unwrap();
    for (body, cause) in [(&*crowded, "spills"), ("ex2.f32 %r4, %r0;", "approx")] {
        let error = validate(&kernel(1024, body)).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
