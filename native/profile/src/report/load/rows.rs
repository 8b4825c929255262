//! Adding up the samples of one measure.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::report::Row;

#[derive(Default)]
pub struct Rows {
    pub rows: Vec<Row>,
    index: HashTable<u32>,
    hasher: RandomState,
}

fn key(row: &Row) -> (u32, u32, u32) {
    (row.stack, row.context, row.bucket)
}

impl Rows {
    #[inline]
    pub fn add(&mut self, row: Row) {
        let Self { rows, index, hasher } = self;
        let hash = hasher.hash_one(key(&row));
        if let Some(&known) = index.find(hash, |&known| key(&rows[known as usize]) == key(&row)) {
            rows[known as usize].tally += row.tally;
        } else {
            index.insert_unique(hash, rows.len() as u32, |&known| hasher.hash_one(key(&rows[known as usize])));
            rows.push(row);
        }
    }

    /// Joins the time buckets in pairs.
    pub fn coarsen(&mut self) {
        self.index.clear();
        for row in std::mem::take(&mut self.rows) {
            self.add(Row { bucket: row.bucket / 2, ..row });
        }
    }
}
