//! Time buckets and pauses, in bounded memory.

use std::ops::Range;

use crate::report::{Bucket, Pause, Pauses, Timeline};

impl Timeline {
    /// Joins the buckets in pairs.
    pub(super) fn coarsen(&mut self) {
        self.width *= 2;
        let join = |pair: &[Bucket]| {
            pair.iter().fold(Bucket::default(), |mut sum, bucket| {
                sum.ledger += bucket.ledger;
                sum.gc = sum.gc.saturating_add(bucket.gc);
                sum.safepoints = sum.safepoints.saturating_add(bucket.safepoints);
                sum
            })
        };
        self.buckets = self.buckets.chunks(2).map(join).collect();
    }

    /// The bucket of a time since the start. What lies beyond the end goes to the last.
    #[inline]
    pub(super) fn bucket(&self, time: u64) -> usize {
        (self.buckets.len() - 1).min((time / self.width) as usize)
    }

    /// Gives each bucket that a stretch of time touches its share of that stretch.
    pub(super) fn spread(&mut self, stretch: Range<u64>, mut add: impl FnMut(&mut Bucket, f64)) {
        let (first, last) = (self.bucket(stretch.start), self.bucket(stretch.end));
        if first == last {
            return add(&mut self.buckets[first], 1.0);
        }
        let mut from = stretch.start;
        for index in first..=last {
            let to = if index == last { stretch.end } else { (index as u64 + 1) * self.width };
            add(&mut self.buckets[index], (to - from) as f64 / (stretch.end - stretch.start) as f64);
            from = to;
        }
    }
}

impl Pauses {
    /// `weight` is more than the duration if the pause also stands for others that were throttled away.
    pub(super) fn add(&mut self, pause: Pause, weight: u64) {
        self.count += 1;
        self.total = self.total.saturating_add(weight);
        self.longest.push(pause);
        if self.longest.len() >= 2 * Self::KEPT {
            self.trim();
        }
    }

    pub(super) fn trim(&mut self) {
        self.longest.sort_unstable_by(|a, b| b.cmp(a));
        self.longest.truncate(Self::KEPT);
    }
}
