//! The shared memory of a cluster, which refuses accesses that no barrier orders.

use super::Misuse;
use actlow_codegen::Kernel;

pub(super) struct Shared {
    threads: usize,
    words_a_group: usize,
    words: Vec<Word>,
    /// Counts barriers of any kind.
    now: u64,
    /// When each group last met.
    group_met: Vec<u64>,
    /// When the whole cluster last met.
    cluster_met: u64,
}

#[derive(Clone)]
struct Word {
    value: u32,
    write: Option<Touch>,
    /// The reads since that write.
    reads: Vec<Touch>,
}

#[derive(Clone, Copy)]
struct Touch {
    lane: usize,
    time: u64,
}

impl Word {
    /// It reads as NaN, so that using it shows.
    const UNDEFINED: Self = Self {
        value: u32::MAX,
        write: None,
        reads: Vec::new(),
    };
}

impl Shared {
    pub(super) fn new(kernel: &Kernel) -> Self {
        let (groups, words_a_group) = (kernel.cluster as usize, kernel.shared_words as usize);
        Self {
            threads: kernel.threads as usize,
            words_a_group,
            words: vec![Word::UNDEFINED; groups * words_a_group],
            now: 0,
            group_met: vec![0; groups],
            cluster_met: 0,
        }
    }

    /// Ends a cluster, and forgets what it wrote.
    pub(super) fn finish(&mut self) -> Result<(), Misuse> {
        for (position, word) in self.words.iter().enumerate() {
            let owner = position / self.words_a_group;
            let too_late =
                |read: &Touch| read.lane / self.threads != owner && read.time >= self.cluster_met;
            if word.reads.iter().any(too_late) {
                return Err(format!(
                    "group {owner} may end while another reads its memory"
                ));
            }
        }
        self.words.fill(Word::UNDEFINED);
        Ok(())
    }

    pub(super) fn meet_in_group(&mut self, group: usize) {
        self.now += 1;
        self.group_met[group] = self.now;
    }

    pub(super) fn meet_in_cluster(&mut self) {
        self.now += 1;
        self.cluster_met = self.now;
    }

    pub(super) fn read(&mut self, lane: usize, group: usize, index: u32) -> Result<u32, Misuse> {
        let position = self.position(group, index)?;
        self.check_ordered(self.words[position].write.as_slice(), lane, index)?;
        let word = &mut self.words[position];
        word.reads.push(Touch {
            lane,
            time: self.now,
        });
        Ok(word.value)
    }

    pub(super) fn write(&mut self, lane: usize, index: u32, value: u32) -> Result<(), Misuse> {
        let position = self.position(lane / self.threads, index)?;
        self.check_ordered(self.words[position].write.as_slice(), lane, index)?;
        self.check_ordered(&self.words[position].reads, lane, index)?;
        let word = &mut self.words[position];
        word.value = value;
        word.reads.clear();
        word.write = Some(Touch {
            lane,
            time: self.now,
        });
        Ok(())
    }

    fn position(&self, group: usize, index: u32) -> Result<usize, Misuse> {
        if group >= self.group_met.len() || index as usize >= self.words_a_group {
            return Err(format!("group {group} has no shared word {index}"));
        }
        Ok(group * self.words_a_group + index as usize)
    }

    fn check_ordered(&self, earlier: &[Touch], lane: usize, index: u32) -> Result<(), Misuse> {
        let group = lane / self.threads;
        let ordered = |touch: &&Touch| {
            touch.lane == lane
                || touch.time < self.cluster_met
                || touch.lane / self.threads == group && touch.time < self.group_met[group]
        };
        match earlier.iter().find(|touch| !ordered(touch)) {
            Some(touch) => Err(format!(
                "threads {} and {lane} race for shared word {index}",
                touch.lane
            )),
            None => Ok(()),
        }
    }
}
