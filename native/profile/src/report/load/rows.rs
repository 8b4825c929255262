//! Adding up the samples of one measure.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::report::Row;

/// Rows are merged this many at a time: in a tight loop the CPU waits for several cache misses at once.
const BATCH: usize = 256;
const NONE: u32 = u32::MAX;

#[derive(Default)]
pub struct Rows {
    rows: Vec<Row>,
    pending: Vec<Row>,
    /// For each stack. Most have only one row, which then needs no hashing.
    first_rows: Vec<u32>,
    /// The other rows, each with its hash so that growing reads no row again.
    index: HashTable<(u32, u32)>,
    hasher: RandomState,
}

fn key(row: &Row) -> (u32, u32, u32) {
    (row.stack, row.context, row.bucket)
}

/// The table goes by both the high and the low bits of a hash.
fn widen(hash: u32) -> u64 {
    u64::from(hash) << u32::BITS | u64::from(hash)
}

impl Rows {
    pub fn count(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn add(&mut self, row: Row) {
        self.pending.push(row);
        if self.pending.len() == BATCH {
            self.merge_pending();
        }
    }

    pub fn finish(mut self) -> Vec<Row> {
        self.merge_pending();
        self.rows
    }

    /// Joins the time buckets in pairs.
    pub fn coarsen(&mut self) {
        for row in std::mem::take(self).finish() {
            self.add(Row { bucket: row.bucket / 2, ..row });
        }
    }

    fn merge_pending(&mut self) {
        let Self { rows, pending, first_rows, index, hasher } = self;
        let stacks = pending.iter().map(|row| row.stack as usize + 1).max().unwrap_or(0);
        first_rows.resize(stacks.max(first_rows.len()), NONE);
        for row in pending.drain(..) {
            let new = rows.len() as u32;
            let is_same = |known: u32| key(&rows[known as usize]) == key(&row);
            let first = &mut first_rows[row.stack as usize];
            let found = if *first == NONE {
                *first = new;
                new
            } else if is_same(*first) {
                *first
            } else {
                let hash = hasher.hash_one(key(&row)) as u32;
                let entry = index.entry(widen(hash), |&(_, known)| is_same(known), |&(hash, _)| widen(hash));
                entry.or_insert((hash, new)).get().1
            };
            match rows.get_mut(found as usize) {
                Some(known) => known.tally += row.tally,
                None => rows.push(row),
            }
        }
    }
}
