//! The instruction table, encoder, decoder and printer, judged by llvm-mc.

use std::io::Write;

use raddle_isa::Generation::*;
use raddle_isa::{
    Cache, Chip, Dim, Ds, Export, Flags, Format, Illegal, Image, Inline, Instruction, Interpolate,
    Isa, Memory, Modifiers, Omod, Opcode, Operand, Register, Sdwa, Select, Swizzle, Type, Valu,
    WaveSize,
};
use raddle_tests::rig;

/// Of each generation, the chip with the most instructions.
const CHIPS: [Chip; 8] = [
    Chip::BONAIRE,
    Chip::POLARIS10,
    Chip::VEGA20,
    Chip::NAVI14,
    Chip::NAVI21,
    Chip::NAVI31,
    Chip::STRIX1,
    Chip::GFX1201,
];
const VARIANTS: usize = 6;
const ATTEMPTS: usize = 400;

/// Makes instructions at random. The encoder's refusals weed out the illegal ones.
struct Generator {
    isa: Isa,
    state: u64,
}

impl Generator {
    fn below(&mut self, limit: u16) -> u16 {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1);
        (self.state >> 40) as u16 % limit
    }

    fn byte(&mut self, limit: u16) -> u8 {
        self.below(limit) as u8
    }

    fn rarely(&mut self) -> bool {
        self.below(4) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[usize::from(self.below(choices.len() as u16))]
    }

    fn vgpr(&mut self, dwords: u8) -> Register {
        let limit = self.pick(&[100, 230]);
        Register::vgpr(self.below(limit), dwords)
    }

    fn sgpr(&mut self, dwords: u8) -> Register {
        Register::sgpr(
            self.below(20) * 4 + u16::from(dwords == 1 && self.rarely()),
            dwords,
        )
    }

    fn definition(&mut self, ty: Type, is_vector: bool) -> Register {
        let dwords = ty.dwords(self.isa.wave);
        match ty {
            Type::Mask if !self.rarely() => Register::vcc(self.isa.wave),
            Type::Mask | Type::Sgpr => self.sgpr(dwords),
            _ if is_vector => self.vgpr(dwords),
            _ => self.sgpr(dwords),
        }
    }

    fn source(&mut self, ty: Type, is_vector: bool) -> Operand {
        let has_constants = !ty.is_16_bit() || self.isa.generation() > Gfx7;
        let is_value = has_constants && ty != Type::Mask && ty.dwords(self.isa.wave) <= 2;
        match self.below(12) {
            0 if is_value => Operand::Literal(0x1234),
            1 if is_value => Operand::b32(self.pick(&[0, 7, 64, -16i32 as u32])),
            2 if is_value && ty.is_float() && ty != Type::F16x2 => {
                Operand::Inline(Inline::from_code(240 + self.below(9)).unwrap())
            }
            3 if ty == Type::B32 => Register::M0.into(),
            4 if is_value => self.definition(ty, false).into(),
            _ => self.definition(ty, is_vector).into(),
        }
    }

    fn cache(&mut self, opcode: Opcode) -> Cache {
        let gfx12 = [
            Cache::empty(),
            Cache::SLC,
            Cache::SCOPE_DEVICE,
            Cache::SCOPE_SYSTEM,
        ];
        match self.isa.generation() {
            Gfx12 => self.pick(&gfx12),
            _ if opcode.has(Flags::ATOMIC) => self.pick(&[Cache::empty(), Cache::SLC]),
            _ => self.pick(&[Cache::empty(), Cache::GLC, Cache::SLC, Cache::DLC]),
        }
    }

    fn swizzle(&mut self, opcode: Opcode) -> Swizzle {
        let part = |index: usize| {
            let is_integer = opcode.operands().iter().all(|ty| !ty.is_float());
            (
                Select::Word1,
                is_integer && index == 0 && !opcode.has(Flags::NEG_ABS),
            )
        };
        match self.below(10) {
            0 => Swizzle::dpp16(self.pick(&[0x1b, Swizzle::ROW_SHR + 2, Swizzle::ROW_MIRROR])),
            1 => Swizzle::Dpp8 {
                lanes: [0x88, 0xc6, 0x3a],
                fetch_inactive: self.rarely(),
            },
            2 => Swizzle::Sdwa(Sdwa {
                definition: Select::Byte1,
                unused: 2,
                operands: [part(0), part(1)],
            }),
            _ => Swizzle::None,
        }
    }

    fn valu(&mut self, opcode: Opcode) -> Valu {
        let mut valu = Valu {
            swizzle: self.swizzle(opcode),
            ..Valu::default()
        };
        let operands = opcode.operands().iter().take(3).enumerate();
        for (index, ty) in operands {
            let signs = opcode.takes_float_modifiers(index);
            valu.neg |= u8::from(signs && self.rarely()) << index;
            valu.abs |= u8::from(signs && self.rarely()) << index;
            let is_packed =
                matches!(ty, Type::F16x2 | Type::B16x2) && opcode.format() == Format::Vop3p;
            let is_tied = opcode.has(Flags::TIED) && index + 1 == opcode.operands().len();
            let has_halves =
                (ty.is_16_bit() || is_packed || opcode.is_mixed_precision()) && !is_tied;
            valu.opsel |= u8::from(has_halves && self.rarely()) << index;
            valu.opsel_hi |=
                u8::from(opcode.format() == Format::Vop3p && !(has_halves && self.rarely()))
                    << index;
        }
        if opcode
            .definitions()
            .first()
            .is_some_and(|ty| ty.is_16_bit())
            && self.rarely()
        {
            valu.opsel |= Valu::OPSEL_DEFINITION;
        }
        valu.clamp = opcode.has(Flags::CLAMP) && self.rarely();
        if opcode.has(Flags::OMOD) && self.rarely() {
            valu.omod = self.pick(&[Omod::Times2, Omod::Times4, Omod::Half]);
        }
        Valu {
            wait_exp: if opcode.format() == Format::Vinterp {
                5
            } else {
                0
            },
            ..valu
        }
    }

    /// An instruction whose operands all follow from the table.
    fn plain(&mut self, opcode: Opcode) -> Instruction {
        let format = opcode.format();
        let mut instruction = Instruction::new(opcode, &[], &[]);
        for &ty in opcode.definitions() {
            instruction.push_definition(self.definition(ty, !format.is_scalar()));
        }
        for &ty in opcode.operands() {
            instruction.push_operand(self.source(ty, !format.is_scalar()));
        }
        if let Some(index) = opcode.fixed_literal() {
            instruction.set_operand(index, Operand::Literal(0x1234));
        }
        match opcode {
            Opcode::SBarrierSignal => instruction.set_operand(0, Operand::b32(u32::MAX)),
            _ if format == Format::Sopk && opcode.name().contains("wait") => {
                instruction.set_operand(0, Register::NULL.into())
            }
            _ => {}
        }
        if let (true, Some(&old)) = (opcode.has(Flags::TIED), instruction.definitions().first()) {
            instruction.set_operand(opcode.operands().len() - 1, old.into());
        }
        instruction
    }

    fn buffer_or_flat(&mut self, opcode: Opcode) -> Instruction {
        if opcode.operands().is_empty() {
            return Instruction::new(opcode, &[], &[]);
        }
        let format = opcode.format();
        let mut memory = Memory {
            offset: self.pick(&[0, 0x7f0, -8]),
            cache: self.cache(opcode),
            ..Memory::default()
        };
        let mut instruction = Instruction::new(opcode, &[], &[]);
        let dwords = self.byte(3);
        let address = (dwords > 0).then(|| self.vgpr(dwords));
        let defines = !opcode.definitions().is_empty() && !self.rarely();
        let ty = opcode.operands()[opcode.operands().len() - 1];
        if format.is_buffer() {
            (memory.offen, memory.idxen) = (self.rarely(), self.rarely());
            memory.tfe = format == Format::Mubuf
                && opcode.has(Flags::LOAD)
                && !opcode.has(Flags::TIED)
                && self.rarely();
            memory.format = if format == Format::Mtbuf { 22 } else { 0 };
            let size = 1 + self.byte(5);
            let data = self.vgpr(size);
            let offset = if self.rarely() {
                Operand::ZERO
            } else {
                self.sgpr(1).into()
            };
            let operands = [self.sgpr(4).into(), address.into(), offset, data.into()];
            let definitions = &[data][..usize::from(defines)];
            instruction =
                Instruction::new(opcode, definitions, &operands[..opcode.operands().len()]);
        } else {
            let base = self.byte(3);
            let data = self.vgpr(ty.dwords(self.isa.wave));
            instruction.push_operand(address.into());
            instruction.push_operand((base > 0).then(|| self.sgpr(base)).into());
            if opcode.operands().len() > 2 {
                instruction.push_operand(data.into());
            }
            if defines {
                let fresh = self.definition(opcode.definitions()[0], true);
                instruction.push_definition(if opcode.has(Flags::TIED) { data } else { fresh });
            }
        }
        instruction.with(memory)
    }

    fn image(&mut self, opcode: Opcode) -> Instruction {
        let generation = self.isa.generation();
        let mut image = Image {
            dmask: self.pick(&[1, 3, 0b1101, 15]),
            dim: self.pick(&Dim::ALL[..6]),
            cache: self.cache(opcode),
            unorm: self.rarely(),
            a16: self.rarely() && !opcode.has(Flags::GRADIENTS),
            d16: self.rarely() && opcode.name().contains("sample"),
            tfe: self.rarely() && opcode.has(Flags::LOAD) && generation >= Gfx10,
            lwe: self.rarely(),
            r128: false,
        };
        if opcode.has(Flags::GATHER) {
            image.dmask = 2;
        } else if opcode.has(Flags::ATOMIC) {
            image.dmask = if opcode.name().contains("cmpswap") {
                3
            } else {
                1
            };
        }
        if opcode.has(Flags::GATHER) || generation < Gfx10 {
            image.dim = Dim::D2;
        }
        if opcode == Opcode::ImageMsaaLoad {
            image.dim = Dim::D2Msaa;
        }
        let mut parts = match image.ray_parts(opcode) {
            Some(parts) => {
                image = Image {
                    dmask: 15,
                    unorm: true,
                    r128: true,
                    a16: image.a16,
                    ..Image::default()
                };
                parts.to_vec()
            }
            None => vec![1; image.address_dwords(opcode).into()],
        };
        let rest = parts.split_off(self.byte(parts.len() as u16).into());
        parts.push(rest.iter().sum());

        let data = self.vgpr(image.data_dwords(opcode, generation));
        let defines = opcode.has(Flags::LOAD) || opcode.has(Flags::ATOMIC) && self.rarely();
        let operands = [
            self.definition(opcode.operands()[0], false).into(),
            opcode.has(Flags::SAMPLER).then(|| self.sgpr(4)).into(),
            (!opcode.has(Flags::LOAD)).then_some(data).into(),
        ];
        let mut instruction = Instruction::new(opcode, &[data][..usize::from(defines)], &operands);
        parts
            .iter()
            .for_each(|&dwords| instruction.push_operand(self.vgpr(dwords).into()));
        instruction.with(image)
    }

    fn instruction(&mut self, opcode: Opcode) -> Instruction {
        let mut instruction = match opcode.format() {
            Format::Mimg => return self.image(opcode),
            format if format.is_vmem() => return self.buffer_or_flat(opcode),
            _ => self.plain(opcode),
        };
        instruction.modifiers = match opcode.format() {
            Format::Sopp if opcode.has(Flags::NO_IMMEDIATE) => Modifiers::None,
            Format::Sopk | Format::Sopp => Modifiers::Immediate(match opcode {
                Opcode::SWaitcnt | Opcode::SWaitcntDepctr => self.below(u16::MAX) | 0x60,
                Opcode::SDelayAlu => self.below(0x600),
                _ => self.below(16),
            }),
            Format::Valu | Format::Vop3p | Format::Vinterp if !self.rarely() => {
                self.valu(opcode).into()
            }
            Format::Vintrp | Format::Ldsdir if opcode != Opcode::LdsDirectLoad => {
                let (attribute, channel) = (self.byte(32), self.byte(4));
                Interpolate {
                    attribute,
                    channel,
                    parameter: 2,
                    wait_vdst: 3,
                    ..Interpolate::default()
                }
                .into()
            }
            Format::Smem if opcode.has(Flags::LOAD) => {
                if self.rarely() {
                    instruction.set_operand(1, Operand::Off);
                }
                Memory {
                    offset: self.pick(&[0, 16, 0x4000, -4]),
                    cache: self.cache(opcode),
                    ..Memory::default()
                }
                .into()
            }
            Format::Ds if opcode != Opcode::DsNop => {
                let offset1 = if opcode.has(Flags::TWO_OFFSETS) {
                    self.byte(256)
                } else {
                    0
                };
                let gds = matches!(
                    opcode,
                    Opcode::DsOrderedCount | Opcode::DsAddGsRegRtn | Opcode::DsSubGsRegRtn
                );
                Ds {
                    offset0: self.below(256),
                    offset1,
                    gds,
                }
                .into()
            }
            Format::Exp => Export {
                target: self.pick(&[1, Export::MRTZ, Export::POSITION0]),
                enable: self.pick(&[3, 12, 15]),
                done: self.rarely(),
                compressed: self.rarely(),
                valid_mask: self.rarely(),
                row: self.rarely(),
            }
            .into(),
            _ => Modifiers::None,
        };
        instruction
    }

    fn variants(&mut self, opcode: Opcode) -> Vec<Instruction> {
        let isa = self.isa;
        let candidates = (0..ATTEMPTS).map(|_| self.instruction(opcode));
        candidates
            .filter(|candidate| isa.size(candidate).is_ok())
            .take(VARIANTS)
            .collect()
    }

    fn pairs(&mut self) -> Vec<Instruction> {
        let opcodes: Vec<_> = Opcode::ALL
            .iter()
            .copied()
            .filter(|it| it.dual_number().is_some())
            .collect();
        let isa = self.isa;
        let mut half = || {
            let opcode = self.pick(&opcodes);
            self.plain(opcode)
        };
        let pairs = (0..4000).filter_map(|_| Instruction::dual(&half(), &half()));
        pairs.filter(|pair| isa.size(pair).is_ok()).collect()
    }
}

/// Splits a line of llvm-mc's output into its text and its dwords.
fn parse(line: &str) -> Option<(String, Vec<u32>)> {
    let (text, bytes) = line.split_once("; encoding: [")?;
    let hex = bytes.trim_end().trim_end_matches(']').split(',');
    let bytes: Vec<_> = hex
        .map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap())
        .collect();
    let dwords = bytes
        .as_chunks()
        .0
        .iter()
        .map(|&dword| u32::from_le_bytes(dword));
    Some((
        text.split_whitespace().collect::<Vec<_>>().join(" "),
        dwords.collect(),
    ))
}

/// What llvm-mc makes of each line, or its complaint.
fn assemble(isa: Isa, lines: &[String]) -> Vec<Result<(String, Vec<u32>), String>> {
    let mut source = tempfile::NamedTempFile::new().unwrap();
    source.write_all(lines.join("\n").as_bytes()).unwrap();
    let mut command = rig::tool("llvm-mc-22");
    let output = command
        .args(isa.llvm_arguments())
        .arg("-show-encoding")
        .arg(source.path());
    let output = output.output().unwrap();
    let mut errors = vec![None; lines.len()];
    for line in String::from_utf8_lossy(&output.stderr).lines() {
        if let Some((place, message)) = line.split_once(": error: ") {
            let number: usize = place.rsplit(':').nth(1).unwrap().parse().unwrap();
            errors[number - 1] = Some(message.to_owned());
        }
    }
    let listing = String::from_utf8_lossy(&output.stdout);
    let mut assembled = listing.lines().filter_map(parse);
    errors
        .into_iter()
        .map(|error| error.map_or_else(|| Ok(assembled.next().unwrap()), Err))
        .collect()
}

/// llvm-mc has names for these immediates, where we print numbers.
fn is_symbolic(text: &str) -> bool {
    [
        "sendmsg",
        "hwreg",
        "format:",
        "swizzle",
        "s_wait",
        "s_delay",
        "s_denorm",
        "s_barrier_wait",
    ]
    .iter()
    .any(|word| text.contains(word))
}

fn disagreements(isa: Isa) -> Vec<String> {
    let mut generator = Generator {
        isa,
        state: isa.wave.lanes().into(),
    };
    let mut problems = Vec::new();
    let mut instructions = generator.pairs();
    for &opcode in Opcode::ALL
        .iter()
        .filter(|opcode| opcode.exists_on(isa.generation()))
    {
        let variants = generator.variants(opcode);
        if variants.is_empty() {
            problems.push(format!("{}: never encoded", opcode.name()));
        }
        instructions.extend(variants);
    }
    let lines: Vec<_> = instructions
        .iter()
        .map(|it| isa.display(it).to_string())
        .collect();
    for ((instruction, text), assembled) in
        instructions.iter().zip(&lines).zip(assemble(isa, &lines))
    {
        let mut ours = Vec::new();
        isa.encode(instruction, &mut ours).unwrap();
        let mut again = Vec::new();
        let decoded = isa
            .decode(&ours)
            .map(|(it, len)| (isa.encode(&it, &mut again), len));
        let problem = match assembled {
            Err(message) => message,
            Ok((_, theirs)) if theirs != ours => format!("bytes {ours:08x?}, not {theirs:08x?}"),
            Ok((theirs, _)) if theirs != *text && !is_symbolic(text) => format!("spelled {theirs}"),
            _ if decoded != Ok((Ok(()), ours.len())) || again != ours => {
                format!("decoded as {decoded:?}, {again:08x?}")
            }
            _ => continue,
        };
        problems.push(format!("{text}: {problem}"));
    }
    problems
}

#[test]
fn every_row_of_the_table_agrees_with_llvm_mc() {
    let mut problems = Vec::new();
    for chip in CHIPS {
        for wave in [WaveSize::Wave64, WaveSize::Wave32] {
            if wave == WaveSize::Wave64 || chip.generation() >= Gfx10 {
                let found = disagreements(Isa::new(chip, wave));
                problems.extend(
                    found
                        .iter()
                        .map(|problem| format!("{chip} {wave:?} {problem}")),
                );
            }
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn multisample_loads_have_llvms_bytes_and_text() {
    let Some(seed) = rig::shared("seeds/001_4d673f2658c68cf9.txt") else {
        return;
    };
    let seed = std::fs::read_to_string(seed).unwrap();
    for (prefix, chip) in [
        ("; GFX11-NEXT:", Chip::NAVI31),
        ("; GFX12-NEXT:", Chip::GFX1200),
    ] {
        let isa = Isa::new(chip, WaveSize::Wave32);
        let lines: Vec<_> = seed
            .lines()
            .filter_map(|line| parse(line.strip_prefix(prefix)?))
            .collect();
        assert!(lines.len() > 50);
        for (text, dwords) in lines {
            let (instruction, len) = isa.decode(&dwords).unwrap();
            let mut ours = Vec::new();
            isa.encode(&instruction, &mut ours).unwrap();
            assert_eq!((len, &ours), (dwords.len(), &dwords), "{text}");
            assert_eq!(isa.display(&instruction).to_string(), text);
        }
    }
}

#[test]
fn illegal_instructions_are_refused() {
    let isa = Isa::new(Chip::NAVI31, WaveSize::Wave32);
    let (v, s) = (|n| Register::vgpr(n, 1), |n| Register::sgpr(n, 1));
    let fma = |operands: [Operand; 3]| Instruction::new(Opcode::VFmaF32, &[v(0)], &operands);
    let cases = [
        (
            fma([s(0).into(), s(1).into(), s(2).into()]),
            Illegal::ConstantBus,
        ),
        (
            fma([Operand::Literal(100), Operand::Literal(200), v(1).into()]),
            Illegal::Literal,
        ),
        (
            fma([Register::vgpr(0, 2).into(), v(1).into(), v(1).into()]),
            Illegal::Size,
        ),
        (
            Instruction::new(Opcode::SMovB64, &[Register::sgpr(1, 2)], &[Operand::ZERO]),
            Illegal::Register,
        ),
        (
            Instruction::new(Opcode::SMovB32, &[s(0)], &[v(0).into()]),
            Illegal::Kind,
        ),
        (
            Instruction::new(Opcode::VFmacF32, &[v(0)], &[v(1).into(); 3]),
            Illegal::Tie,
        ),
        (
            Instruction::new(Opcode::VMadF32, &[v(0)], &[v(1).into(); 3]),
            Illegal::Opcode,
        ),
    ];
    for (instruction, reason) in cases {
        assert_eq!(isa.size(&instruction), Err(reason), "{instruction:?}");
    }
    let copy = |to, from| Instruction::new(Opcode::VMovB32, &[v(to)], &[v(from).into()]);
    assert!(Instruction::dual(&copy(0, 4), &copy(1, 5)).is_some());
    assert!(Instruction::dual(&copy(0, 4), &copy(2, 5)).is_none());
    assert!(Instruction::dual(&copy(0, 4), &copy(1, 8)).is_none());
}

#[test]
fn any_bytes_can_be_listed_and_measured() {
    for chip in CHIPS {
        let isa = Isa::new(chip, WaveSize::Wave64);
        let mut generator = Generator { isa, state: 1 };
        let mut half = || u32::from(generator.below(u16::MAX));
        let code: Vec<_> = (0..30_000).map(|_| half() << 16 | half()).collect();
        for chunk in code.chunks(5) {
            assert!(!isa.disassemble(chunk).is_empty());
            assert!(isa.statistics(chunk).instructions <= 5);
        }
    }
}
