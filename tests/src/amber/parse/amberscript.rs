//! AmberScript: declarations and commands.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use ash::vk;

use super::words::Words;
use super::{corners, draw_positions, to_clip_space};
use crate::amber::layout::Layout;
use crate::amber::script::{
    ClearValues, Command, Comparison, Draw, Expectation, MeshGrid, Script, Shader, Tolerance,
};
use crate::amber::shader;

/// The things of one kind that a script has named.
pub struct Names<'a, T>(pub HashMap<&'a str, T>);

impl<T> Default for Names<'_, T> {
    fn default() -> Self {
        Names(HashMap::new())
    }
}

impl<T: Clone> Names<'_, T> {
    pub fn get(&self, name: &str) -> Result<T> {
        let found = self.0.get(name).cloned();
        found.with_context(|| format!("`{name}` is not declared"))
    }
}

/// The type name and stated offset of each member, and the stated stride.
pub type Structure<'a> = (Vec<(&'a str, Option<usize>)>, Option<usize>);

pub struct Parser<'a> {
    pub words: Words<'a>,
    pub directory: &'a Path,
    pub script: Script,
    pub shaders: Names<'a, Shader>,
    pub buffers: Names<'a, usize>,
    pub samplers: Names<'a, usize>,
    pub pipelines: Names<'a, usize>,
    pub structures: Names<'a, Structure<'a>>,
    target_env: &'a str,
    files: Names<'a, &'a str>,
    clear_values: HashMap<usize, ClearValues>,
}

pub fn parse(text: &str, directory: &Path, target_env: &str) -> Result<Script> {
    let mut parser = Parser {
        words: Words::new(text),
        directory,
        target_env,
        script: Script::default(),
        shaders: Names::default(),
        buffers: Names::default(),
        samplers: Names::default(),
        pipelines: Names::default(),
        structures: Names::default(),
        files: Names::default(),
        clear_values: HashMap::new(),
    };
    while let Some(word) = parser.words.next() {
        let result = parser.statement(word);
        result.with_context(|| format!("line {}", parser.words.line()))?;
    }
    Ok(parser.script)
}

impl<'a> Parser<'a> {
    fn statement(&mut self, keyword: &str) -> Result<()> {
        match keyword {
            "DEVICE_FEATURE" => self.script.features.push(self.words.word()?.into()),
            "DEVICE_EXTENSION" => self.script.extensions.push(self.words.word()?.into()),
            "INSTANCE_EXTENSION" | "DEVICE_PROPERTY" | "SET" => drop(self.words.list(Some)),
            "VIRTUAL_FILE" => {
                let name = self.words.word()?.trim_matches('"');
                let text = self.text_block()?;
                self.files.0.insert(name, text);
            }
            "SHADER" => self.shader()?,
            "STRUCT" => self.structure()?,
            "BUFFER" | "IMAGE" => self.buffer()?,
            "SAMPLER" => self.sampler()?,
            "PIPELINE" | "DERIVE_PIPELINE" => self.pipeline(keyword)?,
            "REPEAT" => {
                let count = self.words.integer()?;
                let start = self.script.commands.len();
                while let Some(word) = self.words.in_block()? {
                    self.statement(word)?;
                }
                let body = self.script.commands.split_off(start);
                (0..count).for_each(|_| self.script.commands.extend_from_slice(&body));
            }
            "CLEAR_COLOR" | "CLEAR_DEPTH" | "CLEAR_STENCIL" => {
                let pipeline = self.pipelines.get(self.words.word()?)?;
                let values = self.clear_values.entry(pipeline).or_default();
                match keyword {
                    "CLEAR_DEPTH" => values.depth = self.words.float()?,
                    "CLEAR_STENCIL" => values.stencil = self.words.integer()?,
                    _ => {
                        for channel in &mut values.colour {
                            *channel = self.words.float()? / 255.0;
                        }
                    }
                }
            }
            _ => {
                let line = self.words.line();
                let command = self.command(keyword)?;
                self.script.commands.push((line, command));
            }
        }
        Ok(())
    }

    fn text_block(&mut self) -> Result<&'a str> {
        let text = self.words.lines_until(|line| line == "END");
        self.words.expect("END")?;
        Ok(text)
    }

    pub fn stage(&mut self) -> Result<vk::ShaderStageFlags> {
        let name = self.words.word()?;
        match shader::STAGES.iter().find(|entry| entry.1 == name) {
            Some(entry) => Ok(entry.0),
            None if name == "multi" => Ok(vk::ShaderStageFlags::empty()),
            None => bail!("unknown shader stage `{name}`"),
        }
    }

    fn shader(&mut self) -> Result<()> {
        let stage = self.stage()?;
        let name = self.words.word()?;
        let language = self.words.word()?;
        let mut target_env = self.target_env;
        if self.words.take("TARGET_ENV") {
            target_env = self.words.word()?.trim_matches('"');
        }
        let source = if language == "PASSTHROUGH" {
            String::new()
        } else if self.words.take("VIRTUAL_FILE") {
            self.files.get(self.words.word()?.trim_matches('"'))?.into()
        } else if self.words.take("FILE") {
            std::fs::read_to_string(self.directory.join(self.words.word()?))?
        } else {
            self.text_block()?.into()
        };
        let spirv = match language {
            "PASSTHROUGH" => shader::passthrough()?,
            "GLSL" => shader::glsl(stage, &source, target_env)?,
            "HLSL" => shader::hlsl(stage, &source, target_env)?,
            "SPIRV-ASM" => shader::assemble(&source, target_env)?,
            _ => bail!("cannot compile {language}"),
        };
        self.shaders.0.insert(name, Shader::new(stage, spirv));
        Ok(())
    }

    fn sampler(&mut self) -> Result<()> {
        let words = &mut self.words;
        let name = words.word()?;
        let mut info = vk::SamplerCreateInfo::default().max_lod(1.0);
        let address_mode = vk::SamplerAddressMode::from_raw;
        while let Some(word) = words.on_line() {
            match word {
                "MAG_FILTER" => info.mag_filter = words.named(vk::Filter::from_raw)?,
                "MIN_FILTER" => info.min_filter = words.named(vk::Filter::from_raw)?,
                "MIPMAP_MODE" => info.mipmap_mode = words.named(vk::SamplerMipmapMode::from_raw)?,
                "ADDRESS_MODE_U" => info.address_mode_u = words.named(address_mode)?,
                "ADDRESS_MODE_V" => info.address_mode_v = words.named(address_mode)?,
                "ADDRESS_MODE_W" => info.address_mode_w = words.named(address_mode)?,
                "BORDER_COLOR" => info.border_color = words.named(vk::BorderColor::from_raw)?,
                "MIN_LOD" => info.min_lod = words.float()?,
                "MAX_LOD" => info.max_lod = words.float()?,
                "NORMALIZED_COORDS" => {}
                "UNNORMALIZED_COORDS" => info = info.unnormalized_coordinates(true).max_lod(0.0),
                "COMPARE" => info.compare_enable = words.switch()?,
                "COMPARE_OP" => info.compare_op = words.named(vk::CompareOp::from_raw)?,
                "YCBCR" => {
                    let number = self.script.samplers.len();
                    self.script.conversions.insert(number, conversion(words)?);
                }
                _ => bail!("unknown sampler setting `{word}`"),
            }
        }
        self.samplers.0.insert(name, self.script.samplers.len());
        self.script.samplers.push(info);
        Ok(())
    }

    fn command(&mut self, keyword: &str) -> Result<Command> {
        Ok(match keyword {
            "RUN" => self.run()?,
            "CLEAR" => {
                let pipeline = self.pipelines.get(self.words.word()?)?;
                Command::Clear(pipeline, *self.clear_values.entry(pipeline).or_default())
            }
            "ADDRESSES" => {
                let names = self.words.list(|word| (word != "TO").then_some(word));
                let of = names
                    .into_iter()
                    .map(|name| self.buffers.get(name))
                    .collect::<Result<_>>()?;
                let to = self.buffers.get(self.words.expect("TO")?.word()?)?;
                Command::Addresses { of, to }
            }
            "COPY" => {
                let from = self.buffers.get(self.words.word()?)?;
                let to = self.buffers.get(self.words.expect("TO")?.word()?)?;
                let buffers = &mut self.script.buffers;
                let size = buffers[from].bytes.len();
                buffers[to].extent = buffers[from].extent;
                buffers[to].grow(size);
                Command::Copy { from, to }
            }
            "EXPECT" => {
                let buffer = self.buffers.get(self.words.word()?)?;
                let layout = self.script.buffers[buffer].layout.clone();
                Command::Expect(buffer, self.expectation(layout)?)
            }
            _ => bail!("unknown command `{keyword}`"),
        })
    }

    fn run(&mut self) -> Result<Command> {
        let words = &mut self.words;
        words.take("TIMED_EXECUTION");
        let pipeline = self.pipelines.get(words.word()?)?;
        if words.take("DRAW_ARRAY") {
            return Ok(Command::Draw(self.draw_array(pipeline)?));
        }
        if words.take("DRAW_MESH") {
            return Ok(Command::DrawMesh(pipeline, self.mesh_grid()?));
        }
        let grid = words.take("DRAW_GRID");
        if !grid && !words.take("DRAW_RECT") {
            let groups = [words.integer()?, words.integer()?, words.integer()?];
            return Ok(Command::Dispatch(pipeline, groups));
        }
        let state = &self.script.pipelines[pipeline];
        ensure!(
            state.attributes.len() <= 1,
            "a rectangle has no vertex data but positions"
        );
        let [x, y] = [words.expect("POS")?.float()?, words.float()?];
        let [width, height] = [words.expect("SIZE")?.float()?, words.float()?];
        let rectangle = to_clip_space([x, y, width, height], state.size);
        let (topology, positions) = if grid {
            let cells = [words.expect("CELLS")?.integer()?, words.integer()?];
            (
                vk::PrimitiveTopology::TRIANGLE_LIST,
                grid_triangles(rectangle, cells),
            )
        } else {
            (
                vk::PrimitiveTopology::TRIANGLE_STRIP,
                corners(rectangle).to_vec(),
            )
        };
        let draw = draw_positions(&mut self.script, pipeline, topology, &positions);
        Ok(Command::Draw(draw))
    }

    fn mesh_grid(&mut self) -> Result<MeshGrid> {
        let words = &mut self.words;
        if !words.take("INDIRECT") {
            let size = [words.integer()?, words.integer()?, words.integer()?];
            return Ok(MeshGrid::Direct(size));
        }
        let grids = self.buffers.get(words.word()?)?;
        let count = words.take("COUNT").then(|| self.buffers.get(words.word()?));
        let count = count.transpose()?;
        Ok(MeshGrid::Indirect { grids, count })
    }

    fn draw_array(&mut self, pipeline: usize) -> Result<Draw> {
        let words = &mut self.words;
        let topology = words.expect("AS")?.named(vk::PrimitiveTopology::from_raw)?;
        let indexed = words.take("INDEXED");
        let mut option = |name| words.take(name).then(|| words.integer()).transpose();
        let first = option("START_IDX")?.unwrap_or(0);
        let state = &self.script.pipelines[pipeline];
        let vertices = state.attributes.first().map(|attribute| attribute.buffer);
        let source = if indexed { state.indices } else { vertices };
        let all = source.map(|buffer| self.script.buffers[buffer].elements().saturating_sub(first));
        Ok(Draw {
            pipeline,
            topology,
            positions: None,
            indexed,
            first,
            count: option("COUNT")?.or(all).context("the draw needs a COUNT")?,
            first_instance: option("START_INSTANCE")?.unwrap_or(0),
            instances: option("INSTANCE_COUNT")?.unwrap_or(1),
        })
    }

    fn expectation(&mut self, layout: Layout) -> Result<Expectation> {
        let words = &mut self.words;
        if words.take("EQ_BUFFER") {
            return Ok(Expectation::SameAs(self.buffers.get(words.word()?)?));
        }
        if words.take("RMSE_BUFFER") {
            let other = self.buffers.get(words.word()?)?;
            return Ok(Expectation::CloseTo(
                other,
                words.expect("TOLERANCE")?.float()?.into(),
            ));
        }
        let place = words.expect("IDX")?.numbers();
        let x = place.first().context("IDX needs a number")?.integer() as u32;
        if words.take("SIZE") {
            let y = place.get(1).context("a pixel needs two coordinates")?;
            let rectangle = [x, y.integer() as u32, words.integer()?, words.integer()?];
            ensure!(
                words.take("EQ_RGB") || words.take("EQ_RGBA"),
                "expected EQ_RGB or EQ_RGBA"
            );
            let colour = words
                .numbers()
                .into_iter()
                .map(|value| value.float() / 255.0);
            words.take("TOLERANCE");
            return Ok(Expectation::Pixels {
                rectangle,
                colour: colour.collect(),
                tolerances: words
                    .tolerances()
                    .into_iter()
                    .map(in_colour_steps)
                    .collect(),
            });
        }
        words.take("TOLERANCE");
        let tolerance = words.tolerances().first().copied();
        let comparison = match words.word()? {
            "EQ" => Comparison::Equal,
            "NE" => Comparison::NotEqual,
            "LT" => Comparison::Less,
            "LE" => Comparison::LessOrEqual,
            "GT" => Comparison::Greater,
            "GE" => Comparison::GreaterOrEqual,
            word => bail!("unknown comparison `{word}`"),
        };
        let values = words.numbers();
        ensure!(!values.is_empty(), "nothing is expected");
        Ok(Expectation::Values {
            layout,
            offset: x as usize,
            comparison,
            tolerance,
            values,
        })
    }
}

/// The format, model, range and chroma location, then perhaps `SWIZZLE` and four channels.
fn conversion(words: &mut Words) -> Result<vk::SamplerYcbcrConversionCreateInfo<'static>> {
    const FIRST_FORMAT: i32 = vk::Format::G8B8G8R8_422_UNORM.as_raw();
    let mut info = vk::SamplerYcbcrConversionCreateInfo::default()
        .format(words.named(|raw| vk::Format::from_raw(FIRST_FORMAT + raw))?)
        .ycbcr_model(words.named(vk::SamplerYcbcrModelConversion::from_raw)?)
        .ycbcr_range(words.named(vk::SamplerYcbcrRange::from_raw)?);
    info.x_chroma_offset = words.named(vk::ChromaLocation::from_raw)?;
    info.y_chroma_offset = info.x_chroma_offset;
    if words.take("SWIZZLE") {
        let vk::ComponentMapping { r, g, b, a } = &mut info.components;
        for channel in [r, g, b, a] {
            *channel = words.named(vk::ComponentSwizzle::from_raw)?;
        }
    }
    Ok(info)
}

/// Colours are written from 0 to 255, and so are their tolerances.
fn in_colour_steps(tolerance: Tolerance) -> Tolerance {
    match tolerance {
        Tolerance::Absolute(steps) => Tolerance::Absolute((steps + 0.5) / 255.0),
        percent => percent,
    }
}

fn grid_triangles([x, y, width, height]: [f32; 4], [columns, rows]: [u32; 2]) -> Vec<[f32; 2]> {
    let point = |column: u32, row: u32| {
        [
            x + width / columns as f32 * column as f32,
            y + height / rows as f32 * row as f32,
        ]
    };
    let cells = (0..rows).flat_map(|row| (0..columns).map(move |column| (column, row)));
    let cell = |(column, row)| {
        [(1, 1), (0, 1), (0, 0), (0, 0), (1, 0), (1, 1)]
            .map(|(right, down)| point(column + right, row + down))
    };
    cells.flat_map(cell).collect()
}
