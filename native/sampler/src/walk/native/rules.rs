//! The cache of unwind rules by address. An entry is one word, so threads and handlers share it without a lock.

use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::arch;
use super::program::{Cfa, Row, Saved};

const SETS: usize = 2048;
const WAYS: usize = 4;

// An entry, from its low bits up: the kind, the frame pointer's slot, the frame's size, then the address over `SETS`.
const KIND_BITS: u32 = 2;
const SLOT_BITS: u32 = 8;
const SIZE_BITS: u32 = 17;
const RULE_BITS: u32 = KIND_BITS + SLOT_BITS + SIZE_BITS;
const WORD: usize = size_of::<usize>();

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    /// The library has no unwind data for this address.
    Guess,
    Root,
    /// The caller's stack pointer is `size` above the frame pointer or the stack pointer. Its frame pointer is saved
    /// `fp_slot` below that, or unchanged if that is 0.
    Frame {
        from_fp: bool,
        size: usize,
        fp_slot: usize,
    },
}

impl Rule {
    /// The rule that says the same as `row`, if one can.
    pub fn of(row: &Row) -> Option<Self> {
        if row.return_address == Saved::Undefined {
            return Some(Self::Root);
        }
        let Cfa::Register { register: register @ (arch::SP | arch::FP), offset } = row.cfa else { return None };
        let fp_slot = match row.fp {
            Saved::Same => 0,
            Saved::At(offset @ ..0) => offset.unsigned_abs(),
            _ => return None,
        };
        let rule = Self::Frame { from_fp: register == arch::FP, size: offset as usize, fp_slot };
        let is_plain = !row.is_signal && row.return_address == Saved::At(-(arch::RETURN_SLOT as isize));
        (is_plain && Self::unpack(rule.pack()) == rule).then_some(rule)
    }

    #[inline]
    fn pack(self) -> u64 {
        let words = |bytes: usize, bits: u32| (bytes / WORD) as u64 & ((1 << bits) - 1);
        match self {
            Self::Guess => 0,
            Self::Root => 1,
            Self::Frame { from_fp, size, fp_slot } => {
                (2 + u64::from(from_fp))
                    | words(fp_slot, SLOT_BITS) << KIND_BITS
                    | words(size, SIZE_BITS) << (KIND_BITS + SLOT_BITS)
            }
        }
    }

    #[inline]
    fn unpack(entry: u64) -> Self {
        let bytes = |shift: u32, bits: u32| (entry >> shift & ((1 << bits) - 1)) as usize * WORD;
        match entry & ((1 << KIND_BITS) - 1) {
            0 => Self::Guess,
            1 => Self::Root,
            kind => Self::Frame {
                from_fp: kind == 3,
                size: bytes(KIND_BITS + SLOT_BITS, SIZE_BITS),
                fp_slot: bytes(KIND_BITS, SLOT_BITS),
            },
        }
    }
}

/// Aligned, so that a look-up touches one cache line.
#[repr(align(32))]
struct Set([AtomicU64; WAYS]);

pub struct Rules([Set; SETS]);

impl Rules {
    pub const fn new() -> Self {
        Self([const { Set([const { AtomicU64::new(0) }; WAYS]) }; SETS])
    }

    /// An empty entry matches only the first page, where [`Rule::Guess`] is right.
    #[inline]
    pub fn get(&self, address: usize) -> Option<Rule> {
        let mut entries = self.0.get(address % SETS)?.0.iter().map(|way| way.load(Relaxed));
        entries.find(|entry| entry >> RULE_BITS == (address / SETS) as u64).map(Rule::unpack)
    }

    /// Whether [`Rules::get`] would give `rule`. It takes no branch for each way, so a CPU can predict the answer.
    #[inline]
    pub fn holds(&self, address: usize, rule: Rule) -> bool {
        let tag = (address / SETS) as u64;
        let wanted = tag << RULE_BITS | rule.pack();
        let is_in = |set: &Set| set.0.iter().fold(false, |found, way| found | (way.load(Relaxed) == wanted));
        tag.leading_zeros() >= RULE_BITS && self.0.get(address % SETS).is_some_and(is_in)
    }

    /// Return addresses recur far more often than interrupted instructions, which therefore get only the last way.
    pub fn insert(&self, address: usize, rule: Rule, is_top: bool) {
        let tag = (address / SETS) as u64;
        let Some(Set(ways)) = self.0.get(address % SETS).filter(|_| tag.leading_zeros() >= RULE_BITS) else { return };
        let mut entry = tag << RULE_BITS | rule.pack();
        for way in ways.iter().skip(if is_top { WAYS - 1 } else { 0 }) {
            let older = way.load(Relaxed);
            way.store(entry, Relaxed);
            entry = older;
        }
    }

    pub fn clear(&self) {
        for way in self.0.iter().flat_map(|set| &set.0) {
            way.store(0, Relaxed);
        }
    }
}
