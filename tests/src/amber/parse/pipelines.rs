//! AmberScript: pipelines and what they bind.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use ash::vk;

use super::amberscript::Parser;
use super::attribute;
use super::words::Words;
use crate::amber::layout::Layout;
use crate::amber::script::{Binding, Descriptor, Pipeline, Shader, SubgroupSize, View};

impl Parser<'_> {
    pub fn pipeline(&mut self, keyword: &str) -> Result<()> {
        let first = self.words.word()?;
        let (name, mut pipeline) = if keyword == "DERIVE_PIPELINE" {
            let parent = self.pipelines.get(self.words.expect("FROM")?.word()?)?;
            (first, self.script.pipelines[parent].clone())
        } else {
            (self.words.word()?, Pipeline::default())
        };
        while let Some(word) = self.words.in_block()? {
            self.pipeline_setting(word, &mut pipeline)?;
        }
        if (pipeline.shaders.iter()).all(|shader| shader.stage != vk::ShaderStageFlags::COMPUTE) {
            self.script.size_attachments(&mut pipeline);
        }
        self.pipelines.0.insert(name, self.script.pipelines.len());
        self.script.pipelines.push(pipeline);
        Ok(())
    }

    fn pipeline_setting(&mut self, keyword: &str, pipeline: &mut Pipeline) -> Result<()> {
        let words = &mut self.words;
        let rasterization = &mut pipeline.rasterization;
        match keyword {
            "ATTACH" => self.attach(pipeline)?,
            "BIND" => self.bind(pipeline)?,
            "VERTEX_DATA" => self.vertex_data(pipeline)?,
            "INDEX_DATA" => pipeline.indices = Some(self.buffers.get(words.word()?)?),
            "FRAMEBUFFER_SIZE" => pipeline.size = [words.integer()?, words.integer()?],
            "PATCH_CONTROL_POINTS" => pipeline.patch_size = words.integer()?,
            "POLYGON_MODE" => {
                rasterization.polygon_mode = words.named(vk::PolygonMode::from_raw)?
            }
            "LOGIC_OP" => pipeline.logic_op = Some(words.named(vk::LogicOp::from_raw)?),
            "CULL_MODE" => {
                rasterization.cull_mode =
                    words.named(|raw| vk::CullModeFlags::from_raw(raw as u32))?;
            }
            "CONSERVATIVE" => {
                let mode = words.named(vk::ConservativeRasterizationModeEXT::from_raw)?;
                let state = vk::PipelineRasterizationConservativeStateCreateInfoEXT::default();
                pipeline.conservative = Some(state.conservative_rasterization_mode(mode));
            }
            "SHADING_RATE" => pipeline.shading_rate = Some(shading_rate(words)?),
            "VIEWPORT" => pipeline.viewports = vec![viewport(words)?],
            "NEXT_VIEWPORT" => pipeline.viewports.push(viewport(words)?),
            "VIEW_MASK" => pipeline.view_mask = words.integer()?,
            "OUTPUT_LOCATIONS" => {
                let location = |word: &str| word.parse().ok().map(i32::cast_unsigned);
                pipeline.output_locations = words.list(location);
            }
            "LIBRARIES" => {
                pipeline.link = Some(match words.take("OPTIMISED") {
                    true => vk::PipelineCreateFlags::LINK_TIME_OPTIMIZATION_EXT,
                    false => vk::PipelineCreateFlags::empty(),
                });
            }
            "DEPTH" => depth(words, pipeline)?,
            "STENCIL" => stencil(words, &mut pipeline.depth)?,
            "BLEND" => blend(words, &mut pipeline.blend)?,
            "SUBGROUP" | "SHADER_OPTIMIZATION" => {
                let stage = self.shaders.get(words.word()?)?.stage;
                let attached = pipeline
                    .shaders
                    .iter_mut()
                    .find(|shader| shader.stage == stage);
                let attached = attached.context("the shader is not attached")?;
                match keyword {
                    "SUBGROUP" => subgroup(words, attached)?,
                    _ => optimise(words, attached)?,
                }
            }
            _ => bail!("unknown pipeline setting `{keyword}`"),
        }
        Ok(())
    }

    fn attach(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let mut shader = self.shaders.get(self.words.word()?)?;
        while let Some(word) = self.words.on_line() {
            match word {
                "TYPE" => shader.stage = self.stage()?,
                "ENTRY_POINT" => shader.entry_point = self.words.word()?.into(),
                "SPECIALIZE" => {
                    let id = self.words.integer()?;
                    let type_name = self.words.expect("AS")?.word()?;
                    let field = self.data_type(type_name, false)?.fields[0];
                    let value = field.encode(self.words.number()?);
                    shader.specialization.push((id, value as u32));
                }
                _ => bail!("unknown shader setting `{word}`"),
            }
        }
        pipeline.shaders.retain(|other| other.stage != shader.stage);
        pipeline.shaders.push(shader);
        Ok(())
    }

    fn vertex_data(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let words = &mut self.words;
        let buffer = self.buffers.get(words.word()?)?;
        let mut new = attribute(&self.script, buffer, words.expect("LOCATION")?.integer()?);
        let mut stride = None;
        while let Some(word) = words.on_line() {
            match word {
                "OFFSET" => new.offset = words.integer()?,
                "STRIDE" => stride = Some(words.integer()?),
                "RATE" => new.rate = words.named(vk::VertexInputRate::from_raw)?,
                "FORMAT" => {
                    let layout = Layout::format(words.word()?)?;
                    (new.format, new.stride) = (layout.format, layout.stride as u32);
                }
                _ => bail!("unknown vertex setting `{word}`"),
            }
        }
        new.stride = stride.unwrap_or(new.stride);
        pipeline
            .attributes
            .retain(|old| old.location != new.location);
        pipeline.attributes.push(new);
        Ok(())
    }

    fn bind(&mut self, pipeline: &mut Pipeline) -> Result<()> {
        let words = &mut self.words;
        let samplers = words.word()?.starts_with("SAMPLER");
        let names =
            words.list(|word| Some(word).filter(|_| !matches!(word, "AS" | "DESCRIPTOR_SET")));
        let role = if samplers {
            "sampler"
        } else {
            words.expect("AS")?.word()?
        };
        let mut sampler = None;
        if words.take("SAMPLER") {
            sampler = Some(self.samplers.get(words.word()?)?);
        }
        let mut settings = HashMap::new();
        while let Some(word) = words.on_line() {
            settings.insert(word, words.numbers());
        }
        let setting = |name, index: usize| Some(settings.get(name)?.get(index)?.integer());
        let required = |name| setting(name, 0).with_context(|| format!("{name} is missing"));

        let mut elements = Vec::new();
        for (index, name) in names.into_iter().enumerate() {
            let mut element = Descriptor {
                view: None,
                sampler,
                offset: setting("DESCRIPTOR_OFFSET", index).unwrap_or(0) as u64,
                range: setting("DESCRIPTOR_RANGE", index).map(|range| range as u64),
                dynamic_offset: setting("OFFSET", index).unwrap_or(0) as u32,
            };
            if samplers {
                element.sampler = Some(self.samplers.get(name)?);
            } else {
                let level = setting("BASE_MIP_LEVEL", 0).unwrap_or(0) as u32;
                element.view = Some(View {
                    buffer: self.buffers.get(name)?,
                    level,
                });
            }
            elements.push(element);
        }
        let view = elements.first().context("nothing is bound")?.view;
        match role {
            "color" => {
                let location = required("LOCATION")? as usize;
                pipeline
                    .colours
                    .resize(pipeline.colours.len().max(location + 1), None);
                pipeline.colours[location] = view;
            }
            "depth_stencil" => pipeline.depth_stencil = view,
            "resolve" => pipeline.resolves.extend(view),
            "feedback" => {
                let target = pipeline
                    .feedback
                    .targets
                    .get_mut(required("LOCATION")? as usize);
                *target.context("there are four feedback buffers")? = view.map(|view| view.buffer);
            }
            "feedback_counters" => pipeline.feedback.counters = view.map(|view| view.buffer),
            "feedback_queries" => pipeline.feedback.queries = view.map(|view| view.buffer),
            "push_constant" => pipeline.push_constants = view.map(|view| view.buffer),
            _ => pipeline.bind(Binding {
                set: required("DESCRIPTOR_SET")? as u32,
                binding: required("BINDING")? as u32,
                kind: descriptor_type(role)?,
                elements,
            }),
        }
        Ok(())
    }
}

fn descriptor_type(role: &str) -> Result<vk::DescriptorType> {
    let name = match role {
        "inline_uniform_block" => return Ok(vk::DescriptorType::INLINE_UNIFORM_BLOCK),
        "uniform" | "storage" => format!("{role}_buffer"),
        _ => role.replace("_dynamic", "_buffer_dynamic"),
    };
    Words::new(&name).named(vk::DescriptorType::from_raw)
}

fn shading_rate(
    words: &mut Words,
) -> Result<vk::PipelineFragmentShadingRateStateCreateInfoKHR<'static>> {
    use vk::FragmentShadingRateCombinerOpKHR as Combiner;
    let (width, height) = (words.integer()?, words.integer()?);
    Ok(vk::PipelineFragmentShadingRateStateCreateInfoKHR::default()
        .fragment_size(vk::Extent2D { width, height })
        .combiner_ops([words.named(Combiner::from_raw)?, Combiner::KEEP]))
}

fn viewport(words: &mut Words) -> Result<vk::Viewport> {
    Ok(vk::Viewport {
        x: words.float()?,
        y: words.float()?,
        width: words.expect("SIZE")?.float()?,
        height: words.float()?,
        min_depth: if words.take("MIN_DEPTH") {
            words.float()?
        } else {
            0.0
        },
        max_depth: if words.take("MAX_DEPTH") {
            words.float()?
        } else {
            1.0
        },
    })
}

fn depth(words: &mut Words, pipeline: &mut Pipeline) -> Result<()> {
    let (state, rasterization) = (&mut pipeline.depth, &mut pipeline.rasterization);
    while let Some(word) = words.in_block()? {
        match word {
            "TEST" => state.depth_test_enable = words.switch()?,
            "WRITE" => state.depth_write_enable = words.switch()?,
            "COMPARE_OP" => state.depth_compare_op = words.named(vk::CompareOp::from_raw)?,
            "CLAMP" => rasterization.depth_clamp_enable = words.switch()?,
            "BOUNDS" => {
                state.min_depth_bounds = words.expect("min")?.float()?;
                state.max_depth_bounds = words.expect("max")?.float()?;
            }
            "BIAS" => {
                rasterization.depth_bias_enable = vk::TRUE;
                rasterization.depth_bias_constant_factor = words.expect("constant")?.float()?;
                rasterization.depth_bias_clamp = words.expect("clamp")?.float()?;
                rasterization.depth_bias_slope_factor = words.expect("slope")?.float()?;
            }
            _ => bail!("unknown depth setting `{word}`"),
        }
    }
    Ok(())
}

fn stencil(words: &mut Words, state: &mut vk::PipelineDepthStencilStateCreateInfo) -> Result<()> {
    let faces = words.word()?;
    let mut face = state.front;
    while let Some(word) = words.in_block()? {
        match word {
            "TEST" => state.stencil_test_enable = words.switch()?,
            "FAIL_OP" => face.fail_op = words.named(vk::StencilOp::from_raw)?,
            "PASS_OP" => face.pass_op = words.named(vk::StencilOp::from_raw)?,
            "DEPTH_FAIL_OP" => face.depth_fail_op = words.named(vk::StencilOp::from_raw)?,
            "COMPARE_OP" => face.compare_op = words.named(vk::CompareOp::from_raw)?,
            "COMPARE_MASK" => face.compare_mask = words.integer()?,
            "WRITE_MASK" => face.write_mask = words.integer()?,
            "REFERENCE" => face.reference = words.integer()?,
            _ => bail!("unknown stencil setting `{word}`"),
        }
    }
    if faces != "back" {
        state.front = face;
    }
    if faces != "front" {
        state.back = face;
    }
    Ok(())
}

fn blend(words: &mut Words, state: &mut vk::PipelineColorBlendAttachmentState) -> Result<()> {
    let factor = vk::BlendFactor::from_raw;
    state.blend_enable = vk::TRUE;
    while let Some(word) = words.in_block()? {
        match word {
            "SRC_COLOR_FACTOR" => state.src_color_blend_factor = words.named(factor)?,
            "DST_COLOR_FACTOR" => state.dst_color_blend_factor = words.named(factor)?,
            "SRC_ALPHA_FACTOR" => state.src_alpha_blend_factor = words.named(factor)?,
            "DST_ALPHA_FACTOR" => state.dst_alpha_blend_factor = words.named(factor)?,
            "COLOR_OP" => state.color_blend_op = words.named(vk::BlendOp::from_raw)?,
            "ALPHA_OP" => state.alpha_blend_op = words.named(vk::BlendOp::from_raw)?,
            _ => bail!("unknown blend setting `{word}`"),
        }
    }
    Ok(())
}

fn subgroup(words: &mut Words, shader: &mut Shader) -> Result<()> {
    use vk::PipelineShaderStageCreateFlags as Flags;
    while let Some(word) = words.in_block()? {
        let flag = match word {
            "FULLY_POPULATED" => Flags::REQUIRE_FULL_SUBGROUPS,
            "VARYING_SIZE" => Flags::ALLOW_VARYING_SUBGROUP_SIZE,
            "REQUIRED_SIZE" => {
                shader.subgroup_size = Some(match words.word()? {
                    "MIN" => SubgroupSize::Min,
                    "MAX" => SubgroupSize::Max,
                    size => SubgroupSize::Exactly(size.parse()?),
                });
                continue;
            }
            _ => bail!("unknown subgroup setting `{word}`"),
        };
        if words.switch()? != 0 {
            shader.flags |= flag;
        }
    }
    Ok(())
}

fn optimise(words: &mut Words, shader: &mut Shader) -> Result<()> {
    let mut passes = Vec::new();
    while let Some(pass) = words.in_block()? {
        passes.push(pass);
    }
    shader.spirv = crate::amber::shader::optimise(&shader.spirv, &passes)?;
    Ok(())
}
