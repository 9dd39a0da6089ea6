//! VkScript: one pipeline, in sections like `[vertex shader]` and `[test]`.

use anyhow::{Context, Result, bail, ensure};
use ash::vk;

use super::words::{Words, number};
use super::{attribute, corners, draw_positions, to_clip_space};
use crate::amber::layout::{Kind, Layout, Number};
use crate::amber::script::{
    Binding, Buffer, ClearValues, Command, Comparison, Descriptor, Draw, Expectation, Pipeline,
    Script, Shader, Tolerance, View,
};
use crate::amber::shader;

struct Parser<'a> {
    words: Words<'a>,
    script: Script,
    /// The state that the next command runs with. Each command takes a copy.
    pipeline: Pipeline,
    clear_values: ClearValues,
    tolerances: Vec<Tolerance>,
}

pub fn parse(text: &str, target_env: &str) -> Result<Script> {
    let mut parser = Parser {
        words: Words::new(text),
        script: Script::default(),
        pipeline: Pipeline::default(),
        clear_values: ClearValues::default(),
        tolerances: Vec::new(),
    };
    // The test comes last, wherever it is written.
    let mut tests = Vec::new();
    while let Some(first) = parser.words.next() {
        let title = [vec![first], parser.words.list(Some)].concat().join(" ");
        let start = parser.words;
        let body = parser.words.lines_until(|line| line.starts_with('['));
        match title.trim_matches(['[', ']']) {
            "test" => tests.push(start),
            title => (parser.section(title, body, target_env))
                .with_context(|| format!("in [{title}]"))?,
        }
    }
    parser.script.size_attachments(&mut parser.pipeline);
    for start in tests {
        parser.words = start;
        while let Some(word) = parser.words.next().filter(|word| !word.starts_with('[')) {
            let line = parser.words.line();
            let command = parser
                .command(word)
                .with_context(|| format!("line {line}"))?;
            parser
                .script
                .commands
                .extend(command.map(|command| (line, command)));
        }
    }
    for pipeline in &mut parser.script.pipelines {
        pipeline.bindings = parser.pipeline.bindings.clone();
        pipeline.push_constants = parser.pipeline.push_constants;
    }
    Ok(parser.script)
}

impl Parser<'_> {
    fn section(&mut self, title: &str, body: &str, target_env: &str) -> Result<()> {
        let mut words = Words::new(body);
        match title {
            "comment" => {}
            "require" => self.requirements(words)?,
            "vertex data" => self.vertex_data(words)?,
            "indices" => {
                let values = std::iter::from_fn(|| words.next()).map(number);
                let values = values.collect::<Result<Vec<_>>>()?;
                let indices = Buffer::with(Layout::format("R32_UINT")?, &values);
                self.pipeline.indices = Some(self.script.add_buffer(indices));
            }
            _ => {
                let (name, language) = title.split_once(" shader").context("unknown section")?;
                let name = name.replace(' ', "_");
                let stage = shader::STAGES.iter().find(|entry| entry.1 == name);
                let stage = stage.context("unknown stage")?.0;
                let spirv = match language.trim() {
                    "" => shader::glsl(stage, body, target_env)?,
                    "spirv" => shader::assemble(body, target_env)?,
                    "passthrough" => shader::passthrough()?,
                    language => bail!("cannot compile {language}"),
                };
                self.pipeline.shaders.push(Shader::new(stage, spirv));
            }
        }
        Ok(())
    }

    fn requirements(&mut self, mut words: Words) -> Result<()> {
        while let Some(word) = words.next() {
            match word {
                "fbsize" => self.pipeline.size = [words.integer()?, words.integer()?],
                "fence_timeout" => drop(words.word()?),
                "framebuffer" | "depthstencil" => {
                    let buffer = Buffer::new(Layout::format(words.word()?)?);
                    let view = Some(View::of(self.script.add_buffer(buffer)));
                    match word {
                        "framebuffer" => self.pipeline.colours = vec![view],
                        _ => self.pipeline.depth_stencil = view,
                    }
                }
                "VK_KHR_get_physical_device_properties2" => {}
                _ if word.starts_with("VK_") => self.script.extensions.push(word.into()),
                _ => self.script.features.push(word.into()),
            }
        }
        Ok(())
    }

    fn vertex_data(&mut self, mut words: Words) -> Result<()> {
        let mut columns = Vec::new();
        for heading in [vec![words.word()?], words.list(Some)].concat() {
            let (location, format) = heading
                .split_once('/')
                .context("expected LOCATION/FORMAT")?;
            columns.push((location.parse()?, Layout::format(format)?, Vec::new()));
        }
        while { words }.next().is_some() {
            for (_, layout, values) in &mut columns {
                for _ in &layout.fields {
                    values.push(words.number()?);
                }
            }
        }
        for (location, layout, values) in columns {
            let buffer = self.script.add_buffer(Buffer::with(layout, &values));
            self.pipeline
                .attributes
                .push(attribute(&self.script, buffer, location));
        }
        Ok(())
    }

    fn command(&mut self, keyword: &str) -> Result<Option<Command>> {
        let words = &mut self.words;
        let depth = &mut self.pipeline.depth;
        match keyword {
            "clear" if words.take("color") => self.clear_values.colour = four_floats(words)?,
            "clear" if words.take("depth") => self.clear_values.depth = words.float()?,
            "clear" if words.take("stencil") => self.clear_values.stencil = words.integer()?,
            "clear" => {
                return Ok(Some(Command::Clear(
                    self.snapshot(false),
                    self.clear_values,
                )));
            }
            "compute" if words.take("entrypoint") => {
                let name = words.word()?;
                for shader in self
                    .pipeline
                    .shaders
                    .iter_mut()
                    .filter(|shader| is_compute(shader))
                {
                    shader.entry_point = name.into();
                }
            }
            "compute" => {
                let groups = [words.integer()?, words.integer()?, words.integer()?];
                return Ok(Some(Command::Dispatch(self.snapshot(true), groups)));
            }
            "draw" => return self.draw().map(|draw| Some(Command::Draw(draw))),
            "ssbo" | "uniform" => return self.write(keyword),
            "probe" if words.take("ssbo") => return self.probe_buffer().map(Some),
            "probe" => return self.probe_pixels(false).map(Some),
            "relative" if words.take("probe") => return self.probe_pixels(true).map(Some),
            "tolerance" => self.tolerances = words.tolerances(),
            "patch" => {
                self.pipeline.patch_size =
                    words.expect("parameter")?.expect("vertices")?.integer()?
            }
            "depthTestEnable" => depth.depth_test_enable = words.switch()?,
            "depthWriteEnable" => depth.depth_write_enable = words.switch()?,
            "depthCompareOp" => depth.depth_compare_op = words.named(vk::CompareOp::from_raw)?,
            _ => bail!("unknown command `{keyword}`"),
        }
        Ok(None)
    }

    fn snapshot(&mut self, compute: bool) -> usize {
        let mut pipeline = self.pipeline.clone();
        pipeline
            .shaders
            .retain(|shader| is_compute(shader) == compute);
        self.script.pipelines.push(pipeline);
        self.script.pipelines.len() - 1
    }

    fn draw(&mut self) -> Result<Draw> {
        let pipeline = self.snapshot(false);
        let words = &mut self.words;
        if words.take("rect") {
            ensure!(
                self.pipeline.attributes.len() <= 1,
                "a rectangle has only positions"
            );
            let in_pixels = words.take("ortho");
            let topology = match words.take("patch") {
                true => vk::PrimitiveTopology::PATCH_LIST,
                false => vk::PrimitiveTopology::TRIANGLE_STRIP,
            };
            let mut rectangle = four_floats(words)?;
            if in_pixels {
                rectangle = to_clip_space(rectangle, self.pipeline.size);
            }
            return Ok(draw_positions(
                &mut self.script,
                pipeline,
                topology,
                &corners(rectangle),
            ));
        }
        let indexed = words.expect("arrays")?.take("indexed");
        let instanced = words.take("instanced");
        Ok(Draw {
            pipeline,
            topology: words.named(vk::PrimitiveTopology::from_raw)?,
            positions: None,
            indexed,
            first: words.integer()?,
            count: words.integer()?,
            first_instance: 0,
            instances: if instanced { words.integer()? } else { 1 },
        })
    }

    fn new_buffer(&mut self) -> usize {
        let bytes = Layout::matrix(Kind::Unsigned, 8, 1, 1, false);
        self.script.add_buffer(Buffer::new(bytes))
    }

    /// The buffer at the `SET:BINDING` or `BINDING` that comes next, made on first mention.
    fn bound_buffer(&mut self, kind: vk::DescriptorType) -> Result<usize> {
        let place = self.words.word()?;
        let (set, binding) = place.split_once(':').unwrap_or(("0", place));
        let (set, binding) = (set.parse()?, binding.parse()?);
        let mut bindings = self.pipeline.bindings.iter();
        let known = bindings.find(|known| (known.set, known.binding) == (set, binding));
        if let Some(view) = known.and_then(|known| known.elements[0].view) {
            return Ok(view.buffer);
        }
        let buffer = self.new_buffer();
        let elements = vec![Descriptor {
            view: Some(View::of(buffer)),
            ..Descriptor::default()
        }];
        self.pipeline.bind(Binding {
            set,
            binding,
            kind,
            elements,
        });
        Ok(buffer)
    }

    fn write(&mut self, keyword: &str) -> Result<Option<Command>> {
        let uniform_buffer = self.words.take("ubo");
        let buffer = if keyword == "ssbo" {
            let buffer = self.bound_buffer(vk::DescriptorType::STORAGE_BUFFER)?;
            if !self.words.take("subdata") {
                self.script.buffers[buffer].grow(self.words.integer()? as usize);
                return Ok(None);
            }
            buffer
        } else if uniform_buffer {
            self.bound_buffer(vk::DescriptorType::UNIFORM_BUFFER)?
        } else {
            let buffer = self
                .pipeline
                .push_constants
                .unwrap_or_else(|| self.new_buffer());
            *self.pipeline.push_constants.insert(buffer)
        };
        let layout = data_type(self.words.word()?, uniform_buffer)?;
        let offset = self.words.integer()? as usize;
        let bytes = layout.encode(&self.words.numbers());
        self.script.buffers[buffer].grow(offset + bytes.len());
        Ok(Some(Command::Write {
            buffer,
            offset,
            bytes,
        }))
    }

    fn probe_buffer(&mut self) -> Result<Command> {
        let layout = data_type(self.words.word()?, false)?;
        let buffer = self.bound_buffer(vk::DescriptorType::STORAGE_BUFFER)?;
        let offset = self.words.integer()? as usize;
        let operator = self.words.word()?;
        let comparison = match operator {
            "==" | "~=" => Comparison::Equal,
            "!=" => Comparison::NotEqual,
            "<" => Comparison::Less,
            "<=" => Comparison::LessOrEqual,
            ">" => Comparison::Greater,
            ">=" => Comparison::GreaterOrEqual,
            _ => bail!("unknown comparison `{operator}`"),
        };
        let tolerance = self
            .tolerances
            .first()
            .copied()
            .filter(|_| operator == "~=");
        let values = self.words.numbers();
        let expectation = Expectation::Values {
            layout,
            offset,
            comparison,
            tolerance,
            values,
        };
        Ok(Command::Expect(buffer, expectation))
    }

    fn probe_pixels(&mut self, relative: bool) -> Result<Command> {
        let words = &mut self.words;
        let [columns, rows] = self.pipeline.size;
        let mut rectangle = [0, 0, columns, rows];
        let given = if words.take("all") {
            0
        } else if words.take("rect") {
            4
        } else {
            rectangle[2..].fill(1);
            2
        };
        ensure!(
            words.take("rgb") || words.take("rgba"),
            "expected rgb or rgba"
        );
        for (value, side) in rectangle[..given]
            .iter_mut()
            .zip([columns, rows, columns, rows])
        {
            *value = (words.float()? * if relative { side as f32 } else { 1.0 }) as u32;
        }
        let colour = words.numbers().into_iter().map(Number::float).collect();
        let tolerances = self.tolerances.clone();
        let framebuffer = self.pipeline.colours[0].context("no framebuffer")?.buffer;
        Ok(Command::Expect(
            framebuffer,
            Expectation::Pixels {
                rectangle,
                colour,
                tolerances,
            },
        ))
    }
}

fn is_compute(shader: &Shader) -> bool {
    shader.stage == vk::ShaderStageFlags::COMPUTE
}

fn four_floats(words: &mut Words) -> Result<[f32; 4]> {
    Ok([
        words.float()?,
        words.float()?,
        words.float()?,
        words.float()?,
    ])
}

/// A type by its GLSL name.
fn data_type(name: &str, std140: bool) -> Result<Layout> {
    let (scalar, columns, rows) = if let Some((prefix, rows)) = name.split_once("vec") {
        (prefix, 1, rows.parse()?)
    } else if let Some((prefix, shape)) = name.split_once("mat") {
        let (columns, rows) = shape.split_once('x').unwrap_or((shape, shape));
        (prefix, columns.parse()?, rows.parse()?)
    } else {
        (name.trim_end_matches("_t"), 1, 1)
    };
    let (base, width) = scalar.split_at(scalar.find(char::is_numeric).unwrap_or(scalar.len()));
    let (kind, bits) = match base {
        "" | "f" | "float" => (Kind::Float, 32),
        "d" | "double" => (Kind::Float, 64),
        "i" | "int" => (Kind::Signed, 32),
        "u" | "uint" => (Kind::Unsigned, 32),
        _ => bail!("unknown type `{name}`"),
    };
    Ok(Layout::matrix(
        kind,
        width.parse().unwrap_or(bits),
        columns,
        rows,
        std140 && columns > 1,
    ))
}
