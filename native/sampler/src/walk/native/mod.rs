//! Unwinds native frames by `.eh_frame`.
//!
//! No table is built beforehand. A library is found in the loader's list, its unwind data is interpreted where it is
//! mapped, and the rule that results is cached by address. So launch costs nothing, and a library can be unwound from
//! the moment it is loaded. gimli's interpreter does not fit here: it reads slices, which cannot fail, and may panic.

mod cursor;
mod expression;
mod fde;
mod images;
mod program;
mod rules;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86_64;

pub use images::Cache;
use program::{Cfa, Row, Saved};
use rules::{Rule, Rules};
#[cfg(target_arch = "x86_64")]
use x86_64 as arch;

pub use arch::returned_constant;

use super::Registers;
use crate::memory::Memory;

/// Shared by all threads, so that a rule is worked out once.
static RULES: Rules = Rules::new();

/// How a step ended. Only the first two change the registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The registers are the caller's, and `pc` is a return address.
    Caller,
    /// The frame was a signal's: the registers are those of the interrupted code, which is a top frame.
    Interrupted,
    /// The unwind data says that this is the thread's first frame.
    Root,
    /// There may be a caller, but it cannot be found.
    Failed,
}

/// Unwinds one frame. `is_top` says that `pc` is an interrupted instruction rather than a return address.
#[inline]
pub fn step(memory: &impl Memory, cache: &mut Cache, registers: &mut Registers, is_top: bool) -> Step {
    step_with(&RULES, memory, cache, registers, is_top)
}

/// Drops the cached rules. Call it when a library has been unloaded, since another may take its addresses.
pub fn forget() {
    RULES.clear();
}

/// What the unwind data tells of a function.
pub struct Function {
    pub start: usize,
    /// It is the code to which a signal handler returns.
    pub is_signal: bool,
}

pub fn function_at(memory: &impl Memory, cache: &mut Cache, address: usize) -> Option<Function> {
    cache.find(memory, address).ok().map(|fde| Function { start: fde.start, is_signal: fde.cie.is_signal })
}

#[inline]
fn step_with(rules: &Rules, memory: &impl Memory, cache: &mut Cache, registers: &mut Registers, is_top: bool) -> Step {
    // A call can be its function's last instruction, so a return address may lie in the next function.
    let address = registers.pc.wrapping_sub(usize::from(!is_top));
    // The cache is cold when a sample comes. A predicted branch lets the CPU run on along the frame pointers while it
    // waits for the entries, which halves the time of a walk through libjvm.
    if rules.holds(address, arch::FRAME_POINTER_RULE) {
        return follow_rule(memory, arch::FRAME_POINTER_RULE, registers, is_top);
    }
    let rule = match rules.get(address) {
        Some(rule) => rule,
        None => match look_up(memory, cache, address) {
            Found::Rule(rule) => {
                rules.insert(address, rule, is_top);
                rule
            }
            Found::Row(row) => return advance(registers, follow_row(memory, &row, registers), row.is_signal),
            // Not cached: a library may be loaded here later.
            Found::NoLibrary => Rule::Guess,
            Found::Unusable => return Step::Failed,
        },
    };
    follow_rule(memory, rule, registers, is_top)
}

#[inline(always)]
fn follow_rule(memory: &impl Memory, rule: Rule, registers: &mut Registers, is_top: bool) -> Step {
    let caller = match rule {
        Rule::Root => return Step::Root,
        Rule::Guess => arch::guess_caller(memory, registers, is_top),
        Rule::Frame { from_fp, size, fp_slot } => {
            let cfa = if from_fp { registers.fp } else { registers.sp }.wrapping_add(size);
            let fp = if fp_slot == 0 { Some(registers.fp) } else { memory.word(cfa.wrapping_sub(fp_slot)) };
            let pc = memory.word(cfa.wrapping_sub(arch::RETURN_SLOT));
            pc.zip(fp).map(|(pc, fp)| Registers { pc, sp: cfa, fp })
        }
    };
    advance(registers, caller, false)
}

enum Found {
    Rule(Rule),
    /// Too involved for a rule: a PLT entry, a signal frame or a realigned stack.
    Row(Row),
    NoLibrary,
    Unusable,
}

#[inline(never)]
fn look_up(memory: &impl Memory, cache: &mut Cache, address: usize) -> Found {
    match cache.find(memory, address).map(|fde| program::row_at(memory, &fde, address)) {
        Ok(Some(row)) => Rule::of(&row).map_or(Found::Row(row), Found::Rule),
        Ok(None) => Found::Unusable,
        Err(images::Missing::Fde) => Found::Rule(Rule::Guess),
        Err(images::Missing::Library) => Found::NoLibrary,
    }
}

#[inline(never)]
fn follow_row(memory: &impl Memory, row: &Row, registers: &Registers) -> Option<Registers> {
    let cfa = match row.cfa {
        Cfa::Register { register, offset } => arch::register(registers, register)?.wrapping_add_signed(offset),
        Cfa::Expression(at) => expression::evaluate(memory, at, registers, None)?,
    };
    let load = |saved: Saved| match saved {
        Saved::At(offset) => memory.word(cfa.wrapping_add_signed(offset)),
        Saved::AtExpression(at) => memory.word(expression::evaluate(memory, at, registers, Some(cfa))?),
        Saved::Same | Saved::Undefined | Saved::Elsewhere => None,
    };
    // A lost frame pointer matters only to a caller that needs it, whose step then fails.
    let fp = if row.fp == Saved::Same { registers.fp } else { load(row.fp).unwrap_or(0) };
    Some(Registers { pc: load(row.return_address)?, sp: cfa, fp })
}

#[inline]
fn advance(registers: &mut Registers, caller: Option<Registers>, is_signal: bool) -> Step {
    match caller {
        // A handler may run on a stack of its own, anywhere.
        Some(caller) if caller.pc != 0 && (is_signal || caller.sp > registers.sp) => {
            *registers = caller;
            if is_signal { Step::Interrupted } else { Step::Caller }
        }
        _ => Step::Failed,
    }
}
