//! Small kernels written by hand, most of them wrong in a way that no schedule should be.

use super::*;
use crate::{Buffer, Launch};
use Operand::U32;
use Statement::{Barrier, If, Let, Share};
use actlow_codegen::kernel::{
    self, Expr, Operand, Scalar, Scope, Statement, Var, Variable, WordOp,
};
use actlow_codegen::manifest::Access;
use actlow_ir::Target;
use std::collections::BTreeSet;

const THREAD: Operand = Operand::Var(Var(0));
const A: Operand = Operand::Var(Var(1));
const B: Operand = Operand::Var(Var(2));

fn set_a(expr: Expr) -> Statement {
    Let(Var(1), expr)
}

fn set_b(expr: Expr) -> Statement {
    Let(Var(2), expr)
}

fn word_at(index: Operand) -> kernel::Address {
    kernel::Address {
        buffer: 0,
        width: 4,
        index,
        ahead: 0,
    }
}

fn share_thread() -> Statement {
    Share {
        index: THREAD,
        value: THREAD,
    }
}

/// Runs one cluster of groups of four threads, each of which ends by storing `B` at its position in
/// its group.
fn run(cluster: u32, body: impl IntoIterator<Item = Statement>) -> Result<[u32; 4], String> {
    run_grid(cluster, 1, None, body)
}

/// The same, for several clusters, in an order that a seed may shuffle.
fn run_grid(
    cluster: u32,
    clusters: u32,
    shuffle: Option<u64>,
    body: impl IntoIterator<Item = Statement>,
) -> Result<[u32; 4], String> {
    let variable = Variable {
        ty: Scalar::U32,
        mutable: true,
        node: None,
    };
    let start = [Let(Var(0), Expr::Thread), set_b(Expr::Copy(U32(0)))];
    let end = Statement::Store(word_at(THREAD), [B].into_iter().collect());
    let kernel = Kernel {
        name: "test".into(),
        summary: String::new(),
        threads: 4,
        cluster,
        shared_words: 4,
        registers: None,
        bind_group: 0,
        first_binding: 0,
        buffers: vec![kernel::Buffer {
            name: "y".into(),
            access: Access::Write,
            width: 4,
            atomic: false,
        }],
        params: Vec::new(),
        variables: vec![variable; 3],
        body: start.into_iter().chain(body).chain([end]).collect(),
    };
    let mut job = Job {
        buffers: vec![Buffer {
            bytes: vec![0; 16],
            is_result: true,
        }],
        launches: vec![Launch {
            kernel: 0,
            buffers: vec![0],
            params: Vec::new(),
            groups: [cluster * clusters, 1],
        }],
    };
    match Simulator::new(Machine::new(&Target::ptx(90), None), shuffle).run(&[kernel], &mut job) {
        Ok(_) => Ok(bytemuck::pod_read_unaligned(&job.buffers[0].bytes)),
        Err(Error::Kernel { cause, .. }) => Err(cause),
        Err(other) => panic!("{other}"),
    }
}

#[track_caller]
fn refuses(cluster: u32, body: impl IntoIterator<Item = Statement>, cause: &str) {
    assert_eq!(run(cluster, body), Err(cause.into()));
}

#[test]
fn threads_branch_and_loop_on_their_own() {
    let odd = set_a(Expr::Word(WordOp::And, THREAD, U32(1)));
    let branch = If(A, vec![Statement::Set(Var(2), U32(7))]);
    assert_eq!(run(1, [odd, branch]), Ok([0, 7, 0, 7]));
    let triangle = Statement::For {
        counter: Var(1),
        count: THREAD,
        body: vec![
            set_a(Expr::Word(WordOp::Add, B, THREAD)),
            Statement::Set(Var(2), A),
        ],
    };
    assert_eq!(run(1, [triangle]), Ok([0, 1, 4, 9]));
}

#[test]
fn a_shuffle_needs_its_partner() {
    let shuffle = |mask| set_b(Expr::Shuffle(THREAD, mask));
    assert_eq!(run(1, [shuffle(2)]), Ok([2, 3, 0, 1]));
    refuses(1, [shuffle(4)], "it shuffles with thread 4 of 4");
    let divergent = If(THREAD, vec![shuffle(1)]);
    refuses(
        1,
        [divergent],
        "only some threads of a group reach a shuffle",
    );
}

#[test]
fn shared_memory_needs_barriers_both_ways() {
    let read = || set_b(Expr::Shared(U32(3)));
    let meet = || Barrier(Scope::Group);
    assert_eq!(run(1, [share_thread(), meet(), read()]), Ok([3; 4]));
    refuses(
        1,
        [share_thread(), read()],
        "threads 3 and 0 race for shared word 3",
    );
    let overwritten = [share_thread(), meet(), read(), share_thread()];
    refuses(1, overwritten, "threads 0 and 3 race for shared word 3");
    let divergent = If(THREAD, vec![meet()]);
    refuses(
        1,
        [divergent],
        "only some threads of a group reach a barrier",
    );
}

#[test]
fn another_groups_memory_needs_cluster_barriers() {
    let read = || {
        set_b(Expr::Remote {
            rank: U32(0),
            index: U32(2),
        })
    };
    let meet = || Barrier(Scope::Cluster);
    assert_eq!(run(2, [share_thread(), meet(), read(), meet()]), Ok([2; 4]));
    let too_narrow = [share_thread(), Barrier(Scope::Group), read()];
    refuses(2, too_narrow, "threads 2 and 4 race for shared word 2");
    let unguarded = [share_thread(), meet(), read()];
    refuses(
        2,
        unguarded,
        "group 0 may end while another reads its memory",
    );
}

#[test]
fn memory_has_bounds_and_an_alignment() {
    let load = |address| Statement::Load([Var(2)].into_iter().collect(), address);
    let past = "it touches 4 bytes from byte 16 of `y`, which has 16";
    refuses(1, [load(word_at(U32(4)))], past);
    let wide = kernel::Address {
        width: 8,
        ..word_at(U32(0))
    };
    refuses(1, [load(wide)], "`y` is not aligned for 8 bytes");
    refuses(
        1,
        [set_b(Expr::Shared(U32(4)))],
        "group 0 has no shared word 4",
    );
}

#[test]
fn undefined_word_arithmetic_is_refused_only_where_it_runs() {
    let divide = || set_b(Expr::Word(WordOp::Div, U32(6), THREAD));
    assert_eq!(run(1, [If(THREAD, vec![divide()])]), Ok([0, 6, 3, 2]));
    refuses(
        1,
        [divide()],
        "a word's Div has an operand for which it is undefined",
    );
}

#[test]
fn a_shuffle_lets_any_group_or_thread_win_a_race() {
    let winners = |clusters, body: &[Statement], seeds: &[Option<u64>]| {
        let first_word = |&seed| run_grid(1, clusters, seed, body.to_vec()).unwrap()[0];
        BTreeSet::from_iter(seeds.iter().map(first_word))
    };
    let groups = [set_b(Expr::Group(0))];
    // Every thread takes itself for the first, and so stores at its place.
    let threads = [set_b(Expr::Copy(THREAD)), Statement::Set(Var(0), U32(0))];
    let seeds = Vec::from_iter((0..32).map(Some));
    for (clusters, body) in [(4, &groups[..]), (1, &threads)] {
        assert_eq!(winners(clusters, body, &[None]), [3].into());
        assert_eq!(winners(clusters, body, &seeds), [0, 1, 2, 3].into());
    }
}
