//! The DWARF expressions that unwind data really uses: in PLT entries, signal frames and realigned stacks.

use gimli::{DwOp, Register, constants as dw};

use super::arch;
use super::cursor::Cursor;
use crate::memory::Memory;
use crate::walk::Registers;

const LONGEST: usize = 64;

#[derive(Default)]
struct Stack {
    values: [usize; 4],
    len: usize,
}

impl Stack {
    fn push(&mut self, value: usize) -> Option<()> {
        *self.values.get_mut(self.len)? = value;
        self.len += 1;
        Some(())
    }

    fn pop(&mut self) -> Option<usize> {
        self.len = self.len.checked_sub(1)?;
        self.values.get(self.len).copied()
    }
}

/// Evaluates the expression whose length is at `at`. A register's rule starts with the CFA on the stack.
pub fn evaluate(memory: &impl Memory, at: usize, registers: &Registers, cfa: Option<usize>) -> Option<usize> {
    let mut cursor = Cursor::new(memory, at);
    let length = cursor.unsigned().filter(|&length| length <= LONGEST)?;
    let end = cursor.at.checked_add(length)?;
    let mut stack = Stack::default();
    if let Some(cfa) = cfa {
        stack.push(cfa)?;
    }
    while cursor.at < end {
        let operation = DwOp(cursor.u8()?);
        let value = match operation {
            _ if (dw::DW_OP_lit0..=dw::DW_OP_lit31).contains(&operation) => usize::from(operation.0 - dw::DW_OP_lit0.0),
            _ if (dw::DW_OP_breg0..=dw::DW_OP_breg31).contains(&operation) => {
                let register = Register(u16::from(operation.0 - dw::DW_OP_breg0.0));
                arch::register(registers, register)?.wrapping_add_signed(cursor.signed()?)
            }
            dw::DW_OP_constu => cursor.unsigned()?,
            dw::DW_OP_consts => cursor.signed()? as usize,
            dw::DW_OP_deref => memory.word(stack.pop()?)?,
            dw::DW_OP_plus_uconst => stack.pop()?.wrapping_add(cursor.unsigned()?),
            _ => {
                let right = stack.pop()?;
                binary(operation, stack.pop()?, right)?
            }
        };
        stack.push(value)?;
    }
    stack.pop()
}

fn binary(operation: DwOp, left: usize, right: usize) -> Option<usize> {
    match operation {
        dw::DW_OP_plus => Some(left.wrapping_add(right)),
        dw::DW_OP_minus => Some(left.wrapping_sub(right)),
        dw::DW_OP_mul => Some(left.wrapping_mul(right)),
        dw::DW_OP_and => Some(left & right),
        dw::DW_OP_shl => left.checked_shl(u32::try_from(right).ok()?),
        dw::DW_OP_ge => Some(usize::from(left as isize >= right as isize)),
        _ => None,
    }
}
