//! Puts our code behind a carrier's header, with the registers and memory that it needs.

use raddle_compiler::Shader;
use raddle_compiler::abi::{BuiltIns, FragmentAbi, HardwareStage, ShaderAbi, StageInterface};
use raddle_isa::{Chip, Generation, Usage, WaveSize};

use super::{Blob, Field};
use crate::Refusal;

/// `COMPUTE_PGM_RSRC2.LDS_SIZE` counts blocks of this many bytes.
const LDS_BLOCK: u32 = 512;
/// The VGPRs that the hardware may initialise, whether or not the code reads them.
const COMPUTE_INPUT_VGPRS: u32 = 3;
const VERTEX_INPUT_VGPRS: u32 = 4;
const GEOMETRY_INPUT_VGPRS: u32 = 8;
const MERGED_INPUT_VGPRS: u32 = 9;
/// `SGPRS` of RSRC1 counts blocks of this many.
const SGPR_BLOCK: u32 = 8;
/// The VGPRs of each bit of `SPI_PS_INPUT_ADDR`.
const PIXEL_INPUT_VGPRS: [u32; 16] = [2, 2, 2, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1];

impl Blob {
    /// `abi` is what [`Blob::abi`] read from this header, and what the code was compiled for.
    pub fn patched(
        &self,
        shader: &Shader,
        interface: &StageInterface,
        abi: &ShaderAbi,
        chip: Chip,
    ) -> Result<Self, Refusal> {
        let bytes: Vec<u8> = shader
            .code
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .collect();
        let mut blob = self.with_code(&bytes, shader.executable_bytes);
        let usage = Usage {
            wave: WaveSize::from_lanes(abi.wave_size.into()).ok_or(Refusal::Header("wave size"))?,
            vgprs: u32::from(shader.vgprs).max(input_vgprs(abi)),
            sgprs: shader.sgprs.into(),
            lds_bytes: shader.lds_bytes,
            workgroup_size: self.get(self.layout.workgroup_size),
            wgp_mode: abi.compute.is_some() && chip.generation() >= Generation::Gfx10,
        };
        // The hardware waits for ever for room to launch a workgroup that cannot fit.
        let waves = chip.min_waves_per_simd(&usage);
        if usage.vgprs > chip.vgpr_budget(waves, usage.wave)
            || usage.lds_bytes > Chip::MAX_LDS_BYTES
        {
            return Err(Refusal::TooLarge);
        }
        blob.set_registers(&usage, shader.float_mode, abi.hardware, chip);
        let scratch_bytes = shader.scratch_bytes.next_multiple_of(4) * usage.wave.lanes();
        blob.set_scratch(scratch_bytes.next_multiple_of(chip.scratch_granule()), abi);
        if abi.compute.is_some() {
            let lds_bytes = shader.lds_bytes.next_multiple_of(chip.lds_granule());
            blob.set_compute(interface, lds_bytes, usage.wgp_mode);
        } else {
            blob.set_graphics_lds(abi, shader.lds_bytes, chip)?;
        }
        if shader.uses_mesh_ring {
            blob.enable_mesh_ring();
        }
        if let Some(fragment) = &abi.fragment {
            blob.set_fragment(interface, fragment);
        }
        Ok(blob)
    }

    fn set_registers(
        &mut self,
        usage: &Usage,
        float_mode: u8,
        hardware: HardwareStage,
        chip: Chip,
    ) {
        let config = &self.layout.config;
        let (vgpr_blocks, rsrc1_float_mode) = (config.rsrc1.part(0, 6), config.rsrc1.part(12, 8));
        self.set(
            config.vgprs,
            chip.allocated_vgprs(usage.vgprs, usage.wave)
                .min(Chip::MAX_VGPRS),
        );
        self.set(
            vgpr_blocks,
            (usage.vgprs - 1) / chip.vgpr_encoding_granule(usage.wave),
        );
        self.set(config.float_mode, float_mode.into());
        self.set(rsrc1_float_mode, float_mode.into());
        // The carrier's count covers the SGPRs that the hardware loads.
        let carriers = self.get(config.sgprs);
        if chip.generation() < Generation::Gfx10 {
            let sgprs = carriers.max(chip.allocated_sgprs(usage.sgprs));
            self.set(config.sgprs, sgprs);
            return self.set(config.rsrc1.part(6, 4), (sgprs - 1) / SGPR_BLOCK);
        }
        // From GFX10 a wave has all SGPRs, so this is only a statistic.
        self.set(config.sgprs, carriers.max(usage.sgprs));
        // Our waits assume that loads and samples return in order. GFX12 counts them apart.
        let memory_ordered = match hardware {
            HardwareStage::Compute => 30,
            HardwareStage::Vertex | HardwareStage::Copy => 27,
            HardwareStage::MergedHull => 24,
            _ => 25,
        };
        if chip.generation() < Generation::Gfx12 {
            self.set(config.rsrc1.part(memory_ordered, 1), 1);
        }
    }

    fn set_scratch(&mut self, bytes_per_wave: u32, abi: &ShaderAbi) {
        let config = &self.layout.config;
        self.set(config.scratch_bytes_per_wave, bytes_per_wave);
        self.set(config.rsrc2.part(0, 1), (bytes_per_wave != 0).into());
        // Allocating exports late can deadlock when waves hold scratch.
        let stored = self.layout.vertex.late_allocation;
        if let Some([rsrc4, vertex_limit, parameter_cache]) = stored
            && abi.primitive.is_some()
            && bytes_per_wave != 0
        {
            let late_waves = match abi.hardware {
                HardwareStage::Primitive => rsrc4.part(16, 7),
                _ => vertex_limit,
            };
            let oversubscribe = parameter_cache.part(0, 1);
            self.set(late_waves, 0);
            self.set(oversubscribe, 0);
        }
    }

    fn set_compute(&mut self, interface: &StageInterface, lds_bytes: u32, wgp_mode: bool) {
        let config = &self.layout.config;
        let reads = |built_in| u32::from(interface.built_ins.contains(built_in));
        let last_local_axis = (2 * reads(BuiltIns::LOCAL_ID_Z)).max(reads(BuiltIns::LOCAL_ID_Y));
        self.set(config.rsrc2.part(7, 1), reads(BuiltIns::WORKGROUP_ID_X));
        self.set(config.rsrc2.part(8, 1), reads(BuiltIns::WORKGROUP_ID_Y));
        self.set(config.rsrc2.part(9, 1), reads(BuiltIns::WORKGROUP_ID_Z));
        self.set(config.rsrc2.part(10, 1), reads(BuiltIns::SUBGROUP_ID));
        self.set(config.rsrc2.part(11, 2), last_local_axis);
        self.set(config.rsrc2.part(15, 9), lds_bytes / LDS_BLOCK);
        self.set(config.lds_size, lds_bytes / config.lds_unit);
        // Our register budgets assume the four SIMDs of a workgroup processor.
        self.set(config.rsrc1.part(29, 1), wgp_mode.into());
        if let Some(field) = config.wgp_mode {
            self.set(field, wgp_mode.into());
        }
    }

    fn set_graphics_lds(&mut self, abi: &ShaderAbi, bytes: u32, chip: Chip) -> Result<(), Refusal> {
        let config = &self.layout.config;
        if abi.hardware != HardwareStage::Primitive {
            // RADV sizes these itself; a control shader's at the draw, if the patches are not known.
            let room = match abi.hardware {
                HardwareStage::MergedGeometry => self.layout.rings.lds_size,
                _ => self.layout.merged.patch_lds_size,
            };
            let room = self.get(room) * config.lds_unit;
            return super::expect(bytes <= room, "LDS size");
        }
        let bytes = bytes.next_multiple_of(chip.lds_granule());
        self.set(config.rsrc2.part(19, 8), bytes / LDS_BLOCK);
        self.set(config.lds_size, bytes / config.lds_unit);
        Ok(())
    }

    fn set_fragment(&mut self, interface: &StageInterface, abi: &FragmentAbi) {
        let fields = &self.layout.fragment;
        // On GFX12 a higher bit says which coverage is meant.
        let inputs = |register: Field| register.part(0, PIXEL_INPUT_VGPRS.len() as u32);
        for copy in 0..2 {
            self.set(
                inputs(fields.inputs_enabled[copy]),
                abi.inputs_enabled.bits(),
            );
            self.set(
                inputs(fields.inputs_addressed[copy]),
                abi.inputs_addressed.bits(),
            );
        }
        self.set(
            fields.reads_attachments,
            interface.fragment.reads_input_attachments.into(),
        );
    }
}

fn input_vgprs(abi: &ShaderAbi) -> u32 {
    if let Some(fragment) = &abi.fragment {
        let inputs = crate::bits(fragment.inputs_addressed.bits().into());
        return inputs.map(|bit| PIXEL_INPUT_VGPRS[bit as usize]).sum();
    }
    // RADV makes room for what a prolog loads.
    match abi.hardware {
        HardwareStage::Compute => COMPUTE_INPUT_VGPRS,
        HardwareStage::Geometry => GEOMETRY_INPUT_VGPRS,
        hardware if hardware.is_merged() => MERGED_INPUT_VGPRS,
        _ => VERTEX_INPUT_VGPRS,
    }
}
