//! x86-64: registers and guarded loads.

mod frames;

use core::arch::asm;
use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
use core::ffi::c_void;

pub use frames::*;

const RIP: usize = libc::REG_RIP as usize;
const RSP: usize = libc::REG_RSP as usize;
const RBP: usize = libc::REG_RBP as usize;
const RAX: usize = libc::REG_RAX as usize;
const RBX: usize = libc::REG_RBX as usize;
const RDX: usize = libc::REG_RDX as usize;
const RDI: usize = libc::REG_RDI as usize;
const R11: usize = libc::REG_R11 as usize;
const R13: usize = libc::REG_R13 as usize;

/// What it takes to find a frame and its caller.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Registers {
    pub pc: usize,
    pub sp: usize,
    pub fp: usize,
}

impl Registers {
    /// # Safety
    /// `context` is a signal handler's third argument.
    #[inline]
    pub unsafe fn of(context: *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        let saved = unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
        Self { pc: saved[RIP] as usize, sp: saved[RSP] as usize, fp: saved[RBP] as usize }
    }

    /// # Safety
    /// `context` is a signal handler's third argument, and gets its own registers back before the handler returns.
    pub unsafe fn store(self, context: *mut c_void) {
        // SAFETY: the caller's promise.
        let saved = unsafe { &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs };
        (saved[RIP], saved[RSP], saved[RBP]) = (self.pc as i64, self.sp as i64, self.fp as i64);
    }
}

/// An interrupted thread's registers, with those in which HotSpot keeps parts of a frame between two calls.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Context {
    pub registers: Registers,
    rax: usize,
    rbx: usize,
    rdx: usize,
    rdi: usize,
    r11: usize,
    r13: usize,
}

impl Context {
    /// The caller's context, for a callee that leaves the registers alone which matter.
    pub fn moved_to(&self, registers: Registers) -> Self {
        Self { registers, ..*self }
    }

    /// # Safety
    /// `context` is a signal handler's third argument.
    #[inline]
    pub unsafe fn of(context: *mut c_void) -> Self {
        // SAFETY: the caller's promise.
        let (registers, saved) =
            unsafe { (Registers::of(context), &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs) };
        let [rax, rbx, rdx, rdi, r11, r13] =
            [saved[RAX], saved[RBX], saved[RDX], saved[RDI], saved[R11], saved[R13]].map(|value| value as usize);
        Self { registers, rax, rbx, rdx, rdi, r11, r13 }
    }

    /// For a frame whose other registers are not known.
    pub fn of_frame(registers: Registers) -> Self {
        Self { registers, ..Self::default() }
    }

    /// The `Method*`, while the interpreter enters a method.
    pub fn method(&self) -> usize {
        self.rbx
    }

    /// The bytecode pointer, while the interpreter runs a method.
    pub fn bcp(&self) -> usize {
        self.r13
    }
}

/// Begins to load something that will be needed soon.
#[inline(always)]
pub fn prefetch<T>(item: *const T) {
    // SAFETY: every x86-64 CPU has the instruction, and it cannot fault.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(item.cast()) };
}

/// One row of the `jtally_guarded` section, which lists every guarded load, as the kernel's exception table does.
#[repr(C)]
struct GuardedLoad {
    /// From this row to the instruction.
    distance: i32,
    /// The bytes to skip when it faults.
    skip: u32,
}

/// # Safety
/// `address` is readable, or a fault reaches [`recover`].
#[inline(always)]
pub unsafe fn guarded_load<const WIDTH: usize>(address: usize) -> Option<u64> {
    let (value, done): (u64, u32);
    macro_rules! load {
        ($instruction:literal) => {
            // SAFETY: the caller's promise.
            unsafe {
                asm!(
                    "xor {done:e}, {done:e}",
                    "2:",
                    $instruction,
                    "inc {done:e}",
                    "3:",
                    ".pushsection jtally_guarded, \"aR\"",
                    ".balign 4",
                    ".long 2b - ., 3b - 2b",
                    ".popsection",
                    address = in(reg) address,
                    value = lateout(reg) value,
                    done = out(reg) done,
                    options(nostack, readonly),
                )
            }
        };
    }
    match WIDTH {
        1 => load!("movzx {value:e}, byte ptr [{address}]"),
        2 => load!("movzx {value:e}, word ptr [{address}]"),
        4 => load!("mov {value:e}, dword ptr [{address}]"),
        _ => load!("mov {value}, qword ptr [{address}]"),
    }
    (done != 0).then_some(value)
}

/// Skips the faulting instruction if it is a guarded load.
///
/// # Safety
/// `context` is a signal handler's third argument.
pub unsafe fn recover(context: *mut c_void) -> bool {
    let (start, end): (*const GuardedLoad, *const GuardedLoad);
    // SAFETY: the linker defines both symbols around the section; the caller vouches for `context`.
    unsafe {
        asm!(
            // An empty row, so that the section exists in a program that has no guarded load.
            ".pushsection jtally_guarded, \"aR\"",
            ".balign 4",
            ".long 0, 0",
            ".popsection",
            ".hidden __start_jtally_guarded, __stop_jtally_guarded",
            "lea {start}, [rip + __start_jtally_guarded]",
            "lea {end}, [rip + __stop_jtally_guarded]",
            start = out(reg) start,
            end = out(reg) end,
            options(nostack, nomem),
        );
        let rows = core::slice::from_raw_parts(start, (end as usize - start as usize) / size_of::<GuardedLoad>());
        let pc = &mut (*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[RIP];
        let row = rows.iter().find(|row| core::ptr::from_ref(*row) as i64 + i64::from(row.distance) == *pc);
        row.inspect(|row| *pc += i64::from(row.skip)).is_some()
    }
}
