//! The threads that share a row, and how they exchange partial results.
//!
//! With shuffles, every exchange combines neighbours first, so the tree depends on the number of
//! members and not on how many rows share their group.

use super::limits::Limits;
use crate::emit::{Code, Element, Monoid, ZERO};
use crate::kernel::{Expr, LANES, Operand, Scope};
use std::ops::Range;

/// The most partial results that each thread reads for itself rather than share the work.
const FEW_WITH_SHUFFLES: u32 = 4;
const FEW_WITHOUT: u32 = 16;

/// How the threads of a cluster divide into teams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Formation {
    /// A team's threads in one group.
    pub members: u32,
    /// The teams in a group.
    pub teams: u32,
    /// The groups that a team spans.
    pub cluster: u32,
    /// Whether neighbouring threads take neighbouring rows, because those are adjacent in memory.
    pub across: bool,
}

impl Formation {
    pub fn threads(self) -> u32 {
        self.members * self.teams
    }

    /// A team's threads in all its groups.
    pub fn size(self) -> u32 {
        self.members * self.cluster
    }

    /// The distance between members' thread numbers.
    fn spacing(self) -> u32 {
        if self.across { self.teams } else { 1 }
    }
}

/// One thread's place in a [`Formation`].
pub(super) struct Team {
    pub formation: Formation,
    /// Which of its group's teams it is in.
    pub number: Operand,
    /// Its position among the members in its group.
    pub member: Operand,
    /// Its group's position in the cluster.
    pub rank: Operand,
    /// The members that it reaches by shuffles, itself included.
    reach: u32,
    shuffles: bool,
    /// The shared words for its exchanges.
    shared: Range<u32>,
    /// The first of those that no thread may still be reading.
    free: u32,
}

pub(super) type Partial = (Monoid, Element);

impl Team {
    pub fn new(code: &mut Code, limits: &Limits, formation: Formation, group: Operand) -> Self {
        let thread = code.eval(Expr::Thread);
        let Formation { members, teams, .. } = formation;
        let (number, member) = match formation.across {
            _ if teams == 1 => (ZERO, thread),
            _ if members == 1 => (thread, ZERO),
            true => (code.rem(thread, teams), code.div(thread, teams)),
            false => (code.div(thread, members), code.rem(thread, members)),
        };
        // Members that lie apart would seldom meet in a narrow subgroup.
        let shuffles = limits.lanes >= if formation.across { LANES } else { 2 };
        let reach = if shuffles {
            limits.lanes / formation.spacing()
        } else {
            1
        };
        Self {
            formation,
            number,
            member,
            rank: code.rem(group, formation.cluster),
            reach: reach.clamp(1, members),
            shuffles,
            shared: 0..limits.shared_words,
            free: 0,
        }
    }

    /// The first of `words` shared words that the team has to itself. It must precede any exchange.
    pub fn set_aside(&mut self, code: &mut Code, words: u32) -> Operand {
        let first = code.mad(self.number, words, self.shared.start);
        self.shared.start += words * self.formation.teams;
        self.free = self.shared.start;
        code.reserve_shared(self.free);
        first
    }

    /// The thread's position among all of the team's.
    pub fn position(&self, code: &mut Code) -> Operand {
        code.mad(self.rank, self.formation.members, self.member)
    }

    /// Combines each partial result across the team, and gives every member the same totals.
    pub fn reduce(&mut self, code: &mut Code, mut partials: Vec<Partial>) -> Vec<Element> {
        self.butterfly(code, &mut partials, self.reach);
        let parts = self.formation.members / self.reach;
        // An element has up to two words.
        let at_once = self.shared.len() as u32 / (2 * parts * self.formation.teams);
        for batch in partials.chunks_mut(at_once as usize) {
            if parts > 1 {
                self.across_group(code, batch, parts);
            }
        }
        if self.formation.cluster > 1 {
            self.across_cluster(code, &mut partials);
        }
        partials.into_iter().map(|(_, total)| total).collect()
    }

    /// Must follow the last exchange: a group's shared memory goes when it ends, and others may be
    /// reading it. The barrier waits for earlier stores, so it is best placed before them.
    pub fn disband(&self, code: &mut Code) {
        if self.formation.cluster > 1 {
            code.barrier(Scope::Cluster);
        }
    }

    fn butterfly(&self, code: &mut Code, partials: &mut [Partial], members: u32) {
        for step in 0..members.ilog2() {
            let mask = self.formation.spacing() << step;
            for (monoid, own) in partials.iter_mut() {
                let other = own
                    .iter()
                    .map(|&x| code.eval(Expr::Shuffle(x, mask)))
                    .collect();
                *own = if monoid.commutes(code) {
                    monoid.combine(code, own, &other)
                } else {
                    let place = code.rem(self.member, 2 << step);
                    let leads = code.lt(place, 1 << step);
                    let first = code.choose(leads, own, &other);
                    let second = code.choose(leads, &other, own);
                    monoid.combine(code, &first, &second)
                };
            }
        }
    }

    fn across_group(&mut self, code: &mut Code, partials: &mut [Partial], parts: u32) {
        let board = self.board(code, partials, parts);
        let (part, lane) = (
            code.div(self.member, self.reach),
            code.rem(self.member, self.reach),
        );
        let speaks = code.eq(lane, 0);
        code.when(speaks, |code| board.write(code, part, partials));
        code.barrier(Scope::Group);
        let mut left = parts;
        if !self.shuffles && parts > FEW_WITHOUT {
            // Each of a few threads combines a stride of the parts into the first of them.
            left = 1 << (parts.ilog2() / 2);
            let helps = code.lt(self.member, left);
            code.when(helps, |code| {
                let stride: Vec<_> = (0..parts / left)
                    .map(|nth| code.add(self.member, nth * left))
                    .collect();
                let mut combined = partials.to_vec();
                combine(code, &mut combined, &stride, |code, part, word| {
                    board.read(code, part, word)
                });
                board.write(code, self.member, &combined);
            });
            code.barrier(Scope::Group);
        }
        self.gather(code, partials, left, |code, part, word| {
            board.read(code, part, word)
        });
    }

    fn across_cluster(&mut self, code: &mut Code, partials: &mut [Partial]) {
        let board = self.board(code, partials, 1);
        let speaks = code.eq(self.member, 0);
        code.when(speaks, |code| board.write(code, ZERO, partials));
        code.barrier(Scope::Cluster);
        self.gather(
            code,
            partials,
            self.formation.cluster,
            |code, rank, word| {
                let index = board.index(code, ZERO, word);
                code.eval(Expr::Remote { rank, index })
            },
        );
    }

    /// Replaces `partials` by the combination of `parts` that `read` gives.
    fn gather(
        &self,
        code: &mut Code,
        partials: &mut [Partial],
        parts: u32,
        read: impl Fn(&mut Code, Operand, u32) -> Operand,
    ) {
        let readers = if parts <= FEW_WITH_SHUFFLES {
            1
        } else {
            self.reach.min(parts)
        };
        let (reader, each) = (code.rem(self.member, readers), parts / readers);
        let own: Vec<_> = (0..each).map(|nth| code.mad(reader, each, nth)).collect();
        combine(code, partials, &own, read);
        self.butterfly(code, partials, readers);
    }

    /// For each member, the combination of the members before it, and then that of them all.
    pub fn scan(&mut self, code: &mut Code, monoid: Monoid, own: Element) -> [Element; 2] {
        let members = self.formation.members;
        let mut partials = [(monoid, own)];
        // Taking turns between two boards saves a barrier at each step.
        let boards = [(); 2].map(|()| self.board(code, &partials, members));
        let steps = members.ilog2();
        let read = |code: &mut Code, board: Board, part: Operand, words: usize| {
            let words: Element = (0..words as u32)
                .map(|word| board.read(code, part, word))
                .collect();
            monoid.typed(code, words)
        };
        let earlier = |code: &mut Code, step: u32, distance: u32, partials: &[Partial]| {
            let board = boards[step as usize % 2];
            board.write(code, self.member, partials);
            code.barrier(Scope::Group);
            let back = code.min(self.member, distance);
            let part = code.sub(self.member, back);
            let other = read(code, board, part, partials[0].1.len());
            let (is_first, padding) = (code.lt(self.member, distance), monoid.padding(code));
            code.choose(is_first, &padding, &other)
        };
        for step in 0..steps {
            let other = earlier(code, step, 1 << step, &partials);
            partials[0].1 = monoid.combine(code, &other, &partials[0].1);
        }
        let before = earlier(code, steps, 1, &partials);
        let total = read(
            code,
            boards[steps as usize % 2],
            (members - 1).into(),
            before.len(),
        );
        code.barrier(Scope::Group);
        [before, total]
    }

    /// Shared memory for `parts` copies of `partials` in each team.
    fn board(&mut self, code: &mut Code, partials: &[Partial], parts: u32) -> Board {
        let Formation {
            teams,
            cluster,
            across,
            ..
        } = self.formation;
        let words: usize = partials.iter().map(|(_, element)| element.len()).sum();
        let size = words as u32 * parts * teams;
        if self.free + size > self.shared.end {
            code.barrier(if cluster > 1 {
                Scope::Cluster
            } else {
                Scope::Group
            });
            self.free = self.shared.start;
        }
        // Neighbouring threads meet neighbouring banks.
        let (team_stride, part_stride) = if across { (1, teams) } else { (parts, 1) };
        let start = code.mad(self.number, team_stride, self.free);
        self.free += size;
        code.reserve_shared(self.free);
        Board {
            start,
            part_stride,
            word_stride: parts * teams,
        }
    }
}

/// Replaces each of `partials` by the combination of some `parts`, given a part and a word to `read`.
fn combine(
    code: &mut Code,
    partials: &mut [Partial],
    parts: &[Operand],
    read: impl Fn(&mut Code, Operand, u32) -> Operand,
) {
    let mut first = 0;
    for (monoid, element) in partials {
        let words = first..first + element.len() as u32;
        first = words.end;
        let each = parts.iter().map(|&part| {
            let words: Element = words.clone().map(|word| read(code, part, word)).collect();
            monoid.typed(code, words)
        });
        let each = each.collect();
        *element = monoid.tree(code, each);
    }
}

/// One team's share of a stretch of shared memory.
#[derive(Clone, Copy)]
struct Board {
    start: Operand,
    part_stride: u32,
    word_stride: u32,
}

impl Board {
    fn index(self, code: &mut Code, part: Operand, word: u32) -> Operand {
        let first = code.mad(part, self.part_stride, self.start);
        code.add(first, word * self.word_stride)
    }

    fn read(self, code: &mut Code, part: Operand, word: u32) -> Operand {
        let index = self.index(code, part, word);
        code.eval(Expr::Shared(index))
    }

    fn write(self, code: &mut Code, part: Operand, partials: &[Partial]) {
        for (word, &value) in (0..).zip(partials.iter().flat_map(|(_, element)| element)) {
            let index = self.index(code, part, word);
            code.share(index, value);
        }
    }
}
