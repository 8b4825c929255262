//! From a chunk's keys for stacks to the profile's ids.

use foldhash::HashMap;

/// In the dense table.
const ABSENT: u32 = u32::MAX;
const REFUSED: u32 = u32::MAX - 1;

/// Every sample looks up its stack. Most writers count their keys up, and then a plain table does, which is a
/// fraction of a hash map's size and so misses the CPU's caches far less.
pub enum StackKeys {
    Dense { first: u64, ids: Vec<u32> },
    Sparse(HashMap<u64, Option<u32>>),
}

impl StackKeys {
    /// Nothing stands for a stack that the filter refuses.
    pub fn new(entries: Vec<(u64, Option<u32>)>) -> Self {
        let keys = || entries.iter().map(|&(key, _)| key);
        let (first, last) = (keys().min().unwrap_or(0), keys().max().unwrap_or(0));
        if (last - first) / 8 > entries.len() as u64 {
            return Self::Sparse(entries.into_iter().collect());
        }
        let mut ids = vec![ABSENT; (last - first) as usize + 1];
        entries.into_iter().for_each(|(key, id)| ids[(key - first) as usize] = id.unwrap_or(REFUSED));
        Self::Dense { first, ids }
    }

    #[inline]
    pub fn get(&self, key: u64) -> Option<Option<u32>> {
        match self {
            Self::Dense { first, ids } => {
                let id = *ids.get(key.wrapping_sub(*first) as usize).filter(|&&id| id != ABSENT)?;
                Some((id != REFUSED).then_some(id))
            }
            Self::Sparse(ids) => ids.get(&key).copied(),
        }
    }
}
