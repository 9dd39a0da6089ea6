//! A mode for running shaders on senseless inputs, to compare two compilers' code.
//!
//! A fault ends only its submission. Triangles are put in fixed places on the screen, so that their
//! fragments run wherever the vertex shader sent them. Each submission reports the true positions,
//! and for each shader the blocks that it reached and the instructions that it executed.

use raddle_emulator::Emulator;

pub struct Survey {
    pub instruction_limit: u64,
    /// Each vertex's position and clip distances.
    pub positions: Vec<f32>,
}

impl Survey {
    pub fn requested() -> Option<Survey> {
        let instruction_limit = std::env::var("RADDLE_VIRTUAL_GPU_SURVEY")
            .ok()?
            .parse()
            .ok()?;
        Some(Survey {
            instruction_limit,
            positions: Vec::new(),
        })
    }

    /// The clip position of a list's vertex. Four triangles fill the screen, facing alternate ways.
    pub fn place(vertex: usize) -> [f32; 4] {
        const CORNERS: [[f32; 2]; 4] = [[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]];
        let (triangle, corner) = (vertex / 3, vertex % 3);
        let [x, y] = if corner == 0 {
            [0.1, 0.2]
        } else {
            CORNERS[(triangle + (triangle + corner) % 2) % 4]
        };
        let w = 1.0 + 0.5 * corner as f32;
        [x * w, y * w, (0.2 + 0.3 * corner as f32) * w, w]
    }

    pub fn report(self, emulator: &mut Emulator) {
        let mut text = String::from("virtual GPU: positions");
        text.extend(
            self.positions
                .iter()
                .map(|value| format!(" {:x}", value.to_bits())),
        );
        text += "\nvirtual GPU: reached";
        for (address, coverage) in emulator.take_coverage() {
            text += &format!(" {address:#x}=");
            text.extend(
                coverage
                    .blocks
                    .iter()
                    .map(|&reached| if reached { '1' } else { '0' }),
            );
            text += &format!("={}", coverage.executed_instructions);
        }
        eprintln!("{text}");
    }
}
