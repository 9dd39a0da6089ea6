//! What programs compute, as snippets of SPIR-V assembly.
//!
//! `$0`, `$1`… are 32-bit unsigned operands, `$a`, `$b`… the results of the steps so far, and `#n`
//! a constant. Every snippet is defined and exact for all operands, so that any two correct
//! compilers agree on every bit: floats only ever hold small integers and their quarters.

/// Each gives a 32-bit unsigned value.
pub const ARITHMETIC: &[&str] = &[
    "IAdd %u $0 $1",
    "ISub %u $0 $1",
    "IMul %u $0 $1",
    "IMul %u $0 $1; IAdd %u $a $2",
    "SNegate %u $0",
    "Not %u $0",
    "BitwiseAnd %u $0 $1",
    "BitwiseOr %u $0 $1",
    "BitwiseXor %u $0 $1",
    "Not %u $0; BitwiseAnd %u $0 $1; BitwiseAnd %u $a $2; BitwiseOr %u $b $c",
    "BitwiseAnd %u $1 #31; ShiftLeftLogical %u $0 $a",
    "BitwiseAnd %u $1 #31; ShiftRightLogical %u $0 $a",
    "BitwiseAnd %u $1 #31; ShiftRightArithmetic %u $0 $a",
    "ShiftLeftLogical %u $0 #3; IAdd %u $a $1",
    "ShiftRightLogical %u $0 #8; BitwiseAnd %u $a #255",
    "ShiftLeftLogical %u $0 #16; ShiftRightArithmetic %u $a #16",
    "BitwiseAnd %u $0 #16777215; BitwiseAnd %u $1 #65535; IMul %u $a $b",
    "BitwiseOr %u $1 #1; UDiv %u $0 $a",
    "BitwiseOr %u $1 #1; UMod %u $0 $a",
    "UDiv %u $0 #7",
    "UMod %u $0 #10",
    "SDiv %u $0 #12",
    "SDiv %u $0 #16",
    "BitwiseAnd %u $1 #4095; IAdd %u $a #1; SDiv %u $0 $b",
    "BitCount %u $0",
    "BitReverse %u $0",
    "BitwiseAnd %u $1 #15; BitwiseAnd %u $2 #15; BitFieldUExtract %u $0 $a $b",
    "BitwiseAnd %u $1 #15; BitwiseAnd %u $2 #15; BitFieldSExtract %u $0 $a $b",
    "BitwiseAnd %u $2 #15; BitFieldInsert %u $0 $1 $a #9",
    "ExtInst %u %glsl UMin $0 $1",
    "ExtInst %u %glsl UMax $0 $1",
    "ExtInst %u %glsl SMin $0 $1",
    "ExtInst %u %glsl SMax $0 $1; ExtInst %u %glsl SMin $a $2",
    "ExtInst %u %glsl SAbs $0",
    "ExtInst %u %glsl SSign $0",
    "ExtInst %u %glsl FindILsb $0",
    "ExtInst %u %glsl FindUMsb $0",
    // Mesa gets this wrong straight after a conversion from float.
    "BitwiseXor %u $0 #2; ExtInst %u %glsl FindSMsb $a",
    "UMulExtended %pair $0 $1; CompositeExtract %u $a 1",
    "SMulExtended %pair $0 $1; CompositeExtract %u $a 1",
    "IAddCarry %pair $0 $1; CompositeExtract %u $a 1",
    "ISubBorrow %pair $0 $1; CompositeExtract %u $a 1",
    // 64 bits.
    "CompositeConstruct %u2 $0 $1; Bitcast %long $a; UConvert %long $2; IAdd %long $b $c; \
     Bitcast %u2 $d; CompositeExtract %u $e 1",
    "CompositeConstruct %u2 $0 $1; Bitcast %long $a; SConvert %long $2; IMul %long $b $c; \
     Bitcast %u2 $d; CompositeExtract %u $e 1",
    "CompositeConstruct %u2 $0 $1; Bitcast %long $a; BitwiseAnd %u $2 #63; \
     ShiftRightArithmetic %long $b $c; UConvert %u $d",
    // 16 bits.
    "UConvert %short $0; UConvert %short $1; IMul %short $a $b; UConvert %u $c",
    "UConvert %short $0; UConvert %short $1; ISub %short $a $b; SConvert %u $c",
    "UConvert %short $0; UConvert %short $1; ExtInst %short %glsl SMax $a $b; UConvert %u $c",
    // Floats.
    "ShiftRightArithmetic %u $0 #22; ConvertSToF %f $a; BitwiseAnd %u $1 #255; ConvertUToF %f $c; \
     FMul %f $b $d; FAdd %f $e $b; ConvertFToS %u $f",
    "ShiftRightArithmetic %u $0 #20; ConvertSToF %f $a; FMul %f $b %quarter; \
     ExtInst %f %glsl Floor $c; ConvertFToS %u $d",
    "ShiftRightArithmetic %u $0 #20; ConvertSToF %f $a; FMul %f $b %quarter; \
     ExtInst %f %glsl RoundEven $c; ConvertFToS %u $d",
    "BitFieldSExtract %u $0 #0 #9; ConvertSToF %f $a; BitFieldSExtract %u $1 #3 #9; \
     ConvertSToF %f $c; ExtInst %f %glsl FAbs $b; FNegate %f $d; ExtInst %f %glsl FMax $e $f; \
     FSub %f $g $d; ConvertFToS %u $h",
    "BitFieldSExtract %u $0 #0 #4; ConvertSToF %f $a; FMul %f $b %quarter; \
     ExtInst %f %glsl FClamp $c %zero %one; FDiv %f $d %quarter; ConvertFToU %u $e",
    "BitwiseAnd %u $0 #1023; ConvertUToF %f $a; BitwiseAnd %u $1 #63; ConvertUToF %f $c; \
     CompositeConstruct %f2 $b $d; ExtInst %u %glsl PackHalf2x16 $e",
    "BitwiseAnd %u $0 #65535; ConvertUToF %double $a; BitwiseAnd %u $1 #32767; \
     ConvertUToF %double $c; FMul %double $b $d; ConvertFToU %u $e",
];

/// Each gives a Boolean.
pub const CONDITIONS: &[&str] = &[
    "ULessThan %bool $0 $1",
    "SGreaterThanEqual %bool $0 $1",
    "SLessThan %bool $0 #0",
    "BitwiseAnd %u $0 #1; IEqual %bool $a #0",
    "BitwiseAnd %u $0 #7; INotEqual %bool $a #3",
    "BitwiseAnd %u $0 #3; BitwiseAnd %u $1 #3; IEqual %bool $a $b",
    "ULessThan %bool $0 $1; SLessThan %bool $2 $0; LogicalAnd %bool $a $b",
    "ULessThan %bool $0 $1; SLessThan %bool $2 $0; LogicalNot %bool $b; LogicalOr %bool $a $c",
    "UGreaterThan %bool $0 $1; SLessThan %bool $2 #0; LogicalNotEqual %bool $a $b",
    "ShiftRightArithmetic %u $0 #16; ConvertSToF %f $a; BitwiseAnd %u $1 #4095; \
     ConvertUToF %f $c; FOrdLessThan %bool $b $d",
];

/// Loads, which give a value. No invocation reads what another may be writing.
pub const LOADS: &[&str] = &[
    "BitwiseAnd %u $0 #255; AccessChain %in_buffer %input #0 $a; Load %u $b",
    "BitwiseAnd %u $0 #127; IAdd %u $a #1; AccessChain %in_buffer %input #0 $a; \
     AccessChain %in_buffer %input #0 $b; Load %u $c; Load %u $d; ISub %u $e $f",
    "BitwiseAnd %u $0 #63; AccessChain %in_uniform %constants #0 $a #1; Load %u $b",
    "BitwiseAnd %u $0 #7; AccessChain %in_private %array $a; Load %u $b",
    "BitwiseAnd %u $0 #3; Load %u %own; IAdd %u $a $b; AccessChain %in_buffer %output #0 $c; \
     Load %u $d",
];

/// Stores, which give nothing.
pub const STORES: &[&str] = &[
    "BitwiseAnd %u $0 #7; AccessChain %in_private %array $a; Store $b $1",
    "BitwiseAnd %u $0 #3; Load %u %own; IAdd %u $a $b; AccessChain %in_buffer %output #0 $c; \
     Store $d $1",
    "BitwiseAnd %u $0 #3; AccessChain %in_buffer %output #0 $a; AtomicIAdd %u $b #1 #0 $1",
    "BitwiseAnd %u $0 #3; IAdd %u $a #4; AccessChain %in_buffer %output #0 $b; \
     AtomicUMax %u $c #1 #0 $1",
];

/// Passes a value to another invocation. The whole workgroup must execute it.
pub const EXCHANGE: &str = "Load %u %local_index; AccessChain %in_shared %shared $a; Store $b $0; \
    ControlBarrier #2 #2 #264; UMod %u $1 %lanes; AccessChain %in_shared %shared $e; Load %u $f; \
    ControlBarrier #2 #2 #264; CopyObject %u $g";

/// Each gives a value that depends on the wave size and on which invocations are active.
pub const SUBGROUP: &[&str] = &[
    "GroupNonUniformIAdd %u #3 Reduce $0",
    "GroupNonUniformIAdd %u #3 InclusiveScan $0",
    "GroupNonUniformIAdd %u #3 ExclusiveScan $0",
    "GroupNonUniformIAdd %u #3 ClusteredReduce $0 #4",
    "GroupNonUniformIMul %u #3 InclusiveScan $0",
    "GroupNonUniformUMin %u #3 Reduce $0",
    // Mesa 25.0 bounds the result by the operand, and forgets the first lane's identity.
    "BitwiseOr %u $0 #2147483648; GroupNonUniformSMax %u #3 ExclusiveScan $a",
    "GroupNonUniformBitwiseXor %u #3 ClusteredReduce $0 #16",
    "GroupNonUniformBitwiseOr %u #3 InclusiveScan $0",
    "GroupNonUniformBroadcastFirst %u #3 $0",
    "GroupNonUniformElect %bool #3; Select %u $a $0 $1",
    "ULessThan %bool $0 $1; GroupNonUniformAny %bool #3 $a; Select %u $b $0 $1",
    "ULessThan %bool $0 $1; GroupNonUniformAll %bool #3 $a; Select %u $b $0 $1",
    "GroupNonUniformAllEqual %bool #3 $0; Select %u $a $0 $1",
    "ULessThan %bool $0 $1; GroupNonUniformBallot %u4 #3 $a; CompositeExtract %u $b 0; \
     CompositeExtract %u $b 1; IAdd %u $c $d",
    "ULessThan %bool $0 $1; GroupNonUniformBallot %u4 #3 $a; \
     GroupNonUniformBallotBitCount %u #3 ExclusiveScan $b",
    "GroupNonUniformBallot %u4 #3 %true; GroupNonUniformBallotFindMSB %u #3 $a; \
     GroupNonUniformBroadcast %u #3 $0 $b",
    // A shuffle from an inactive invocation is undefined, so its result is dropped.
    "GroupNonUniformBallot %u4 #3 %true; UMod %u $1 %wave_size; \
     GroupNonUniformBallotBitExtract %bool #3 $a $b; GroupNonUniformShuffle %u #3 $0 $b; \
     Select %u $c $d #5",
];

/// How many operands a snippet takes.
pub fn arity(snippet: &str) -> usize {
    (0..10)
        .take_while(|index| snippet.contains(&format!("${index}")))
        .count()
}
