//! The truths here are gimli's reading of the same tables, and glibc's `backtrace` at every instruction of a run.

use std::arch::{asm, naked_asm};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::hint::black_box;
use std::sync::Mutex;

use gimli::{BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, RegisterRule, UnwindContext, UnwindSection};

use super::*;
use crate::memory::{Live, install_guard};

/// The address of a loaded library's `.eh_frame_hdr`, and the segment that holds it and `.eh_frame`.
fn unwind_segments() -> Vec<(usize, &'static [u8])> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the loader's data is valid, no test unloads a library, and `found` is the vector below.
        unsafe {
            let segments = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            let start = |segment: &libc::Elf64_Phdr| ((*info).dlpi_addr + segment.p_vaddr) as usize;
            let header = start(segments.iter().find(|segment| segment.p_type == libc::PT_GNU_EH_FRAME).unwrap());
            let load = segments.iter().rfind(|load| load.p_type == libc::PT_LOAD && start(load) <= header).unwrap();
            let bytes = std::slice::from_raw_parts(start(load) as *const u8, load.p_memsz as usize);
            (*found.cast::<Vec<_>>()).push((header, bytes));
        }
        0
    }
    let mut found = Vec::new();
    // SAFETY: `found` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}

/// Visits the first and last address of each row that gimli finds, with the function's start.
fn for_each_row(mut visit: impl FnMut(usize, usize, &gimli::UnwindTableRow<usize>)) {
    let mut context = UnwindContext::new();
    for (header, segment) in unwind_segments() {
        let from = |address: usize| &segment[address - segment.as_ptr() as usize..];
        let bases = BaseAddresses::default().set_eh_frame_hdr(header as u64);
        let index = EhFrameHdr::new(from(header), NativeEndian).parse(&bases, 8).unwrap();
        let start = index.eh_frame_ptr().direct().unwrap();
        let (section, bases) = (EhFrame::new(from(start as usize), NativeEndian), bases.set_eh_frame(start));
        let table = index.table().unwrap();
        let mut entries = table.iter(&bases);
        while let Some((_, pointer)) = entries.next().unwrap() {
            let offset = table.pointer_to_offset(pointer).unwrap();
            let fde = section.fde_from_offset(&bases, offset, EhFrame::cie_from_offset).unwrap();
            let mut rows = fde.rows(&section, &bases, &mut context).unwrap();
            while let Ok(Some(row)) = rows.next_row() {
                let addresses = row.start_address() as usize..row.end_address() as usize;
                for address in addresses.clone().take(1).chain(addresses.rev().take(1)) {
                    visit(fde.initial_address() as usize, address, row);
                }
            }
        }
    }
}

#[test]
fn every_row_of_every_library_matches_gimli() {
    install_guard();
    let (memory, mut cache, rules, mut count) = (Live::new(), Cache::default(), Box::new(Rules::new()), 0);
    for_each_row(|start, address, expected| {
        let fde = cache.find(&memory, address).ok().unwrap();
        let row = program::row_at(&memory, &fde, address).unwrap();
        assert_eq!(fde.start, start);
        match *expected.cfa() {
            CfaRule::RegisterAndOffset { register, offset } => {
                assert_eq!(row.cfa, Cfa::Register { register, offset: offset as isize });
            }
            CfaRule::Expression(_) => assert!(matches!(row.cfa, Cfa::Expression(_))),
        }
        for (register, saved) in [(arch::FP, row.fp), (arch::RETURN_ADDRESS, row.return_address)] {
            match expected.register(register) {
                None | Some(RegisterRule::SameValue) => assert_eq!(saved, Saved::Same),
                Some(RegisterRule::Undefined) => assert_eq!(saved, Saved::Undefined),
                Some(RegisterRule::Offset(offset)) => assert_eq!(saved, Saved::At(offset as isize)),
                Some(RegisterRule::Expression(_)) => assert!(matches!(saved, Saved::AtExpression(_))),
                Some(_) => assert_eq!(saved, Saved::Elsewhere),
            }
        }
        assert_eq!(rules.get(address).filter(|&cached| Some(cached) != Rule::of(&row)), None);
        if let Some(rule) = Rule::of(&row) {
            rules.insert(address, rule, count % 2 == 0);
            assert_eq!(rules.get(address), Some(rule));
            assert_eq!(rules.holds(address, arch::FRAME_POINTER_RULE), rule == arch::FRAME_POINTER_RULE);
        }
        count += 1;
    });
    assert!(count > 20_000, "only {count} addresses");
}

const DEPTH: usize = 128;

/// The pcs of a stack, without allocating: the traced code may be inside `malloc`.
#[derive(Clone, Copy, PartialEq)]
struct Trace {
    pcs: [usize; DEPTH],
    len: usize,
}

impl Trace {
    fn walk(rules: &Rules, memory: &impl Memory, mut registers: Registers) -> (Self, Step) {
        let (mut trace, mut cache, mut last) = (Self { pcs: [0; DEPTH], len: 0 }, Cache::default(), Step::Interrupted);
        while matches!(last, Step::Caller | Step::Interrupted) && trace.len < DEPTH {
            trace.pcs[trace.len] = registers.pc;
            trace.len += 1;
            last = step_with(rules, memory, &mut cache, &mut registers, last == Step::Interrupted);
        }
        (trace, last)
    }

    fn by_glibc() -> Self {
        let mut pcs = [0; DEPTH];
        // SAFETY: the buffer holds `DEPTH` pointers.
        let len = unsafe { libc::backtrace(pcs.as_mut_ptr().cast(), DEPTH as c_int) } as usize;
        Self { pcs, len }
    }

    fn from(&self, pc: usize) -> &[usize] {
        let pcs = &self.pcs[..self.len];
        &pcs[pcs.iter().position(|&other| other == pc).unwrap_or(self.len)..]
    }
}

#[inline(always)]
fn here() -> Registers {
    let (pc, sp, fp);
    // SAFETY: only copies registers.
    unsafe { asm!("lea rax, [rip]", "mov rcx, rsp", "mov rdx, rbp", out("rax") pc, out("rcx") sp, out("rdx") fp) };
    Registers { pc, sp, fp }
}

struct Stop {
    pc: usize,
    ours: Trace,
    end: Step,
    glibc: Trace,
}

/// Runs `body` one instruction at a time. At each, both unwinders start in the handler and cross its signal frame.
fn single_step(body: extern "C" fn()) -> Vec<Stop> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    static STOPS: Mutex<Vec<Stop>> = Mutex::new(Vec::new());

    extern "C" fn on_trap(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
        let (ours, end) = Trace::walk(&RULES, &Live::new(), here());
        // SAFETY: the kernel passed `context`.
        let pc = unsafe { Registers::of(context) }.pc;
        let mut stops = STOPS.lock().unwrap();
        assert!(stops.len() < stops.capacity());
        stops.push(Stop { pc, ours, end, glibc: Trace::by_glibc() });
    }

    #[unsafe(naked)]
    extern "C" fn with_trap_flag(body: extern "C" fn()) {
        naked_asm!(
            ".cfi_startproc; push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
            "mov rbp, rsp; .cfi_def_cfa_register rbp",
            "pushfq; or qword ptr [rsp], 0x100; popfq",
            "call rdi",
            "pushfq; and qword ptr [rsp], ~0x100; popfq",
            "pop rbp; .cfi_def_cfa rsp, 8; ret; .cfi_endproc",
        )
    }

    let _turn = ONE_AT_A_TIME.lock().unwrap();
    install_guard();
    // Both bind symbols lazily the first time.
    body();
    Trace::by_glibc();
    STOPS.lock().unwrap().reserve(20_000);
    // SAFETY: zeroes are a valid action, and only this function uses SIGTRAP.
    unsafe {
        let handler = on_trap as *const () as usize;
        let action = libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_SIGINFO, ..std::mem::zeroed() };
        libc::sigaction(libc::SIGTRAP, &action, std::ptr::null_mut());
    }
    with_trap_flag(body);
    std::mem::take(&mut STOPS.lock().unwrap())
}

/// Realigns its stack as GCC does, so that only an expression finds the caller.
#[unsafe(naked)]
extern "C" fn realigned(callee: extern "C" fn()) {
    naked_asm!(
        ".cfi_startproc; push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
        "mov rbp, rsp; .cfi_def_cfa_register rbp",
        "and rsp, -64; push rbp; push rbp",
        // DW_CFA_def_cfa_expression: [rsp + 8] + 16
        ".cfi_escape 0x0f, 5, 0x77, 8, 0x06, 0x23, 16",
        "xor ebp, ebp; call rdi",
        "pop rbp; .cfi_def_cfa rbp, 16; leave; .cfi_def_cfa rsp, 8; ret; .cfi_endproc",
    )
}

#[test]
fn every_instruction_of_a_run_matches_backtrace() {
    unsafe extern "C" fn compare(left: *const c_void, right: *const c_void) -> c_int {
        // SAFETY: the items are `c_int`s.
        unsafe { *left.cast::<c_int>() - *right.cast::<c_int>() }
    }
    extern "C" fn through_libc() {
        let (mut numbers, mut text) = ([5, 3, 9, 1], [0; 32]);
        // SAFETY: each buffer is as large as the call is told.
        unsafe {
            libc::qsort(numbers.as_mut_ptr().cast(), numbers.len(), size_of::<c_int>(), Some(compare));
            libc::snprintf(text.as_mut_ptr(), text.len(), c"%s %d".as_ptr(), c"first".as_ptr(), numbers[0]);
            libc::free(black_box(libc::strdup(text.as_ptr())).cast());
            libc::clock_getres(libc::CLOCK_MONOTONIC, &mut std::mem::zeroed());
        }
    }
    extern "C" fn body() {
        realigned(through_libc);
    }

    let stops = single_step(body);
    for Stop { pc, ours, end, glibc } in &stops {
        assert!(glibc.from(*pc).len() > 3);
        assert_eq!((ours.from(*pc), *end), (glibc.from(*pc), Step::Root), "at {pc:#x}");
    }
    // SAFETY: a plain call.
    let vdso = unsafe { libc::getauxval(libc::AT_SYSINFO_EHDR) } as usize;
    assert!(stops.iter().any(|stop| stop.pc.wrapping_sub(vdso) < 0x2000), "the run missed the vDSO");
    let is_plt_jump = |stop: &Stop| {
        let found = look_up(&Live::new(), &mut Cache::default(), stop.pc);
        matches!(found, Found::Row(_)) && Live::new().u16(stop.pc) == Some(0x25ff)
    };
    assert!(stops.iter().any(is_plt_jump), "the run missed the PLT");
}

#[test]
fn code_without_unwind_data_reaches_its_caller() {
    #[unsafe(naked)]
    extern "C" fn framed_then_leaf() {
        naked_asm!("push rbp; mov rbp, rsp; push 0; push 0; call 2f; leave; ret", "2: nop; ret")
    }

    let stops = single_step(framed_then_leaf);
    let start = framed_then_leaf as *const () as usize;
    let inside: Vec<_> = stops.iter().filter(|stop| stop.pc.wrapping_sub(start) < 17).collect();
    let after = &stops[stops.iter().rposition(|stop| stop.pc == inside[inside.len() - 1].pc).unwrap() + 1];
    let callers = after.glibc.from(after.pc);
    assert!(inside.iter().all(|stop| stop.ours.from(after.pc) == callers && stop.end == Step::Root));
    let own_frames: Vec<_> = inside.iter().map(|stop| stop.ours.from(stop.pc).len() - callers.len()).collect();
    assert_eq!(own_frames, [1, 1, 1, 1, 1, 2, 2, 1, 1]);
}

#[test]
fn a_lost_caller_is_not_taken_for_the_root() {
    install_guard();
    let zeroes = [0usize; 64];
    for pc in [0, 0x7000_0000, libc::qsort as *const () as usize] {
        let registers = Registers { pc, sp: black_box(&zeroes).as_ptr() as usize, fp: 0 };
        assert_eq!(Trace::walk(&RULES, &Live::new(), registers).1, Step::Failed);
    }
}

/// This process, with about one byte in `rarity` changed: in the loader's list, ELF headers, tables and stack alike.
struct Corrupt {
    seed: u64,
    rarity: u64,
    loads: Cell<usize>,
}

impl Memory for Corrupt {
    fn load<const WIDTH: usize>(&self, address: usize) -> Option<u64> {
        self.loads.set(self.loads.get() + 1);
        let noise = |byte: usize| {
            let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one((self.seed, address + byte));
            if hash.is_multiple_of(self.rarity) { hash >> 56 << (8 * byte) } else { 0 }
        };
        Live::new().load::<WIDTH>(address).map(|value| (0..WIDTH).fold(value, |value, byte| value ^ noise(byte)))
    }
}

#[test]
fn corrupt_memory_neither_faults_nor_loops() {
    install_guard();
    let mut addresses = Vec::new();
    for_each_row(|_, address, _| addresses.push(address));
    let (rules, mut roots, mut failures) = (Box::new(Rules::new()), 0, 0);
    for seed in 0..3000 {
        let memory = Corrupt { seed, rarity: 8 << (seed % 10), loads: Cell::new(0) };
        let anywhere = Registers { pc: addresses[seed as usize * 7919 % addresses.len()], ..here() };
        for registers in [here(), anywhere] {
            rules.clear();
            match Trace::walk(&rules, &memory, registers).1 {
                Step::Root => roots += 1,
                _ => failures += 1,
            }
            assert!(memory.loads.take() < 200_000, "seed {seed}");
        }
    }
    assert!(roots > 100 && failures > 100, "{roots} roots, {failures} failures");
}
