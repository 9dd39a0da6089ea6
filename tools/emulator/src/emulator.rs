//! Runs workgroups.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use raddle_isa::{Operand, Register, WaveSize};
use rustc_hash::FxHashMap;

use crate::bits::bit;
use crate::code::Located;
use crate::control::{self, Control};
use crate::fault::{Trap, require_defined};
use crate::memory::{ADDRESS_MASK, Tracked};
use crate::program::{Action, Context, Coverage, Executor, Program};
use crate::registers::vgprs_of;
use crate::texel::Tiling;
use crate::vector::Workspace;
use crate::wave::Status;
use crate::{Fault, FaultKind, Gds, Generation, Memory, Shader, Wave};

/// A wave that has taken this many backward branches lets the others run, as it may be waiting
/// for one of them.
const LOOPS_PER_TURN: u32 = 1 << 14;

/// What differs between chips of one generation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peculiarities {
    /// GFX7 and GFX8.
    pub tiling: Tiling,
    /// Typed buffer loads take the 2-bit alpha of a signed format as unsigned, before Stoney.
    pub unsigned_alpha: bool,
}

/// A compute unit, with its cache of decoded code.
pub struct Emulator {
    /// A wave that runs more instructions than this is taken never to end.
    pub instruction_limit: u64,
    /// Whether registers, LDS and scratch start as poison. If not, they start as zero, which lets
    /// a program run that really does use variables it never set.
    pub poison: bool,
    /// Makes infinities and NaNs poison too, to find the results that a compiler is free to choose.
    pub finite_only: bool,
    /// Bits to set in every wave's float mode, to find the results that rounding decides.
    pub forced_mode: u8,
    pub gds: Gds,
    pub peculiarities: Peculiarities,
    /// The clock ticks once for each wave launched, and within a wave for each instruction.
    launches: u64,
    generation: Generation,
    programs: FxHashMap<(u64, WaveSize), Program>,
    spare_waves: Vec<Wave>,
    lds: Tracked,
    workspace: Box<Workspace>,
}

impl Emulator {
    pub fn new(generation: Generation) -> Self {
        Self {
            instruction_limit: 50_000_000,
            poison: true,
            finite_only: false,
            forced_mode: 0,
            gds: Gds::default(),
            peculiarities: Peculiarities::default(),
            launches: 0,
            generation,
            programs: FxHashMap::default(),
            spare_waves: Vec::new(),
            lds: Tracked::default(),
            workspace: Box::default(),
        }
    }

    /// Says that code in memory may have changed. Cheap: unchanged code is not decoded again.
    pub fn invalidate_code(&mut self) {
        self.programs
            .values_mut()
            .for_each(|program| program.current = false);
    }

    /// A wave at the start of `shader`.
    pub fn wave(&mut self, shader: &Shader) -> Wave {
        let mut wave = self.spare_waves.pop().unwrap_or_default();
        wave.restart(shader, self.poison);
        wave.finite_only = self.finite_only;
        wave.mode.0 |= self.forced_mode;
        self.launches += 1;
        wave.started = self.launches;
        wave
    }

    /// Takes finished waves back, so that [`Self::wave`] need not allocate.
    pub fn recycle(&mut self, waves: impl IntoIterator<Item = Wave>) {
        self.spare_waves.extend(waves);
    }

    /// Runs the waves of one workgroup to their ends. They share LDS and barriers.
    pub fn run(&mut self, waves: &mut [Wave], memory: &mut dyn Memory) -> Result<(), Fault> {
        self.lds.reset(
            waves
                .first()
                .map_or(0, |wave| wave.shader.lds_bytes as usize),
            self.poison,
        );
        self.run_on_same_lds(waves, memory)
    }

    /// Runs waves on the LDS that the last workgroup left, as hull shaders do before GFX9.
    pub fn run_on_same_lds(
        &mut self,
        waves: &mut [Wave],
        memory: &mut dyn Memory,
    ) -> Result<(), Fault> {
        let mut reversed = false;
        while waves.iter().any(|wave| wave.status != Status::Ended) {
            // The order changes from round to round, so that a missing barrier shows.
            reversed = !reversed;
            for turn in 0..waves.len() {
                let index = if reversed {
                    waves.len() - 1 - turn
                } else {
                    turn
                };
                self.take_turn(&mut waves[index], memory)
                    .map_err(|fault| Fault {
                        wave: index,
                        ..fault
                    })?;
            }
            if waves.iter().all(|wave| wave.status != Status::Running) {
                let waiting = waves
                    .iter_mut()
                    .filter(|wave| wave.status == Status::AtBarrier);
                waiting.for_each(|wave| wave.status = Status::Running);
            }
        }
        Ok(())
    }

    /// What has run of each shader since the last call, by address.
    pub fn take_coverage(&mut self) -> BTreeMap<u64, Coverage> {
        let used = self
            .programs
            .iter_mut()
            .filter(|(_, program)| program.executed > 0);
        used.map(|(&(address, _), program)| (address, program.take_coverage()))
            .collect()
    }

    fn take_turn(&mut self, wave: &mut Wave, memory: &mut dyn Memory) -> Result<(), Fault> {
        let shader = wave.shader.address;
        let fault = |address, instruction, trap: Trap| {
            let (kind, lane) = *trap.0;
            Fault {
                shader,
                address,
                instruction,
                wave: 0,
                lane,
                kind,
            }
        };
        if wave.status != Status::Running {
            return Ok(());
        }
        let mut context = Context {
            generation: self.generation,
            peculiarities: &self.peculiarities,
            wave,
            lds: &mut self.lds,
            gds: &mut self.gds,
            memory,
            workspace: &mut self.workspace,
        };
        let mut entry = context.wave.entry;
        let program = load(&mut self.programs, entry, &mut context)
            .map_err(|kind| fault(entry, String::new(), kind.into()))?;
        if let Some(declared) = context
            .wave
            .shader
            .sgprs
            .filter(|&declared| declared < program.sgprs)
        {
            let needed = program.sgprs;
            return Err(fault(
                entry,
                String::new(),
                FaultKind::TooFewSgprs { needed, declared }.into(),
            ));
        }
        let mut index = context.wave.index;
        let before = context.wave.executed;
        let outcome = execute(
            program,
            &mut index,
            &mut entry,
            &mut context,
            self.instruction_limit,
        );
        program.executed += context.wave.executed - before;
        (context.wave.entry, context.wave.index) = (entry, index);
        outcome.map_err(|trap| {
            let offset = program.code.offset_of(index);
            fault(entry + offset as u64, program.code.text(index), trap)
        })
    }
}

fn load<'p>(
    programs: &'p mut FxHashMap<(u64, WaveSize), Program>,
    address: u64,
    context: &mut Context,
) -> Result<&'p mut Program, FaultKind> {
    let (generation, wave) = (context.generation, context.wave.shader.wave());
    match programs.entry((address, wave)) {
        Entry::Vacant(entry) => Ok(entry.insert(Program::new(
            context.memory.rest(address)?,
            generation,
            wave,
        ))),
        Entry::Occupied(entry) => {
            let program = entry.into_mut();
            if !std::mem::replace(&mut program.current, true) {
                let bytes = context.memory.rest(address)?;
                if !bytes.starts_with(&program.bytes) {
                    *program = Program::new(bytes, generation, wave);
                }
            }
            Ok(program)
        }
    }
}

/// Runs from instruction `index` of the program at `entry` until the wave ends, waits, leaves the
/// program or has had its turn. Both are left at the next instruction, or at the faulting one.
fn execute(
    program: &mut Program,
    index: &mut usize,
    entry: &mut u64,
    context: &mut Context,
    limit: u64,
) -> Result<(), Trap> {
    let size = program.code.wave;

    let mut loops = 0;
    loop {
        let (Some(located), Some(step)) = (
            program.code.instructions.get(*index),
            program.steps.get_mut(*index),
        ) else {
            let reason = program
                .code
                .invalid
                .as_deref()
                .unwrap_or("the end of the code");
            return Err(FaultKind::Invalid(reason.into()).into());
        };
        let wave = &mut *context.wave;
        let exec = wave.registers.exec();
        wave.executed += 1;
        step.reached |= exec != 0;
        let waited = wave.outstanding.step(located, step.counting, exec, size);
        waited.map_err(|pending| FaultKind::MissingWait {
            register: pending.register.to_string(),
        })?;

        let destination = match step.action {
            Action::Refuse(ref kind) => return Err(kind.clone().into()),
            Action::Execute(ref executor) => {
                if located.vgprs > wave.shader.vgprs {
                    execute_with_shared_vgprs(executor, located, context)?;
                } else {
                    executor(context)?;
                }
                require_defined(
                    context.wave.registers.scalar(Register::exec(size)).1,
                    "the exec mask",
                )?;
                None
            }
            Action::Control(Control::Nothing) => None,
            Action::Control(Control::End) => {
                wave.status = Status::Ended;
                return Ok(());
            }
            Action::Control(Control::Barrier) => {
                wave.status = Status::AtBarrier;
                *index += 1;
                return Ok(());
            }
            Action::Control(Control::Branch {
                condition,
                offset,
                index: target,
            }) => control::is_taken(condition, &wave.registers)?.then_some((offset, target)),
            Action::Control(Control::Jump { link, target }) => {
                let address = wave.registers.defined(target, "a jump")?;
                if let Some(link) = link {
                    // The program counter has 48 bits, and reads back with no sign extension.
                    wave.registers.set_scalar(
                        link,
                        (*entry + located.end as u64) & ADDRESS_MASK,
                        0,
                    );
                }
                let offset = (address & ADDRESS_MASK) as i64 - (*entry & ADDRESS_MASK) as i64;
                (target != Operand::Off).then(|| (offset, program.code.index_at(offset)))
            }
        };

        let Some((offset, target)) = destination else {
            *index += 1;
            continue;
        };
        if context.wave.executed > limit {
            return Err(FaultKind::Endless(limit).into());
        }
        let Some(target) = target else {
            (*entry, *index) = (entry.wrapping_add_signed(offset), 0);
            return Ok(());
        };
        loops += u32::from(target <= *index);
        *index = target;
        if loops == LOOPS_PER_TURN {
            return Ok(());
        }
    }
}

/// In a shared register, lanes 32 apart are one and the same.
#[cold]
fn execute_with_shared_vgprs(
    executor: &Executor,
    located: &Located,
    context: &mut Context,
) -> Result<(), Trap> {
    let Shader {
        vgprs,
        shared_vgprs,
        ..
    } = context.wave.shader;
    if located.vgprs > vgprs + shared_vgprs {
        return Err(FaultKind::RegisterBeyondCount {
            register: located.vgprs - 1,
            declared: vgprs,
        }
        .into());
    }
    let written = located
        .instruction
        .definitions()
        .iter()
        .flat_map(|&register| vgprs_of(register));
    let registers = &context.wave.registers;
    let shared = written.filter(|&index| index >= vgprs as usize);
    let before: Vec<_> = shared
        .map(|index| (index, registers.vgprs[index], registers.vgpr_poison[index]))
        .collect();
    executor(context)?;
    let registers = &mut context.wave.registers;
    for (index, values, poison) in before {
        for (lane, value) in values.into_iter().enumerate() {
            let now = (
                registers.vgprs[index][lane],
                bit(registers.vgpr_poison[index], lane),
            );
            if now != (value, bit(poison, lane)) {
                registers.set_lane(index, lane ^ 32, now.0, now.1);
            }
        }
    }
    Ok(())
}
