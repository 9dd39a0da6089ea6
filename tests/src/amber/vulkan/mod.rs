//! Runs a script's commands on Vulkan. Each command is one submission, waited for.
//!
//! The `unsafe` blocks here are Vulkan calls. Their handles are alive because a [`Session`]
//! destroys nothing before its end, and their parameters are as valid as the script.

mod descriptors;
mod device;
mod feedback;
mod mesh;
mod passes;
mod pipelines;
mod resources;
mod samplers;
mod sparse;

use std::collections::HashMap;

use anyhow::{Context, Result};
use ash::vk;

pub use self::device::{Gpu, LIBRARY_EXTENSIONS};
use self::resources::Resource;
use super::expect;
use super::script::{ClearValues, Command, Draw, Expectation, Pipeline, Script};

type Destructor = Box<dyn FnOnce(&ash::Device)>;

/// The Vulkan objects of one script.
pub struct Session<'a> {
    gpu: &'a Gpu,
    script: &'a Script,
    resources: Vec<Resource>,
    samplers: Vec<samplers::Sampler>,
    /// By the script's pipeline, and the topology and vertex source of a draw.
    pipelines: HashMap<(usize, Option<(vk::PrimitiveTopology, bool)>), vk::Pipeline>,
    layouts: HashMap<usize, descriptors::Layout>,
    destructors: Vec<Destructor>,
}

impl<'a> Session<'a> {
    pub fn new(gpu: &'a Gpu, script: &'a Script) -> Result<Session<'a>> {
        let mut session = Session {
            gpu,
            script,
            resources: Vec::new(),
            samplers: Vec::new(),
            pipelines: HashMap::new(),
            layouts: HashMap::new(),
            destructors: Vec::new(),
        };
        for buffer in &script.buffers {
            let resource = session.create_buffer(buffer)?;
            session.resources.push(resource);
        }
        for index in 0..script.samplers.len() {
            let sampler = session.create_sampler(index)?;
            session.samplers.push(sampler);
        }
        Ok(session)
    }

    /// Has the session destroy a new object at its end.
    fn own<T: Copy + 'static>(
        &mut self,
        handle: T,
        destroy: unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks>),
    ) -> T {
        // SAFETY: this runs once, after the last submission has finished.
        let destructor = move |device: &ash::Device| unsafe { destroy(device, handle, None) };
        self.destructors.push(Box::new(destructor));
        handle
    }

    pub fn execute(&mut self, command: &Command) -> Result<()> {
        match *command {
            Command::Dispatch(pipeline, groups) => self.dispatch(pipeline, groups),
            Command::Draw(ref draw) => self.draw(draw),
            Command::DrawMesh(pipeline, grid) => self.draw_mesh(pipeline, grid),
            Command::Clear(pipeline, values) => {
                self.clear(&self.script.pipelines[pipeline], values)
            }
            Command::Copy { from, to } => {
                let bytes = self.read(from)?;
                self.write(to, 0, &bytes)
            }
            Command::Addresses { ref of, to } => {
                let addresses = of
                    .iter()
                    .flat_map(|&buffer| self.address(buffer).to_le_bytes());
                self.write(to, 0, &addresses.collect::<Vec<_>>())
            }
            Command::Write {
                buffer,
                offset,
                ref bytes,
            } => self.write(buffer, offset, bytes),
            Command::Expect(buffer, ref expectation) => self.expect(buffer, expectation),
        }
    }

    fn expect(&mut self, index: usize, expectation: &Expectation) -> Result<()> {
        let (bytes, buffer) = (self.read(index)?, &self.script.buffers[index]);
        match expectation {
            Expectation::Values {
                layout,
                offset,
                comparison,
                tolerance,
                values,
            } => expect::values(&bytes, layout, *offset, *comparison, *tolerance, values),
            Expectation::Pixels {
                rectangle,
                colour,
                tolerances,
            } => expect::pixels(&bytes, buffer, *rectangle, colour, tolerances),
            Expectation::SameAs(other) => expect::same(&bytes, &self.read(*other)?, &buffer.layout),
            Expectation::CloseTo(other, bound) => {
                expect::close(&bytes, &self.read(*other)?, &buffer.layout, *bound)
            }
        }
    }

    fn dispatch(&mut self, index: usize, [x, y, z]: [u32; 3]) -> Result<()> {
        let bind = self.bind_resources(index, vk::PipelineBindPoint::COMPUTE)?;
        let pipeline = self.compute_pipeline(index)?;
        // SAFETY: see the module.
        self.gpu.submit(|device, commands| unsafe {
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::COMPUTE, pipeline);
            bind(device, commands);
            device.cmd_dispatch(commands, x, y, z);
        })
    }

    fn draw(&mut self, draw: &Draw) -> Result<()> {
        let state = &self.script.pipelines[draw.pipeline];
        let bind = self.bind_resources(draw.pipeline, vk::PipelineBindPoint::GRAPHICS)?;
        let pass = self.render_pass(state)?;
        let pipeline = self.graphics_pipeline(draw, pass.handle())?;
        let attributes = pipelines::attributes(state, draw).iter();
        let buffers = attributes.map(|attribute| self.as_buffer(attribute.buffer));
        let buffers = buffers.collect::<Result<Vec<_>>>()?;
        let mut indices = None;
        if draw.indexed {
            let buffer = state.indices.context("the pipeline has no INDEX_DATA")?;
            let kind = match self.script.buffers[buffer].layout.stride {
                1 => vk::IndexType::UINT8_EXT,
                2 => vk::IndexType::UINT16,
                _ => vk::IndexType::UINT32,
            };
            indices = Some((self.as_buffer(buffer)?, kind));
        }
        let feedback = self.feedback(state.feedback)?;
        let &Draw {
            count,
            instances,
            first,
            first_instance,
            ..
        } = draw;
        // SAFETY: see the module.
        self.gpu.submit(|device, commands| unsafe {
            feedback.reset(commands);
            pass.begin(self.gpu, commands);
            device.cmd_bind_pipeline(commands, vk::PipelineBindPoint::GRAPHICS, pipeline);
            bind(device, commands);
            for (binding, &buffer) in (0..).zip(&buffers) {
                device.cmd_bind_vertex_buffers(commands, binding, &[buffer], &[0]);
            }
            feedback.begin(commands);
            if let Some((buffer, kind)) = indices {
                device.cmd_bind_index_buffer(commands, buffer, 0, kind);
                // In both languages the first vertex is added to the indices.
                let offset = first as i32;
                device.cmd_draw_indexed(commands, count, instances, 0, offset, first_instance);
            } else {
                device.cmd_draw(commands, count, instances, first, first_instance);
            }
            feedback.end(commands);
            pass.end(device, commands);
            feedback.copy_results(commands);
        })
    }

    fn clear(&mut self, state: &Pipeline, values: ClearValues) -> Result<()> {
        for view in state
            .colours
            .iter()
            .flatten()
            .filter(|view| view.level == 0)
        {
            self.resources[view.buffer].discard_contents();
        }

        let pass = self.render_pass(state)?;
        let color = vk::ClearColorValue {
            float32: values.colour,
        };
        let locations = (0..).zip(&state.colours).filter(|(_, view)| view.is_some());
        let mut clears: Vec<_> = locations
            .map(|(location, _)| vk::ClearAttachment {
                aspect_mask: vk::ImageAspectFlags::COLOR,
                color_attachment: location,
                clear_value: vk::ClearValue { color },
            })
            .collect();
        let depth_stencil = vk::ClearDepthStencilValue {
            depth: values.depth,
            stencil: values.stencil,
        };
        clears.extend(state.depth_stencil.map(|view| vk::ClearAttachment {
            aspect_mask: resources::aspects(&self.script.buffers[view.buffer]),
            color_attachment: 0,
            clear_value: vk::ClearValue { depth_stencil },
        }));
        let area = vk::ClearRect::default()
            .rect(passes::area(state))
            .layer_count(self.layers(state));
        // SAFETY: see the module.
        self.gpu.submit(|device, commands| unsafe {
            pass.begin(self.gpu, commands);
            device.cmd_clear_attachments(commands, &clears, &[area]);
            pass.end(device, commands);
        })
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        while let Some(destroy) = self.destructors.pop() {
            destroy(&self.gpu.device);
        }
    }
}
