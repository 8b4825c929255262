//! One series as a block: LEB128 numbers, deflated, in pieces of base64.
//!
//! | part | for each | numbers |
//! |---|---|---|
//! | tree | leaf | frames shared with the leaf before it, the count of further frames, those frames |
//! | rows | leaf | the count of rows; for each its context, bucket, samples, weight and deviation |
//! | frames | frame | method, line, kind |
//! | contexts | context | thread, label set, phase, state |
//!
//! A leaf is a distinct stack. The leaves are sorted, so that they spell out the call tree in preorder and all that
//! lies below a node is one run of leaves. In the tree a frame is its id plus one, or 0 if its caller's frame called
//! the same one the last time, as it mostly did.

use std::io::{self, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::write::DeflateEncoder;
use serde::Serialize;

use super::order::{self, BATCH, Ranked, prefetch};
use crate::report::{Row, Stacks, Tally};

/// What a block is made from.
pub trait Source {
    fn stacks(&self) -> &Stacks;
    /// A further frame on top of the stacks of this context's rows.
    fn top_frame(&self, context: u32) -> Option<u32>;
    /// Called once for each frame in use.
    fn frame(&mut self, frame: u32) -> [u32; 3];
    /// Called once for each context in use.
    fn context(&mut self, context: u32) -> [u32; 4];
}

/// What the page must know to allocate its arrays.
#[derive(Default, Serialize)]
pub struct Size {
    nodes: usize,
    leaves: usize,
    rows: usize,
    frames: usize,
    contexts: usize,
}

/// Numbers ids in the order of their first use, so that what a filter left out does not reach the page.
#[derive(Default)]
pub struct Renumbering {
    new: Vec<Option<u32>>,
    old: Vec<u32>,
}

impl Renumbering {
    pub fn of(&mut self, id: u32) -> u32 {
        if self.new.len() <= id as usize {
            self.new.resize(id as usize + 1, None);
        }
        *self.new[id as usize].get_or_insert_with(|| {
            self.old.push(id);
            self.old.len() as u32 - 1
        })
    }

    /// The old ids, in the new order.
    pub fn used(&self) -> impl ExactSizeIterator<Item = u32> {
        self.old.iter().copied()
    }
}

/// A row's place in the tree.
#[derive(Clone, Copy)]
struct Place {
    stack: u32,
    top: Option<u32>,
    row: u32,
}

struct Leaf<'a> {
    frames: &'a [u32],
    top: Option<u32>,
    places: &'a [Place],
    /// It has at least this many frames in common with the leaf before it.
    shared: u32,
}

/// Writes the block's element. `step` must divide every weight.
pub fn write(source: &mut impl Source, rows: &[Row], step: u64, out: &mut impl Write) -> io::Result<Size> {
    writeln!(out, r#"<div class="block" hidden>"#)?;
    let mut numbers = Numbers::new(Pieces(&mut *out));
    let (mut frames, mut contexts) = (Renumbering::default(), Renumbering::default());

    let place = |(row, index): (&Row, u32)| Place { stack: row.stack, top: source.top_frame(row.context), row: index };
    let mut places: Vec<Place> = rows.iter().zip(0..).map(place).collect();
    let leaves = sorted_leaves(source.stacks(), &mut places);
    let nodes = write_tree(&leaves, source.stacks().id_bound(), &mut frames, &mut numbers)?;
    let fetch = |batch: &&[Leaf]| prefetch(batch.iter().map(|leaf| rows[leaf.places[0].row as usize].context));
    for leaf in leaves.chunks(BATCH).inspect(fetch).flatten() {
        numbers.write([leaf.places.len() as u64])?;
        for row in leaf.places.iter().map(|place| &rows[place.row as usize]) {
            numbers.write([contexts.of(row.context), row.bucket])?;
            numbers.write([row.tally.samples, row.tally.weight / step, deviation(&row.tally)])?;
        }
    }
    let size = Size {
        nodes,
        leaves: leaves.len(),
        rows: rows.len(),
        frames: frames.used().len(),
        contexts: contexts.used().len(),
    };

    frames.used().try_for_each(|frame| numbers.write(source.frame(frame)))?;
    contexts.used().try_for_each(|context| numbers.write(source.context(context)))?;
    numbers.finish()?;
    writeln!(out, "</div>")?;
    Ok(size)
}

fn sorted_leaves<'a>(stacks: &'a Stacks, places: &'a mut [Place]) -> Vec<Leaf<'a>> {
    places.sort_unstable_by_key(|place| (place.stack, place.top));
    let groups: Vec<&[Place]> = places.chunk_by(|a, b| (a.stack, a.top) == (b.stack, b.top)).collect();
    let frames: Vec<&[u32]> = groups.iter().map(|places| stacks.get(places[0].stack)).collect();
    let leaf = |Ranked { index, shared }| {
        let (frames, places) = (frames[index as usize], groups[index as usize]);
        Leaf { frames, top: places[0].top, places, shared }
    };
    order::sort(&frames, stacks.id_bound()).into_iter().map(leaf).collect()
}

/// Returns the number of nodes.
fn write_tree(
    leaves: &[Leaf],
    id_bound: usize,
    frames: &mut Renumbering,
    numbers: &mut Numbers<impl Write>,
) -> io::Result<usize> {
    let mut nodes = 0;
    let mut previous: &[u32] = &[];
    // By the caller's id plus one; the first is for the roots.
    let mut latest_callees = vec![None; id_bound + 1];
    let fetch =
        |batch: &&[Leaf]| prefetch(batch.iter().flat_map(|leaf| leaf.frames.get(leaf.shared as usize).copied()));
    for leaf in leaves.chunks(BATCH).inspect(fetch).flatten() {
        let known = leaf.shared as usize;
        let shared = known + previous[known..].iter().zip(&leaf.frames[known..]).take_while(|(a, b)| a == b).count();
        let further = leaf.frames[shared..].iter().chain(&leaf.top);
        let count = further.clone().count();
        numbers.write([shared as u64, count as u64])?;
        let mut caller = leaf.frames[..shared].last().map_or(0, |&frame| frame as usize + 1);
        numbers.write(further.map(|&frame| {
            let latest = latest_callees[caller].replace(frame);
            caller = frame as usize + 1;
            if latest == Some(frame) { 0 } else { frames.of(frame) + 1 }
        }))?;
        nodes += count;
        previous = leaf.frames;
    }
    Ok(nodes)
}

/// The square root of the variance, or 0 where the page can work it out because the samples weigh the same.
fn deviation(tally: &Tally) -> u64 {
    let if_equal = (tally.weight as f64).powi(2) / tally.samples as f64;
    if tally.variance <= if_equal * 1.001 { 0 } else { tally.variance.sqrt() as u64 }
}

/// Makes an element of each write. Browsers parse many short attributes faster than one long text.
struct Pieces<W>(W);

impl<W: Write> Write for Pieces<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        writeln!(self.0, r#"<data value="{}"></data>"#, STANDARD.encode(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

struct Numbers<W: Write> {
    pending: Vec<u8>,
    out: DeflateEncoder<W>,
}

impl<W: Write> Numbers<W> {
    const BATCH: usize = 1 << 16;

    fn new(out: W) -> Self {
        Self { pending: Vec::new(), out: DeflateEncoder::new(out, Compression::fast()) }
    }

    fn write(&mut self, numbers: impl IntoIterator<Item = impl Into<u64>>) -> io::Result<()> {
        for number in numbers {
            prost::encoding::encode_varint(number.into(), &mut self.pending);
        }
        if self.pending.len() >= Self::BATCH {
            self.out.write_all(&self.pending)?;
            self.pending.clear();
        }
        Ok(())
    }

    fn finish(mut self) -> io::Result<()> {
        self.out.write_all(&self.pending)?;
        self.out.try_finish()
    }
}
