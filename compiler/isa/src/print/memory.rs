//! Prints memory instructions and exports.

use std::fmt;

use super::Line;
use crate::Generation::*;
use crate::{Cache, Export, Flags, Format, Operand, Register};

impl Line<'_, '_> {
    fn cache(&mut self, mut cache: Cache) -> fmt::Result {
        let opcode = self.instruction.opcode;
        if opcode.has(Flags::ATOMIC) {
            cache.set(Cache::GLC, !self.instruction.definitions().is_empty());
        }
        if self.generation() < Gfx12 {
            self.flag("glc", cache.contains(Cache::GLC))?;
            self.flag("slc", cache.contains(Cache::SLC))?;
            return self.flag("dlc", cache.contains(Cache::DLC));
        }
        let (kind, hints) = if opcode.has(Flags::ATOMIC) {
            (
                "ATOMIC",
                [
                    "RETURN",
                    "NT",
                    "NT_RETURN",
                    "CASCADE_RT",
                    "",
                    "CASCADE_NT",
                    "",
                ],
            )
        } else if opcode.has(Flags::STORE) {
            (
                "STORE",
                ["NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"],
            )
        } else {
            ("LOAD", ["NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", ""])
        };
        match (cache.temporal_hint(), cache.scope()) {
            (0, _) => {}
            (3, 3) if !opcode.has(Flags::ATOMIC) => write!(self.out, " th:TH_{kind}_BYPASS")?,
            (hint, _) => write!(self.out, " th:TH_{kind}_{}", hints[usize::from(hint) - 1])?,
        }
        let scopes = [
            "",
            " scope:SCOPE_SE",
            " scope:SCOPE_DEV",
            " scope:SCOPE_SYS",
        ];
        self.out.write_str(scopes[usize::from(cache.scope())])
    }

    pub(super) fn smem(&mut self) -> fmt::Result {
        let memory = self.instruction.modifiers.memory();
        self.definitions()?;
        if self.instruction.operand_count() == 0 {
            return Ok(());
        }
        self.operand(0)?;
        let unit = if self.generation() == Gfx7 { 4 } else { 1 };
        let sign = if memory.offset < 0 { "-" } else { "" };
        let offset = format_args!("{sign}{:#x}", memory.offset.unsigned_abs() / unit);
        match self
            .instruction
            .operand(1)
            .register()
            .filter(|scalar| !scalar.is_null())
        {
            Some(scalar) if memory.offset == 0 && self.generation() < Gfx12 => self.item(scalar)?,
            Some(scalar) => self.item(format_args!("{scalar} offset:{offset}"))?,
            None => self.item(offset)?,
        }
        self.cache(memory.cache)
    }

    pub(super) fn ds(&mut self) -> fmt::Result {
        let (opcode, ds) = (self.instruction.opcode, self.instruction.modifiers.ds());
        if let Some(definition) = self.instruction.definitions().first() {
            self.item(definition)?;
        }
        let is_swapped = opcode.has(Flags::SWAPPED_BEFORE_GFX11);
        for index in opcode.encoded_operands() {
            let swapped = opcode.ds_position(index, self.generation());
            self.operand(if is_swapped { swapped } else { index })?;
        }
        if opcode.has(Flags::TWO_OFFSETS) {
            self.setting("offset0", ds.offset0)?;
            self.setting("offset1", ds.offset1)?;
        } else {
            self.setting("offset", ds.offset0 | u16::from(ds.offset1) << 8)?;
        }
        self.flag("gds", ds.gds)
    }

    /// The register that holds the data: the operand if there is one, else the definition.
    fn data(&mut self, index: usize) -> fmt::Result {
        match self.instruction.operand(index) {
            Operand::Off => self.definitions(),
            _ => self.operand(index),
        }
    }

    pub(super) fn buffer(&mut self) -> fmt::Result {
        let (opcode, memory) = (self.instruction.opcode, self.instruction.modifiers.memory());
        if opcode.operands().is_empty() {
            return Ok(());
        }
        self.data(3)?;
        self.operand(1)?;
        self.operand(0)?;
        match self.instruction.operand(2) {
            Operand::Off | Operand::ZERO if self.generation() >= Gfx12 => self.item("null")?,
            Operand::Off => self.item(0)?,
            _ => self.operand(2)?,
        }
        if opcode.format() == Format::Mtbuf {
            write!(self.out, " format:{}", memory.format)?;
        }
        self.flag("idxen", memory.idxen)?;
        self.flag("offen", memory.offen)?;
        self.flag("addr64", memory.addr64)?;
        self.setting("offset", memory.offset)?;
        self.cache(memory.cache)?;
        self.flag("tfe", memory.tfe)
    }

    pub(super) fn flat(&mut self) -> fmt::Result {
        let (opcode, memory) = (self.instruction.opcode, self.instruction.modifiers.memory());
        if !opcode.operands().is_empty() {
            self.definitions()?;
            if !opcode.has(Flags::NO_ADDRESS) {
                self.operand(0)?;
            }
            if !opcode.has(Flags::LOAD) {
                self.operand(2)?;
            }
            if opcode.format() != Format::Flat {
                self.operand(1)?;
            }
        }
        self.setting("offset", memory.offset)?;
        self.cache(memory.cache)
    }

    pub(super) fn image(&mut self) -> fmt::Result {
        const DIMS: [&str; 8] = [
            "1D",
            "2D",
            "3D",
            "CUBE",
            "1D_ARRAY",
            "2D_ARRAY",
            "2D_MSAA",
            "2D_MSAA_ARRAY",
        ];
        let (opcode, image) = (self.instruction.opcode, self.instruction.modifiers.image());
        let generation = self.generation();
        let samples = opcode.uses_sample_encoding();
        self.data(2)?;
        let addresses = self
            .isa
            .image_addresses(self.instruction)
            .unwrap_or_default();
        match addresses.as_slice() {
            [whole] => self.item(whole)?,
            several => {
                for (index, address) in several.iter().enumerate() {
                    let open = if index == 0 { "[" } else { "" };
                    self.item(format_args!("{open}{address}"))?;
                }
                self.out.write_str("]")?;
            }
        }
        let is_ray = image.ray_parts(opcode).is_some();
        let dwords = if is_ray { 4 } else { 8 };
        if let Some(descriptor) = self.instruction.operand(0).register() {
            self.item(descriptor.resized(dwords))?;
        }
        if is_ray {
            return self.flag("a16", image.a16);
        }
        if opcode.has(Flags::SAMPLER) {
            self.operand(1)?;
        }
        write!(self.out, " dmask:{:#x}", image.dmask)?;
        if generation >= Gfx10 {
            write!(self.out, " dim:SQ_RSRC_IMG_{}", DIMS[image.dim as usize])?;
        }
        self.flag("unorm", image.unorm && (samples || generation < Gfx12))?;
        self.cache(image.cache)?;
        self.flag("r128", image.r128)?;
        self.flag("a16", image.a16)?;
        self.flag("tfe", image.tfe)?;
        self.flag("lwe", image.lwe)?;
        self.flag("da", generation < Gfx10 && image.dim.is_layered())?;
        self.flag("d16", image.d16)
    }

    pub(super) fn export(&mut self) -> fmt::Result {
        let export = self.instruction.modifiers.export();
        match export.target {
            target @ ..Export::MRTZ => write!(self.out, " mrt{target}"),
            Export::MRTZ => self.out.write_str(" mrtz"),
            ..Export::POSITION0 => self.out.write_str(" null"),
            target @ ..Export::PRIMITIVE => write!(self.out, " pos{}", target - Export::POSITION0),
            Export::PRIMITIVE => self.out.write_str(" prim"),
            target @ ..Export::PARAMETER0 => {
                write!(self.out, " dual_src_blend{}", target - Export::DUAL_SOURCE0)
            }
            target => write!(self.out, " param{}", target - Export::PARAMETER0),
        }?;
        for channel in 0..4 {
            let operand = self
                .instruction
                .operand(channel >> usize::from(export.compressed));
            match export.enable >> channel & 1 != 0 {
                // A channel that is enabled with no operand sends whatever v0 holds.
                true => self.item(operand.register().unwrap_or(Register::vgpr(0, 1)))?,
                false => self.item("off")?,
            }
        }
        self.flag("done", export.done)?;
        self.flag("compr", export.compressed)?;
        self.flag("vm", export.valid_mask)?;
        self.flag("row_en", export.row)
    }
}
