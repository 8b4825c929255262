//! Names for native frames, and the little else that jtally needs to know about loaded libraries.
//!
//! Nothing is read until a library has a sample. Files are read, never mapped, so one that shrinks raises no SIGBUS.

mod demangle;
mod dynamic;
mod files;
mod imports;
mod loader;
mod maps;
mod symbols;
mod table;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use foldhash::HashMap;
use jtally_profile::stack::{Frame, FrameKind, Method};
use jtally_sampler::memory::Live;
use jtally_sampler::walk::native as unwind;

use files::DEBUG_ROOT;
pub use imports::Redirect;
use loader::Changes;
pub use loader::Image;
use symbols::Symbols;

/// Samples wait for at most one wake of the drain thread, so those from before a change are gone after two.
const WAKES_TO_SETTLE: u8 = 2;

/// The libraries in this process, as the drain thread last saw them.
#[derive(Default)]
pub struct Libraries {
    libraries: Vec<Library>,
    changes: Changes,
    /// Frames that were given out may no longer be right.
    is_stale: bool,
    unwind: unwind::Cache,
}

struct Library {
    image: Image,
    state: State,
    /// `None` until the first sample.
    symbols: Option<Symbols>,
    /// By the function's offset.
    methods: HashMap<usize, Arc<Method>>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Loaded,
    /// Another library may have had these addresses when the waiting samples were taken.
    Contested {
        wakes: u8,
    },
    /// Kept for the samples that are still waiting.
    Unloaded {
        wakes: u8,
    },
}

impl Libraries {
    /// Call at each wake, before resolving. True means that frames given out earlier must not be used again.
    pub fn refresh(&mut self) -> bool {
        for library in &mut self.libraries {
            if let State::Contested { wakes } | State::Unloaded { wakes } = &mut library.state {
                *wakes -= 1;
                self.is_stale |= *wakes == 0;
            }
            if library.state == (State::Contested { wakes: 0 }) {
                library.state = State::Loaded;
            }
        }
        self.libraries.retain(|library| library.state != State::Unloaded { wakes: 0 });
        self.follow_loader();
        std::mem::take(&mut self.is_stale)
    }

    /// The function at `pc`. For a return address, pass the address before it.
    pub fn frame(&mut self, pc: usize) -> Frame {
        self.follow_loader();
        match self.libraries.iter_mut().find(|library| library.image.range.contains(&pc)) {
            None => Frame::reason("unknown_code"),
            Some(Library { state: State::Contested { .. }, .. }) => Frame::reason("library_replaced"),
            Some(library) => {
                Frame { method: library.method(pc, &mut self.unwind), line: 0, bci: 0, kind: FrameKind::Native }
            }
        }
    }

    fn follow_loader(&mut self) {
        let Some((changes, images)) = loader::list_if_changed(self.changes) else { return };
        let loads = changes.loads.wrapping_sub(self.changes.loads) as usize;
        let any_unloaded = changes.unloads != self.changes.unloads && !self.libraries.is_empty();
        self.changes = changes;
        if any_unloaded {
            unwind::forget();
            self.is_stale = true;
        }

        // The loader appends, so only the last `loads` images can be new.
        let first_new = images.len().saturating_sub(loads);
        let mut before = std::mem::take(&mut self.libraries);
        let mut added = Vec::new();
        for (index, image) in images.into_iter().enumerate() {
            match before.iter().position(|library| library.image == image && library.is_mapped()) {
                // Without a build id, a library that was rebuilt and loaded again looks the same.
                Some(old) if index >= first_new && image.build_id.is_empty() => {
                    self.libraries.push(Library::new(image, before.swap_remove(old).state));
                }
                Some(old) => self.libraries.push(before.swap_remove(old)),
                None => added.push(image),
            }
        }

        // A library that came and went unseen could have been anywhere that is free now, or was free before.
        let any_unseen = any_unloaded && loads > added.len();
        for image in added {
            let count = before.len();
            before.retain(|gone| !gone.image.overlaps(&image));
            let is_contested = any_unseen || before.len() < count;
            self.is_stale |= is_contested;
            let state = if is_contested { State::Contested { wakes: WAKES_TO_SETTLE } } else { State::Loaded };
            self.libraries.push(Library::new(image, state));
        }
        for mut gone in before {
            if !any_unseen && !matches!(gone.state, State::Contested { .. }) {
                if gone.is_mapped() {
                    gone.state = State::Unloaded { wakes: WAKES_TO_SETTLE };
                }
                self.libraries.push(gone);
            }
        }
    }
}

impl Library {
    fn new(image: Image, state: State) -> Self {
        Self { image, state, symbols: None, methods: HashMap::default() }
    }

    fn is_mapped(&self) -> bool {
        !matches!(self.state, State::Unloaded { .. })
    }

    fn method(&mut self, pc: usize, unwind: &mut unwind::Cache) -> Arc<Method> {
        let is_mapped = self.is_mapped();
        let Self { image, symbols, methods, .. } = self;
        let symbols = symbols.get_or_insert_with(|| Symbols::of(image, is_mapped, Path::new(DEBUG_ROOT)));
        let unnamed = |offset: usize| format!("{}+{offset:#x}", image.name());
        let offset = pc - image.bias;
        let mut is_signal = false;
        // A function without a symbol still gets one frame, rather than one for each of its instructions.
        let start = symbols.start_of(offset).or_else(|| {
            let function = unwind::function_at(&Live::new(), unwind, pc)?;
            is_signal = function.is_signal;
            function.start.checked_sub(image.bias)
        });
        let Some(start) = start else { return Method::native(&image.name(), &unnamed(offset)) };
        let method = methods.entry(start).or_insert_with(|| {
            let name = match symbols.name(start) {
                _ if is_signal => "[signal]".to_owned(),
                Some(symbol) => demangle::demangle(&symbol),
                None => unnamed(start),
            };
            Method::native(&image.name(), &name)
        });
        Arc::clone(method)
    }
}
