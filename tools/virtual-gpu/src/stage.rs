//! The hardware's shader stages, and the registers that hold each one's program.

use std::fmt;

use raddle_emulator::Generation::{self, *};

use crate::registers::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Compute,
    /// A vertex shader ahead of tessellation. From GFX9 it is merged into the next stage.
    Local,
    Hull,
    /// The shader ahead of a geometry shader. From GFX9 it is merged into the next stage.
    Export,
    Geometry,
    /// The last stage before the rasteriser, where that is not NGG.
    Vertex,
    Fragment,
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Stage::Compute => "compute",
            Stage::Local => "local",
            Stage::Hull => "hull",
            Stage::Export => "export",
            Stage::Geometry | Stage::Vertex => "vertex",
            Stage::Fragment => "fragment",
        })
    }
}

pub struct ProgramRegisters {
    /// The low and high parts of the address.
    pub code: [Field; 2],
    /// A field of `RSRC2`, which follows `RSRC1`.
    pub lds_size: Field,
    pub user_data: Field,
    /// Where a merged stage gets its first two SGPRs.
    pub ring_table: Option<Field>,
}

impl Stage {
    #[rustfmt::skip]
    pub fn registers(self, generation: Generation) -> ProgramRegisters {
        let pair = |low: Field| [low, low.after(1)];
        let (local, export) = ([SPI_SHADER_PGM_LO_LS, SPI_SHADER_PGM_HI_LS], [SPI_SHADER_PGM_LO_ES, SPI_SHADER_PGM_HI_ES]);
        let (code, lds_size, user_data, ring_table) = match (self, generation) {
            (Stage::Compute, _) => (pair(COMPUTE_PGM_LO), compute_pgm_rsrc2::LDS_SIZE, COMPUTE_USER_DATA_0, None),
            (Stage::Local, _) => (local, spi_shader_pgm_rsrc2_ls::LDS_SIZE, SPI_SHADER_USER_DATA_LS_0, None),
            (Stage::Export, _) => (export, spi_shader_pgm_rsrc2_es::LDS_SIZE, SPI_SHADER_USER_DATA_ES_0, None),
            (Stage::Vertex, _) => (pair(SPI_SHADER_PGM_LO_VS), spi_shader_pgm_rsrc2_vs::NO_LDS, SPI_SHADER_USER_DATA_VS_0, None),
            (Stage::Fragment, _) => (pair(SPI_SHADER_PGM_LO_PS), spi_shader_pgm_rsrc2_ps::EXTRA_LDS_SIZE, SPI_SHADER_USER_DATA_PS_0, None),

            // Unmerged, these two have no LDS of their own, and the bits of its size are reserved.
            (Stage::Hull, Gfx7 | Gfx8) => (pair(SPI_SHADER_PGM_LO_HS), spi_shader_pgm_rsrc2_hs::LDS_SIZE, SPI_SHADER_USER_DATA_HS_0, None),
            (Stage::Geometry, Gfx7 | Gfx8) => (pair(SPI_SHADER_PGM_LO_GS), spi_shader_pgm_rsrc2_gs::LDS_SIZE, SPI_SHADER_USER_DATA_GS_0, None),

            (Stage::Hull, Gfx9) => (pair(SPI_SHADER_PGM_LO_LS_GFX9), spi_shader_pgm_rsrc2_hs::LDS_SIZE_GFX9, SPI_SHADER_USER_DATA_HS_0, Some(SPI_SHADER_USER_DATA_ADDR_LO_HS)),
            (Stage::Hull, Gfx10 | Gfx10_3) => (local, spi_shader_pgm_rsrc2_hs::LDS_SIZE, SPI_SHADER_USER_DATA_HS_0, Some(SPI_SHADER_USER_DATA_ADDR_LO_HS)),
            (Stage::Hull, _) => (local, spi_shader_pgm_rsrc2_hs::LDS_SIZE, SPI_SHADER_USER_DATA_HS_0, Some(SPI_SHADER_PGM_LO_HS)),

            (Stage::Geometry, Gfx9) => (pair(SPI_SHADER_PGM_LO_ES_GFX9), spi_shader_pgm_rsrc2_gs::LDS_SIZE, SPI_SHADER_USER_DATA_ES_0, Some(SPI_SHADER_USER_DATA_ADDR_LO_GS)),
            (Stage::Geometry, Gfx10 | Gfx10_3) => (export, spi_shader_pgm_rsrc2_gs::LDS_SIZE, SPI_SHADER_USER_DATA_GS_0, Some(SPI_SHADER_USER_DATA_ADDR_LO_GS)),
            (Stage::Geometry, _) => (export, spi_shader_pgm_rsrc2_gs::LDS_SIZE, SPI_SHADER_USER_DATA_GS_0, Some(SPI_SHADER_PGM_LO_GS)),
        };
        ProgramRegisters { code, lds_size, user_data, ring_table }
    }
}
