//! Sorting stacks. They share long beginnings, which a sort by comparisons would read again and again; this one reads
//! each frame once, a few at a time.

/// A stack's place in the order.
#[derive(Clone, Copy, Default)]
pub struct Ranked {
    pub index: u32,
    /// It has at least this many frames in common with the stack before it.
    pub shared: u32,
}

/// A key holds this many bits of frames, above the stack's index.
const KEY_BITS: u32 = u128::BITS - u32::BITS;

/// How many items to [`prefetch`] at a time.
pub const BATCH: usize = 64;

/// Reads values only to bring them into the cache. In so tight a loop the CPU waits for many misses at once.
pub fn prefetch(values: impl Iterator<Item = u32>) {
    std::hint::black_box(values.fold(0, |all, value| all | value));
}

/// In lexicographic order. Equal stacks keep theirs.
pub fn sort(stacks: &[&[u32]], frame_count: usize) -> Vec<Ranked> {
    // In a key a frame is its id plus 1, and 0 is the end of the stack.
    let bits = frame_count.max(1).ilog2() + 1;
    let step = (KEY_BITS / bits) as usize;
    let mut keys: Vec<u128> = (0..stacks.len() as u128).collect();
    let mut shared = vec![0; stacks.len()];
    let mut unsorted = vec![(0..stacks.len(), 0)];
    while let Some((range, depth)) = unsorted.pop() {
        let mut start = range.start;
        let keys = &mut keys[range];
        for batch in keys.chunks_mut(BATCH) {
            let rest = |key: u128| &stacks[key as u32 as usize][depth..];
            prefetch(batch.iter().flat_map(|&key| rest(key).first().copied()));
            for key in batch {
                let frames = rest(*key).iter().take(step);
                let missing = (step - frames.len()) as u32;
                let packed =
                    frames.fold(0, |packed, &frame| packed << bits | u128::from(frame + 1)) << (missing * bits);
                *key = packed << u32::BITS | u128::from(*key as u32);
            }
        }
        keys.sort_unstable_by_key(|key| key >> u32::BITS);
        for (number, same) in keys.chunk_by_mut(|a, b| a >> u32::BITS == b >> u32::BITS).enumerate() {
            let end = start + same.len();
            // What the first has in common with the one before was settled at a lesser depth.
            shared[start + usize::from(number == 0)..end].fill(depth as u32);
            if (same[0] >> u32::BITS).trailing_zeros() >= bits {
                same.sort_unstable();
            } else if same.len() > 1 {
                unsorted.push((start..end, depth + step));
            }
            start = end;
        }
    }
    keys.into_iter().zip(shared).map(|(key, shared)| Ranked { index: key as u32, shared }).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_a_stable_sort(
            stacks in prop::collection::vec(prop::collection::vec(prop_oneof![6 => Just(0), 1 => 0..4u32], 0..12), 0..60),
            frame_count in prop_oneof![Just(4), Just(1 << 20), Just(1 << 31)],
        ) {
            let stacks: Vec<&[u32]> = stacks.iter().map(Vec::as_slice).collect();
            let mut expected: Vec<u32> = (0..stacks.len() as u32).collect();
            expected.sort_by_key(|&index| stacks[index as usize]);
            let ranks = sort(&stacks, frame_count);
            prop_assert_eq!(Vec::from_iter(ranks.iter().map(|rank| rank.index)), expected);
            for pair in ranks.windows(2) {
                let start = |rank: Ranked| &stacks[rank.index as usize][..pair[1].shared as usize];
                prop_assert_eq!(start(pair[0]), start(pair[1]));
            }
        }
    }
}
