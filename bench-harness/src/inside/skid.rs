//! Moves a timer's sample back to the instruction that took the time.
//!
//! A processor finishes the instruction that it waits for before it takes an interrupt. So a sample
//! holds the address of the next one, which may be of another line.

use std::collections::HashSet;
use std::path::Path;

use iced_x86::{Decoder, DecoderOptions, Instruction, Mnemonic};
use object::{Architecture, Object, ObjectSection};

/// The addresses in a library that can be reached only from the instruction before them.
///
/// Any other sample stays where it is: before the head of a loop, or of an `else`, lies code that did
/// not just run. Only x86-64 is decoded, so elsewhere all stay.
#[derive(Default)]
pub struct Skid(HashSet<u64>);

impl Skid {
    pub fn of(library: &Path) -> Option<Self> {
        let bytes = std::fs::read(library).ok()?;
        let file = object::File::parse(&*bytes).ok()?;
        if file.architecture() != Architecture::X86_64 {
            return None;
        }
        let text = file.section_by_name(".text")?;
        Some(Self::of_code(text.data().ok()?, text.address()))
    }

    fn of_code(code: &[u8], address: u64) -> Self {
        let mut successors = HashSet::new();
        let mut jump_targets = Vec::new();
        for instruction in Decoder::with_ip(64, code, address, DecoderOptions::NONE) {
            if leads_to_the_next(&instruction) {
                successors.insert(instruction.next_ip());
            }
            jump_targets.push(instruction.near_branch_target());
        }
        for target in jump_targets {
            successors.remove(&target);
        }
        Self(successors)
    }

    /// An address within the instruction that a sample at this one is of.
    pub fn undo(&self, address: usize) -> usize {
        if self.0.contains(&(address as u64)) { address - 1 } else { address }
    }
}

/// What follows padding is a function, or the target of a jump through a table.
fn leads_to_the_next(instruction: &Instruction) -> bool {
    use Mnemonic::{INVALID, Int3, Jmp, Nop, Ret, Ud2};
    !matches!(instruction.mnemonic(), Jmp | Ret | Ud2 | Nop | Int3 | INVALID)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_goes_back_one_instruction_but_never_out_of_its_loop_or_function() {
        let code: [&[u8]; 7] = [
            &[0x31, 0xc0],                         // 100: xor eax, eax
            &[0xff, 0xc0],                         // 102: inc eax
            &[0xc4, 0xa1, 0x7a, 0x58, 0x04, 0x86], // 104: vaddss xmm0, xmm0, [rsi + 4 * r8]
            &[0x39, 0xc7],                         // 110: cmp edi, eax
            &[0x75, 0xf4],                         // 112: jne 102
            &[0xc3],                               // 114: ret
            &[0x31, 0xc0],                         // 115: the next function
        ];
        let skid = Skid::of_code(&code.concat(), 100);
        assert_eq!([100, 102, 110, 115].map(|address| skid.undo(address)), [100, 102, 109, 115]);
    }
}
