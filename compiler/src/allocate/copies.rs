//! Turns a set of simultaneous copies into instructions. None of them touches SCC.

use raddle_isa::{Generation, Inline, Instruction, Opcode, Operand, Register};

/// One dword: the index of the register written, and a single register or a constant.
#[derive(Clone, Copy)]
pub struct Move {
    pub to: u16,
    pub from: Operand,
}

impl Move {
    pub fn between(to: u16, from: u16) -> Self {
        Self {
            to,
            from: Register::new(from, 1).into(),
        }
    }

    fn source(self) -> Option<u16> {
        self.from.register().map(Register::index)
    }

    pub fn is_vector(self) -> bool {
        self.to >= Register::FIRST_VGPR
    }

    /// One instruction that makes both this copy and the next, if there is one.
    fn joined(self, next: Self, generation: Generation) -> Option<Instruction> {
        let is_aligned = |index: u16| index >= Register::FIRST_VGPR || index.is_multiple_of(2);
        if !is_aligned(self.to) || next.to != self.to + 1 {
            return None;
        }
        let pair = match (self.from, next.from) {
            (Operand::Register(low), Operand::Register(high)) => {
                let is_pair = is_aligned(low.index()) && high.index() == low.index() + 1;
                is_pair.then(|| low.resized(2).into())
            }
            (Operand::Inline(low), Operand::Inline(high)) => {
                let sign = Inline::integer((low.as_integer()? >> 31).into());
                (Some(high) == sign).then_some(self.from)
            }
            _ => None,
        }?;
        let to = [Register::new(self.to, 2)];
        match generation {
            _ if !self.is_vector() => Some(Instruction::new(Opcode::SMovB64, &to, &[pair])),
            // Elsewhere a shift of 64 bits is slower than two moves, or those issue together.
            Generation::Gfx10 | Generation::Gfx10_3 => {
                let operands = [Operand::Inline(Inline::ZERO), pair];
                Some(Instruction::new(Opcode::VLshrrevB64, &to, &operands))
            }
            _ => None,
        }
    }

    fn alone(self) -> Instruction {
        let opcode = match self.is_vector() {
            true => Opcode::VMovB32,
            false => Opcode::SMovB32,
        };
        Instruction::new(opcode, &[Register::new(self.to, 1)], &[self.from])
    }
}

pub struct Copies {
    pub moves: Vec<Move>,
    /// Per register: the moves still to be made that read it.
    readers: [u16; Register::SPACE],
    generation: Generation,
}

impl Copies {
    pub fn new(generation: Generation) -> Self {
        Self {
            moves: Vec::new(),
            readers: [0; Register::SPACE],
            generation,
        }
    }

    /// Emits the moves and forgets them. `spare` gives an SGPR that holds nothing once they are
    /// made, for breaking cycles. Fails if one is needed and there is none.
    pub fn emit(
        &mut self,
        out: &mut Vec<Instruction>,
        mut spare: impl FnMut() -> Option<u16>,
    ) -> Option<()> {
        self.moves.retain(|it| it.source() != Some(it.to));
        for source in self.moves.iter().filter_map(|it| it.source()) {
            self.readers[usize::from(source)] += 1;
        }
        while !self.moves.is_empty() {
            if !self.emit_unblocked(out) {
                self.break_cycle(out, &mut spare)?;
            }
        }
        Some(())
    }

    /// Makes the moves whose destination nothing else has yet to read.
    fn emit_unblocked(&mut self, out: &mut Vec<Instruction>) -> bool {
        let (count, mut index, mut kept) = (self.moves.len(), 0, 0);
        while index < count {
            let this = self.moves[index];
            let is_unblocked = |it: &Move| self.readers[usize::from(it.to)] == 0;
            if !is_unblocked(&this) {
                self.moves[kept] = this;
                (index, kept) = (index + 1, kept + 1);
                continue;
            }
            let next = self.moves.get(index + 1).copied().filter(is_unblocked);
            let joined = next.and_then(|next| this.joined(next, self.generation));
            let copy = joined.unwrap_or_else(|| this.alone());
            for source in copy.operand_registers().flat_map(Register::indices) {
                self.readers[source] -= 1;
            }
            out.push(copy);
            index += 1 + usize::from(joined.is_some());
        }
        self.moves.truncate(kept);
        kept < count
    }

    /// Only cycles are left, so exactly one move reads each destination.
    fn break_cycle(
        &mut self,
        out: &mut Vec<Instruction>,
        spare: impl FnOnce() -> Option<u16>,
    ) -> Option<()> {
        let this = self.moves[0];
        let (to, from) = (Register::new(this.to, 1), this.from.register()?);
        let saved = if this.is_vector() {
            if Opcode::VSwapB32.exists_on(self.generation) {
                out.push(Instruction::new(
                    Opcode::VSwapB32,
                    &[to, from],
                    &[from.into(), to.into()],
                ));
            } else {
                let xor =
                    |into| Instruction::new(Opcode::VXorB32, &[into], &[to.into(), from.into()]);
                out.extend([xor(to), xor(from), xor(to)]);
            }
            self.moves.swap_remove(0);
            from
        } else {
            let spare = Register::new(spare()?, 1);
            out.push(Instruction::new(Opcode::SMovB32, &[spare], &[to.into()]));
            self.readers[spare.indices().start] = 1;
            spare
        };
        self.readers[usize::from(this.to)] = 0;
        let reader = self
            .moves
            .iter()
            .position(|it| it.source() == Some(this.to))?;
        self.moves[reader].from = saved.into();
        if self.moves[reader].to == saved.index() {
            self.moves.swap_remove(reader);
            self.readers[saved.indices().start] = 0;
        }
        Some(())
    }
}
