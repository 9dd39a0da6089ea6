//! The one pass over all of a module's instructions.

use spirv::{AddressingModel, Capability, ExecutionModel, GlslStd450Op, Op, StorageClass};

use super::{Entry, EntryPoint, HEADER_WORDS, Id, Instruction, Marks, Module, Usage, Write};
use crate::spirv::error::{Result, invalid, unsupported};

/// How many calls deep a run-time index into a parameter is traced to its variable. A variable
/// that is missed is still indexed correctly, by comparisons.
const TRACED_CALL_DEPTH: usize = 8;

struct Indexer<'a> {
    module: Module<'a>,
    function: Id,
    block: Id,
    /// Blocks that dominate the current one for certain, in order.
    dominators: Vec<Id>,
    /// A pointer, the function that it is passed to, and as which parameter.
    passed: Vec<(Id, Id, u32)>,
}

pub(super) fn build(module: Module) -> Result<Module> {
    let mut indexer = Indexer {
        module,
        function: 0,
        block: 0,
        dominators: Vec::new(),
        passed: Vec::new(),
    };
    let mut at = HEADER_WORDS as u32;
    while (at as usize) < indexer.module.words.len() {
        let instruction = indexer.module.instruction(at)?;
        match instruction.op {
            Some(op) if indexer.function == 0 => indexer.global(op, instruction)?,
            Some(op) => indexer.local(op, instruction)?,
            None => {}
        }
        at = instruction.end();
    }
    if indexer.function != 0 {
        return invalid!("the module ends inside a function");
    }
    indexer.trace_indexing();
    Ok(indexer.module)
}

impl<'a> Indexer<'a> {
    #[inline]
    fn entry(&mut self, id: Id) -> Result<&mut Entry> {
        match self.module.entries.get_mut(id as usize) {
            Some(entry) if id != 0 => Ok(entry),
            _ => invalid!("%{id} is outside the module's id bound"),
        }
    }

    #[inline]
    fn define(&mut self, id: Id, instruction: Instruction) -> Result<&mut Entry> {
        let entry = self.entry(id)?;
        if entry.definition != 0 {
            return invalid!("%{id} is defined twice");
        }
        entry.definition = instruction.at;
        Ok(entry)
    }

    fn global(&mut self, op: Op, instruction: Instruction<'a>) -> Result<()> {
        let first = instruction.operand(0);
        match op {
            Op::Name | Op::Decorate | Op::DecorateId | Op::MemberDecorate => {
                self.module.annotate(op, instruction)?;
            }
            Op::GroupDecorate | Op::GroupMemberDecorate => self.module.annotate(op, instruction)?,
            Op::Capability => {
                self.module.has_untyped_pointers |= first == Capability::UntypedPointersKHR as u32;
                self.module.capabilities.push(first);
            }
            Op::ExtInst => {
                self.define(instruction.result(), instruction)?;
            }
            Op::MemoryModel => match AddressingModel::from_u32(first) {
                Some(AddressingModel::Logical | AddressingModel::PhysicalStorageBuffer64) => {}
                _ => return unsupported!("OpenCL's physical addressing"),
            },
            Op::EntryPoint => {
                let Some(model) = ExecutionModel::from_u32(first) else {
                    return unsupported!("execution model {first}");
                };
                self.module.entry_points.push(EntryPoint {
                    name: instruction.string(2),
                    model,
                    function: instruction.operand(1),
                    interface: instruction
                        .rest(3 + instruction.string_bytes(2).count() / 4)
                        .to_vec(),
                });
            }
            Op::ExecutionMode | Op::ExecutionModeId => {
                self.module.execution_modes.push(instruction);
            }
            Op::Variable | Op::UntypedVariableKHR => {
                self.module.variables.push(instruction.result());
                self.variable(instruction)?;
                self.entry(instruction.result())?.marks |= Marks::GLOBAL;
            }
            Op::Function => {
                self.function = instruction.result();
                self.define(self.function, instruction)?;
            }
            Op::TypeForwardPointer => {}
            _ if op.is_type() || matches!(op, Op::String | Op::ExtInstImport) => {
                self.define(first, instruction)?;
            }
            _ if op.is_constant() || op == Op::Undef => {
                self.define(instruction.result(), instruction)?.marks |= Marks::CONSTANT;
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn local(&mut self, op: Op, instruction: Instruction) -> Result<()> {
        let at = instruction.at;
        match op {
            Op::Load => self.read(instruction.argument(0), at),
            Op::Store => self.store(instruction.operand(0), instruction.operand(1), at),
            Op::CopyMemory => {
                self.read(instruction.operand(1), at);
                self.store(instruction.operand(0), 0, at);
            }
            Op::AccessChain | Op::InBoundsAccessChain | Op::CopyObject => {
                self.derive(instruction)?;
            }
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => self.derive(instruction)?,
            Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR => {
                self.define(instruction.result(), instruction)?;
            }
            Op::Variable => self.variable(instruction)?,
            // A parameter holds what the caller gave it, so no store is its birth.
            Op::FunctionParameter => {
                self.track(instruction)?;
                self.read(instruction.result(), at);
            }
            Op::FunctionCall => self.call(instruction),
            Op::ExtInst => {
                let number = instruction.argument(1);
                if number == GlslStd450Op::Modf as u32 || number == GlslStd450Op::Frexp as u32 {
                    self.store(instruction.argument(3), 0, at);
                }
            }
            Op::Label => self.label(instruction)?,
            Op::Phi => self.entry(self.block)?.marks |= Marks::HAS_PHIS,
            Op::SelectionMerge => self.entry(instruction.operand(0))?.marks |= Marks::MERGE,
            Op::LoopMerge => {
                self.entry(instruction.operand(0))?.marks |= Marks::MERGE;
                self.entry(instruction.operand(1))?.marks |= Marks::MERGE;
                let header = self.entry(self.block)?;
                header.marks |= Marks::LOOP_HEADER;
                header.link = at;
            }
            Op::Branch => self.edge(instruction.operand(0), at, Marks::BRANCHED_TO)?,
            Op::BranchConditional => {
                self.edge(instruction.operand(1), at, Marks::BRANCHED_TO)?;
                self.edge(instruction.operand(2), at, Marks::BRANCHED_TO)?;
            }
            Op::Switch => self.switch(instruction)?,
            Op::FunctionEnd => {
                self.entry(self.function)?.link = at;
                self.function = 0;
                self.dominators.clear();
            }
            _ => {}
        }
        Ok(())
    }

    fn label(&mut self, instruction: Instruction) -> Result<()> {
        self.block = instruction.operand(0);
        if !instruction.rest(1).is_empty() {
            return invalid!("block %{} has a label of the wrong length", self.block);
        }
        let entry = self.define(self.block, instruction)?;
        entry.marks |= Marks::BLOCK;
        let first_branch = entry.link;
        // The first branch to this block jumps over all the blocks after its own.
        while let Some(&last) = self.dominators.last()
            && first_branch != 0
            && self.module.position(last) > first_branch
        {
            self.entry(last)?.marks |= Marks::BYPASSED;
            self.dominators.pop();
        }
        self.dominators.push(self.block);
        Ok(())
    }

    #[inline]
    fn edge(&mut self, target: Id, at: u32, marks: Marks) -> Result<()> {
        let entry = self.entry(target)?;
        if entry.marks.contains(Marks::LOOP_HEADER) {
            entry.link = at;
            return Ok(());
        }
        entry.marks |= marks;
        if entry.definition != 0 {
            self.entry(self.function)?.marks |= Marks::UNORDERED;
        } else if entry.link == 0 {
            entry.link = at;
        }
        Ok(())
    }

    /// The selector's width, and so which operands are labels, is not known here. Both readings
    /// are taken if both fit, as an edge too many only makes the index more cautious.
    fn switch(&mut self, instruction: Instruction) -> Result<()> {
        self.edge(instruction.operand(1), instruction.at, Marks::empty())?;
        let cases = instruction.rest(2);
        let fits = |words: usize| {
            let is_new = |id: Id| {
                let entry = self.module.entries.get(id as usize);
                id != 0 && entry.is_some_and(|entry| entry.definition == 0)
            };
            cases.len().is_multiple_of(words)
                && cases.chunks(words).all(|case| is_new(case[words - 1]))
        };
        let fitting = [2, 3].map(|words| fits(words).then_some(words));
        if fitting == [None, None] {
            self.entry(self.function)?.marks |= Marks::UNORDERED;
        }
        for words in fitting.into_iter().flatten() {
            for case in cases.chunks(words) {
                self.edge(case[words - 1], instruction.at, Marks::empty())?;
            }
        }
        Ok(())
    }

    fn variable(&mut self, instruction: Instruction) -> Result<()> {
        use StorageClass::{Function, Output, Private};
        let class = StorageClass::from_u32(instruction.argument(0));
        if !matches!(class, Some(Function | Private | Output)) {
            return self.define(instruction.result(), instruction).map(drop);
        }
        self.track(instruction)?;
        if let Some(&initializer) = instruction.arguments().get(1) {
            let constant = self.constant(initializer);
            if let Some(usage) = self.usage(instruction.result()) {
                usage.holds(constant);
            }
        }
        Ok(())
    }

    fn track(&mut self, instruction: Instruction) -> Result<()> {
        let variable = instruction.result();
        self.module.usages.push(Usage {
            variable,
            ..Usage::default()
        });
        let usage = self.module.usages.len() as u32;
        self.define(variable, instruction)?.usage = usage;
        Ok(())
    }

    #[inline]
    fn constant(&self, id: Id) -> Option<Id> {
        self.module
            .marks(id)
            .contains(Marks::CONSTANT)
            .then_some(id)
    }

    #[inline]
    fn usage(&mut self, pointer: Id) -> Option<&mut Usage> {
        let index = self.module.entry(pointer).usage.checked_sub(1)?;
        self.module.usages.get_mut(index as usize)
    }

    #[inline]
    fn derive(&mut self, instruction: Instruction) -> Result<()> {
        let base = instruction.argument(0);
        let usage = self.module.entry(base).usage;
        self.define(instruction.result(), instruction)?.usage = usage;
        if usage == 0 {
            return Ok(());
        }
        let mut indices = instruction.rest(3).iter();
        if indices.any(|&index| self.constant(index).is_none()) {
            self.module.usages[usage as usize - 1].indexed = true;
        }
        Ok(())
    }

    /// Notes an access. A variable's first store stops counting as its birth once an access is
    /// found that it may not dominate.
    #[inline]
    fn access(&mut self, pointer: Id) -> Option<&mut Usage> {
        let index = self.module.entry(pointer).usage.checked_sub(1)? as usize;
        let birth_marks = self.module.marks(self.module.usages[index].birth_block);
        let usage = &mut self.module.usages[index];
        if birth_marks.contains(Marks::BYPASSED) {
            usage.born = 0;
        }
        Some(usage)
    }

    #[inline]
    fn read(&mut self, pointer: Id, at: u32) {
        if let Some(usage) = self.access(pointer) {
            usage.accessed = true;
            usage.last_read = at;
        }
    }

    #[inline]
    fn store(&mut self, pointer: Id, value: Id, at: u32) {
        let (block, constant) = (self.block, self.constant(value));
        let Some(usage) = self.access(pointer) else {
            return;
        };
        let whole = usage.variable == pointer;
        if whole && !usage.accessed {
            (usage.born, usage.birth_block) = (at, block);
        }
        usage.accessed = true;
        usage.holds(constant.filter(|_| whole));
        let previous = usage.overwritten;
        usage.overwritten = if whole { at } else { previous };
        self.module.writes.push(Write {
            at,
            target: pointer,
            is_call: false,
            previous,
        });
    }

    fn call(&mut self, instruction: Instruction) {
        let (function, at) = (instruction.argument(0), instruction.at);
        for (position, &argument) in (0..).zip(instruction.rest(3)) {
            if self.module.entry(argument).usage != 0 {
                self.read(argument, at);
                self.store(argument, 0, at);
                self.passed.push((argument, function, position));
            }
        }
        self.module.writes.push(Write {
            at,
            target: function,
            is_call: true,
            previous: 0,
        });
    }

    /// A variable is indexed at run time if a parameter that it is passed as is.
    fn trace_indexing(&mut self) {
        const FUNCTION_WORDS: u32 = 5;
        const PARAMETER_WORDS: u32 = 3;
        let passed = std::mem::take(&mut self.passed);
        for _ in 0..TRACED_CALL_DEPTH {
            let mut changed = false;
            for &(pointer, function, position) in &passed {
                let first = self.module.position(function) + FUNCTION_WORDS;
                let parameter =
                    Instruction::read(self.module.words, first + position * PARAMETER_WORDS);
                let usage = parameter.and_then(|parameter| self.module.usage(parameter.result()));
                if usage.is_some_and(|usage| usage.indexed)
                    && let Some(usage) = self.usage(pointer)
                {
                    changed |= !std::mem::replace(&mut usage.indexed, true);
                }
            }
            if !changed {
                break;
            }
        }
    }
}
