//! Pure arithmetic on scalars.

/// Arguments have the result's width unless their entry says otherwise. Integers wrap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Alu {
    /// `(condition, then, otherwise)`, of any type.
    Select,

    IAdd,
    ISub,
    IMul,
    UMulHigh,
    SMulHigh,
    /// The low 32 bits of the product of both arguments' low 24 bits.
    UMul24,
    /// Division and remainder are expanded before selection. By zero, they give any value.
    UDiv,
    SDiv,
    URem,
    /// Has the sign of the dividend.
    SRem,
    IAbs,
    UMin,
    UMax,
    SMin,
    SMax,
    UAddSat,
    SAddSat,
    USubSat,
    SSubSat,
    /// `(a, b, sum)` on packed 32-bit words. `Flags::SATURATE` clamps the result.
    Dot4U8,
    Dot4S8,
    /// `a` is signed and `b` unsigned.
    Dot4SU8,
    Dot2U16,
    Dot2S16,

    /// These four also work on booleans.
    And,
    Or,
    Xor,
    Not,
    /// A shift's count has 32 bits, and is taken modulo the width.
    Shl,
    UShr,
    SShr,
    /// `(word, offset, count)` on 32 bits. Offset and count are taken modulo 32.
    UBitField,
    SBitField,
    /// `(mask, a, b)`: `a` where the mask is set, else `b`.
    BitSelect,
    BitReverse,
    /// These four take any width and give 32 bits. The searches give -1 if there is no such bit.
    BitCount,
    FindLsb,
    UFindMsb,
    SFindMsb,

    /// Comparisons give a boolean. Swap the arguments for "greater" and "less or equal".
    IEq,
    INe,
    ULt,
    UGe,
    SLt,
    SGe,
    /// Float comparisons are false if either argument is NaN; `Not` gives the unordered ones.
    FEq,
    FNe,
    FLt,
    FGe,

    FAdd,
    FSub,
    FMul,
    /// Zero times anything is +0.
    FMulLegacy,
    /// `a * b + c`, rounded once.
    FFma,
    FFmaLegacy,
    /// These two change the sign bit alone.
    FNeg,
    FAbs,
    /// These two give the other argument when one is NaN.
    FMin,
    FMax,
    /// Clamps to [0, 1]. NaN gives 0.
    FSaturate,
    FRcp,
    FRsq,
    FSqrt,
    FExp2,
    FLog2,
    /// The argument of these two counts whole turns, not radians.
    FSinTurns,
    FCosTurns,
    FFloor,
    FCeil,
    FTrunc,
    FRoundEven,
    FFract,
    /// `(float, 32-bit exponent)`.
    FLdexp,
    FFrexpMantissa,
    /// Gives 32 bits.
    FFrexpExponent,
    /// Flushes denormals if the float mode does, and quiets NaNs.
    FCanonicalize,
    /// `(x, y, z)`: a cube's face, its two coordinates, and twice the major axis.
    CubeFace,
    CubeS,
    CubeT,
    CubeMajor,

    /// Conversions go from the argument's width to the result's. None takes a boolean.
    ZeroExtend,
    SignExtend,
    Truncate,
    /// The upper half of the argument.
    High,
    /// `(low, high)`, each half as wide as the result.
    Pack,
    UToF,
    SToF,
    /// From a single to 32 bits these saturate, and NaN gives 0.
    FToU,
    FToS,
    /// Rounds as the shader's float mode says.
    FConvert,
    FConvertTowardZero,
    FConvertToNearest,
    /// These take two 32-bit values and give two 16-bit ones in a word, as exports need them.
    PackHalfTowardZero,
    PackUnorm16,
    PackSnorm16,
    PackUint16,
    PackSint16,
}

impl Alu {
    /// Whether the first two arguments can be swapped.
    pub const fn is_commutative(self) -> bool {
        use Alu::*;
        matches!(
            self,
            IAdd | IMul | UMulHigh | SMulHigh | UMul24 | UAddSat | SAddSat
        ) || matches!(self, UMin | UMax | SMin | SMax | And | Or | Xor)
            || matches!(self, IEq | INe | FEq | FNe)
            || matches!(
                self,
                FAdd | FMul | FMulLegacy | FFma | FFmaLegacy | FMin | FMax
            )
    }

    pub const fn is_comparison(self) -> bool {
        use Alu::*;
        matches!(
            self,
            IEq | INe | ULt | UGe | SLt | SGe | FEq | FNe | FLt | FGe
        )
    }

    /// Whether some rule treats it differently under `EXACT` or the `KEEP_` flags.
    pub const fn heeds_float_flags(self) -> bool {
        use Alu::*;
        matches!(self, FAdd | FSub | FMul | FMulLegacy | FFma | FFmaLegacy)
            || matches!(
                self,
                FMin | FMax | FSaturate | FEq | FNe | FLt | FGe | FConvert
            )
            || self.is_transcendental()
    }

    pub const fn is_division(self) -> bool {
        matches!(self, Alu::UDiv | Alu::SDiv | Alu::URem | Alu::SRem)
    }

    pub const fn is_transcendental(self) -> bool {
        use Alu::*;
        matches!(
            self,
            FRcp | FRsq | FSqrt | FExp2 | FLog2 | FSinTurns | FCosTurns
        )
    }
}
