//! Which method translates which instruction.

use spirv::Op::{self, *};

use super::Translator;
use super::flow::control::{Arrival, Step};
use super::subgroup::is_subgroup;
use super::values::Meaning;
use crate::abi::Stage;
use crate::build::Builder;
use crate::ir::{self, Type};
use crate::spirv::error::{Result, invalid, unsupported};
use crate::spirv::module::{Id, Instruction};

#[derive(Clone, Copy)]
pub enum InstructionSet {
    Glsl,
    AmdBallot,
    AmdGcn,
    AmdTrinary,
    AmdVertexParameter,
    DebugInfo,
    /// What changes no code.
    Ignored,
}

impl<'a> Translator<'a> {
    /// Translates one instruction of a block. Gives the next step if the walk goes elsewhere.
    #[inline]
    pub(super) fn instruction(&mut self, instruction: Instruction<'a>) -> Result<Option<Step>> {
        let first = instruction.operand(0);
        let done = match instruction.op {
            Some(Load) => self.load(instruction),
            Some(Store) => self.store(instruction),
            Some(
                op @ (AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain),
            ) => self.access_chain(op, instruction),
            Some(CompositeExtract) => self.extract(instruction),
            Some(VectorShuffle) => self.shuffle(instruction),
            Some(op @ (FAdd | FSub | FMul)) => self.float_arithmetic(op, instruction),
            Some(Variable) => self.function_variable(instruction),
            Some(Phi | LoopMerge | Nop | AssumeTrueKHR | LifetimeStart | LifetimeStop) => Ok(()),
            Some(Line | NoLine) => self.source_line(first, instruction.operand(1)),
            Some(Branch) => return self.branch(first, Arrival::From(self.flow.block)).map(Some),
            Some(BranchConditional) => return self.conditional(instruction, None).map(Some),
            Some(SelectionMerge) => return self.selection(instruction).map(Some),
            Some(FunctionCall) => return self.call(instruction).map(Some),
            Some(Return) => return self.leave_function(None).map(Some),
            Some(ReturnValue) => return self.leave_function(Some(first)).map(Some),
            Some(EmitMeshTasksEXT) => return self.emit_mesh_tasks(instruction).map(Some),
            Some(op @ (Kill | TerminateInvocation | Unreachable)) => {
                return self.stop(op).map(Some);
            }
            Some(Switch) => invalid!("a switch lacks its merge instruction"),
            Some(Label | FunctionEnd) => invalid!("a block lacks its terminator"),
            _ => self.effect(instruction),
        };
        done.map(|()| None)
    }

    fn selection(&mut self, merge: Instruction) -> Result<Step> {
        let mut branch = self.module.instruction(merge.end())?;
        while matches!(branch.op, Some(Line | NoLine)) {
            self.spend(1)?;
            branch = self.module.instruction(branch.end())?;
        }
        match branch.op {
            Some(BranchConditional) => self.conditional(branch, Some(merge.operand(0))),
            Some(Switch) => self.switch(branch, merge.operand(0)),
            _ => Ok(Step::Run(branch.at)),
        }
    }

    fn stop(&mut self, op: Op) -> Result<Step> {
        if op == Unreachable {
            self.b.unreachable();
            return Ok(Step::EndArm);
        }
        self.require_stage(Stage::Fragment)?;
        if op == Kill {
            return Ok(self.kill());
        }
        self.b.terminate();
        Ok(Step::EndArm)
    }

    /// What may read or change anything besides its operands.
    fn effect(&mut self, instruction: Instruction) -> Result<()> {
        let Some(op) = instruction.op else {
            return self.mixed_dot(instruction);
        };
        match op {
            ExtInst | ExtInstWithForwardRefsKHR => self.extended(instruction),
            CopyMemory => self.copy_memory(instruction),
            ArrayLength => {
                let block = self.pointer(instruction.argument(0))?;
                self.array_length(instruction, block, instruction.argument(1))
            }
            UntypedAccessChainKHR
            | UntypedInBoundsAccessChainKHR
            | UntypedPtrAccessChainKHR
            | UntypedInBoundsPtrAccessChainKHR
            | UntypedArrayLengthKHR => self.untyped(op, instruction),
            PtrEqual | PtrNotEqual | PtrDiff => self.compare_pointers(op, instruction),
            ConvertPtrToU | ConvertUToPtr => self.convert_pointer(instruction),
            CopyObject | CopyLogical | ExpectKHR => self.copy_object(instruction),

            SampledImage => self.sampled_image(instruction),
            Image => self.image_of(instruction),
            ImageTexelPointer => self.texel_pointer(instruction),
            ImageSparseTexelsResident => self.texels_resident(instruction),
            ImageQuerySizeLod | ImageQuerySize | ImageQueryLod | ImageQueryLevels
            | ImageQuerySamples => self.query_image(op, instruction),
            FragmentMaskFetchAMD | FragmentFetchAMD => self.fetch_fragment(op, instruction),
            ImageWrite => self.write_image(instruction),
            ImageSampleImplicitLod
            | ImageSampleExplicitLod
            | ImageSampleDrefImplicitLod
            | ImageSampleDrefExplicitLod
            | ImageSampleProjImplicitLod
            | ImageSampleProjExplicitLod
            | ImageSampleProjDrefImplicitLod
            | ImageSampleProjDrefExplicitLod
            | ImageFetch
            | ImageGather
            | ImageDrefGather
            | ImageRead
            | ImageSparseSampleImplicitLod
            | ImageSparseSampleExplicitLod
            | ImageSparseSampleDrefImplicitLod
            | ImageSparseSampleDrefExplicitLod
            | ImageSparseFetch
            | ImageSparseGather
            | ImageSparseDrefGather
            | ImageSparseRead => self.read_image(op, instruction),

            ControlBarrier | MemoryBarrier => self.barrier(op, instruction),
            AtomicLoad
            | AtomicStore
            | AtomicExchange
            | AtomicCompareExchange
            | AtomicCompareExchangeWeak
            | AtomicIIncrement
            | AtomicIDecrement
            | AtomicIAdd
            | AtomicISub
            | AtomicSMin
            | AtomicUMin
            | AtomicSMax
            | AtomicUMax
            | AtomicAnd
            | AtomicOr
            | AtomicXor
            | AtomicFAddEXT
            | AtomicFMinEXT
            | AtomicFMaxEXT => self.atomic(op, instruction),

            DPdx | DPdy | Fwidth | DPdxFine | DPdyFine | FwidthFine | DPdxCoarse | DPdyCoarse
            | FwidthCoarse => self.derivative(op, instruction),
            _ if is_subgroup(op) => self.subgroup(op, instruction),

            EmitVertex | EndPrimitive | EmitStreamVertex | EndStreamPrimitive => {
                self.geometry(op, instruction)
            }
            BeginInvocationInterlockEXT | EndInvocationInterlockEXT => self.interlock(op),
            SetMeshOutputsEXT => self.set_mesh_outputs(instruction),
            DemoteToHelperInvocation => {
                self.require_stage(Stage::Fragment)?;
                self.demote();
                Ok(())
            }
            IsHelperInvocationEXT => {
                let is_helper = self.b.emit(ir::Op::IsHelper, Type::BOOL, &[]);
                self.define(instruction, &[is_helper])
            }
            ReadClockKHR => {
                let device = self.scope(instruction.argument(0))? == ir::Scope::Device;
                self.clock(instruction, device)
            }
            _ => self.operation(instruction),
        }
    }

    /// What depends on its operands alone, and so may also make a specialisation constant.
    pub(super) fn operation(&mut self, instruction: Instruction) -> Result<()> {
        let Some(op) = instruction.op else {
            return unsupported!("{instruction}");
        };
        match op {
            CompositeExtract => self.extract(instruction),
            CompositeConstruct => self.construct(instruction),
            CompositeConstructReplicateEXT => self.replicate(instruction),
            CompositeInsert => self.insert(instruction),
            VectorShuffle => self.shuffle(instruction),
            VectorExtractDynamic => self.extract_dynamic(instruction),
            VectorInsertDynamic => self.insert_dynamic(instruction),
            Select => self.select(instruction),
            Bitcast => self.bitcast(instruction),
            Undef => self.fill(instruction, Builder::undef),

            FNegate | FAdd | FSub | FMul | FDiv | FRem | FMod | FmaKHR | QuantizeToF16 | IsNan
            | IsInf => self.float_arithmetic(op, instruction),
            FOrdEqual
            | FUnordEqual
            | FOrdNotEqual
            | FUnordNotEqual
            | FOrdLessThan
            | FUnordLessThan
            | FOrdGreaterThan
            | FUnordGreaterThan
            | FOrdLessThanEqual
            | FUnordLessThanEqual
            | FOrdGreaterThanEqual
            | FUnordGreaterThanEqual => self.compare_floats(op, instruction),
            ConvertFToU | ConvertFToS | ConvertSToF | ConvertUToF | UConvert | SConvert
            | FConvert => self.convert(op, instruction),
            Dot if self.encoding_of(instruction.argument(0))?.is_some() => {
                self.encoded_dot(instruction)
            }
            VectorTimesScalar | MatrixTimesScalar | VectorTimesMatrix | MatrixTimesVector
            | MatrixTimesMatrix | OuterProduct | Dot | Transpose => self.linear(op, instruction),
            SDot | UDot | SUDot | SDotAccSat | UDotAccSat | SUDotAccSat => {
                self.integer_dot(op, instruction)
            }
            _ => self.integer(op, instruction),
        }
    }

    fn extended(&mut self, instruction: Instruction) -> Result<()> {
        let (number, operands) = (instruction.argument(1), instruction.rest(4));
        match self.instruction_set(instruction.argument(0))? {
            InstructionSet::Glsl => self.glsl(number, operands, instruction),
            InstructionSet::AmdBallot => self.amd_ballot(number, operands, instruction),
            InstructionSet::AmdGcn => self.amd_gcn(number, instruction),
            InstructionSet::AmdTrinary => self.amd_trinary(number, operands, instruction),
            InstructionSet::AmdVertexParameter => self.amd_vertex_parameter(instruction),
            InstructionSet::DebugInfo => self.debug_info(number, operands),
            InstructionSet::Ignored => Ok(()),
        }
    }

    fn instruction_set(&mut self, id: Id) -> Result<InstructionSet> {
        if let Meaning::Instructions(set) = self.values.get(id) {
            return Ok(set);
        }
        let set = match self.module.expect(id, ExtInstImport)?.string(1).as_str() {
            "GLSL.std.450" => InstructionSet::Glsl,
            "SPV_AMD_shader_ballot" => InstructionSet::AmdBallot,
            "SPV_AMD_gcn_shader" => InstructionSet::AmdGcn,
            "SPV_AMD_shader_trinary_minmax" => InstructionSet::AmdTrinary,
            "SPV_AMD_shader_explicit_vertex_parameter" => InstructionSet::AmdVertexParameter,
            "NonSemantic.Shader.DebugInfo.100" => InstructionSet::DebugInfo,
            "OpenCL.DebugInfo.100" | "DebugInfo" => InstructionSet::Ignored,
            name if name.starts_with("NonSemantic.") => InstructionSet::Ignored,
            name => return unsupported!("the instruction set {name:?}"),
        };
        self.values.set(id, Meaning::Instructions(set))?;
        Ok(set)
    }
}
