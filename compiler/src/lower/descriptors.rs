//! Finds and loads descriptors.

use rustc_hash::FxHashMap;

use super::arguments::{load_among, load_table};
use super::turns::read_first;
use super::uniformity::is_uniform;
use super::{Context, Lowering, lacks};
use crate::abi::{
    Binding, BindingAbi, DescriptorKind, StageInterface, UsedBinding, UserData, Ycbcr,
};
use crate::build::Builder;
use crate::ir::vulkan::ResourceKind;
use crate::ir::{Alu, Flags, Function, Op, Type, Value, VulkanOp};
use crate::optimise::Rebuild;
use crate::{Error, Result};

const BUFFER_DESCRIPTOR_BYTES: u32 = 16;

/// One element of a binding.
#[derive(Clone, Copy)]
pub struct Resource<'a> {
    set: u32,
    /// Programs use bindings that their layout lacks. Those read as null descriptors.
    place: Option<&'a BindingAbi>,
    kind: DescriptorKind,
    /// The size of an inline block.
    bytes: u32,
    used_as: ResourceKind,
    pub index: Value,
    /// The index may differ between lanes.
    pub varies: bool,
    /// Its descriptor can be loaded even where the program does not use it.
    pub always_exists: bool,
    /// How many descriptors directly before and after its own may be loaded with it.
    neighbours: [u32; 2],
    /// Those of the binding's elements.
    conversions: &'a [Option<Ycbcr>],
    plane: u8,
}

impl Resource<'_> {
    pub fn plane(self, plane: u8) -> Self {
        Self { plane, ..self }
    }

    pub fn conversion(&self, b: &Builder) -> Result<Option<Ycbcr>> {
        match (self.conversions, b.constant_of(self.index)) {
            ([], _) => Ok(None),
            (each, Some(index)) => Ok(each.get(index as usize).copied().flatten()),
            _ => Err(Error::invalid("a YCbCr sampler's index is not constant")),
        }
    }

    pub fn is_sampled(&self) -> bool {
        self.used_as == ResourceKind::SampledImage
    }
}

impl<'a> Lowering<'a> {
    /// What an old handle names.
    pub(super) fn resource(&self, r: &mut Rebuild, handle: Value) -> Result<Resource<'a>> {
        let mut resource = self.resource_at(r, handle)?;
        let index = r.old.argument(handle, 0);
        resource.index = r.copy_of(index);
        if let Some(now) = self.turn.as_ref().and_then(|turn| turn.index(index)) {
            resource.index = now;
        } else if !is_uniform(r.old, index) {
            resource.varies = r.old[handle].flags.contains(Flags::NON_UNIFORM);
            if !resource.varies {
                resource.index = read_first(r.builder, resource.index);
            }
        }
        Ok(resource)
    }

    /// The same ahead of the handle, with no index unless that is constant.
    pub(super) fn resource_at(&self, r: &mut Rebuild, handle: Value) -> Result<Resource<'a>> {
        let Context { state, abi, .. } = self.context;
        let Op::Vulkan(VulkanOp::Resource { binding, kind }) = r.old[handle].op else {
            return Err(Error::unsupported("a choice between resources at run time"));
        };
        let declared = &r.old.info.bindings[binding as usize];
        let (set, binding) = (declared.set, declared.binding);
        let layout = state.layout.binding(set, binding);
        let place = abi.binding(set, binding);
        if layout.is_some() && place.is_none() {
            return Err(lacks(format_args!("set {set}, binding {binding}")));
        }
        let index = r.old.constant(r.old.argument(handle, 0));
        let is_allocated =
            |layout: &Binding| !layout.variable_count && index < Some(layout.count.into());
        Ok(Resource {
            set,
            place,
            kind: layout.map_or(DescriptorKind::Mutable, |layout| layout.kind),
            bytes: layout.map_or(0, |layout| layout.count),
            used_as: kind,
            index: index.map_or(Value::NONE, |index| r.builder.word(index as u32)),
            varies: false,
            conversions: layout.map_or(&[], |layout| &layout.conversions),
            plane: 0,
            neighbours: self
                .neighbours
                .get(&(set, binding))
                .copied()
                .unwrap_or_default(),
            always_exists: index.is_some() && layout.is_none_or(is_allocated),
        })
    }

    pub(super) fn buffer_size(&self, r: &mut Rebuild, value: Value) -> Result<Value> {
        let resource = self.resource(r, r.old.argument(value, 0))?;
        let descriptor = self.context.descriptor(r.builder, resource, 0)?;
        Ok(r.builder.extract(descriptor, 2))
    }

    pub(super) fn buffer_address(&self, r: &mut Rebuild, value: Value) -> Result<Value> {
        let resource = self.resource(r, r.old.argument(value, 0))?;
        let b = &mut *r.builder;
        let descriptor = self.context.descriptor(b, resource, 0)?;
        let [low, high] = [0, 1].map(|word| b.extract(descriptor, word));
        // Addresses are sign-extended from 48 bits.
        let high = b.resize(Type::B16, high, false);
        let high = b.resize(Type::B32, high, true);
        Ok(b.binary(Alu::Pack, low, high))
    }
}

/// By set and binding: see [`Resource::neighbours`].
pub type Neighbours = FxHashMap<(u32, u32), [u32; 2]>;

/// Finds the rows of single buffer descriptors that a shader uses, if it is small enough to have
/// SGPRs to spare.
pub(super) fn neighbours(
    context: Context,
    function: &Function,
    interface: &StageInterface,
) -> Neighbours {
    use DescriptorKind::*;
    const SMALL: usize = 1000;
    let mut found = Neighbours::default();
    let used = &interface.resources.bindings;
    if function.value_count() > SMALL || used.len() < 2 {
        return found;
    }
    let place = |used: &UsedBinding| {
        let layout = context.state.layout.binding(used.set, used.binding)?;
        let is_buffer =
            used.kind.is_dynamic() || matches!(used.kind, UniformBuffer | StorageBuffer);
        let offset = context.abi.binding(used.set, used.binding)?.offset;
        let table = (used.set, used.kind.is_dynamic());
        (is_buffer && layout.count == 1 && !layout.variable_count).then_some((
            table,
            offset,
            used.binding,
        ))
    };
    let mut places: Vec<_> = used.iter().filter_map(place).collect();
    places.sort_unstable();
    for row in places.chunk_by(|a, b| a.0 == b.0 && b.1 - a.1 == BUFFER_DESCRIPTOR_BYTES) {
        for (before, &((set, _), _, binding)) in (0..).zip(row) {
            found.insert((set, binding), [before, row.len() as u32 - 1 - before]);
        }
    }
    found
}

impl Context<'_> {
    fn set_pointer(self, b: &mut Builder, set: u32) -> Result<Value> {
        if !self.has_user(UserData::SetTable) {
            return self.user(b, UserData::Set(set as u8));
        }
        let table = self.user_address(b, UserData::SetTable)?;
        Ok(load_table(b, table, Value::NONE, 4 * set, 1))
    }

    /// Makes the address that a resource's descriptor will be loaded from.
    pub(super) fn prepare_set(self, b: &mut Builder, resource: Resource) -> Result<()> {
        if resource.kind.is_dynamic() {
            let mut offset = b.word(0);
            self.dynamic_buffers(b, resource.set, &mut offset, &mut 0)?;
        } else if resource.place.is_some() {
            let pointer = self.set_pointer(b, resource.set)?;
            self.widen(b, pointer);
        }
        Ok(())
    }

    /// The address of a resource's set, and the offset of its data, if it is an inline block.
    pub(super) fn inline_block(
        self,
        b: &mut Builder,
        resource: Resource,
    ) -> Result<Option<(Value, u32)>> {
        let (DescriptorKind::InlineUniformBlock, Some(place)) = (resource.kind, resource.place)
        else {
            return Ok(None);
        };
        let pointer = self.set_pointer(b, resource.set)?;
        Ok(Some((self.widen(b, pointer), place.offset)))
    }

    /// The descriptor that lies `skip` bytes after the resource's own.
    pub(super) fn descriptor(
        self,
        b: &mut Builder,
        resource: Resource,
        skip: u32,
    ) -> Result<Value> {
        let words = match resource.used_as {
            ResourceKind::SampledImage | ResourceKind::StorageImage => 8,
            _ => 4,
        };
        let (set, Some(place)) = (resource.set, resource.place) else {
            let null = [b.word(0); 8];
            return Ok(b.tuple(&null[..words.into()]));
        };
        if resource.kind == DescriptorKind::InlineUniformBlock {
            return self.inline_descriptor(b, resource, place.offset);
        }
        let within = match resource.used_as {
            ResourceKind::Sampler => place.sampler_offset,
            _ => place.plane_stride * u32::from(resource.plane),
        };
        let layout = self.state.layout.sets.get(set as usize);
        if layout.is_some_and(|layout| layout.embedded_samplers) {
            let words = place.embedded_samplers.first();
            let words = words.ok_or_else(|| Error::unsupported("an embedded sampler"))?;
            let words = words.map(|word| b.word(word));
            return Ok(b.tuple(&words));
        }
        let mut offset = b.with_constant(Alu::IMul, resource.index, place.stride.into());
        let mut constant = place.offset.wrapping_add(within + skip);
        let address = if resource.kind.is_dynamic() {
            self.dynamic_buffers(b, set, &mut offset, &mut constant)?
        } else {
            let pointer = self.set_pointer(b, set)?;
            self.widen(b, pointer)
        };
        if resource.plane == 2 && within + BUFFER_DESCRIPTOR_BYTES == place.sampler_offset {
            let halves = [constant, constant.wrapping_sub(BUFFER_DESCRIPTOR_BYTES)];
            let halves = halves.map(|at| load_table(b, address, offset, at, 4));
            let words: [_; 8] = std::array::from_fn(|at| b.extract(halves[at / 4], at as u8 % 4));
            return Ok(b.tuple(&words));
        }
        let [before, after] = resource.neighbours;
        if before + after > 0 && b.constant_of(offset) == Some(0) {
            let first = constant.wrapping_sub(BUFFER_DESCRIPTOR_BYTES * before);
            return Ok(load_among(b, address, first, before, before + 1 + after));
        }
        Ok(load_table(b, address, offset, constant, words))
    }

    /// The address of the dynamic descriptors. Adds where those of `set` start to the offsets.
    fn dynamic_buffers(
        self,
        b: &mut Builder,
        set: u32,
        offset: &mut Value,
        constant: &mut u32,
    ) -> Result<Value> {
        if self.has_user(UserData::DynamicStarts) {
            let starts = self.user_address(b, UserData::DynamicStarts)?;
            let start = load_table(b, starts, Value::NONE, 4 * set, 1);
            let start = b.with_constant(Alu::IMul, start, BUFFER_DESCRIPTOR_BYTES.into());
            *offset = b.iadd(*offset, start);
        } else {
            let start = self.abi.sets[set as usize].dynamic_start;
            *constant = constant.wrapping_add(start.wrapping_mul(BUFFER_DESCRIPTOR_BYTES));
        }
        if self.has_user(UserData::DynamicBuffers) {
            return self.user_address(b, UserData::DynamicBuffers);
        }
        *constant = constant.wrapping_add(self.shader.user_sgprs.dynamic_buffers_offset);
        self.user_address(b, UserData::PushConstants)
    }

    fn inline_descriptor(self, b: &mut Builder, resource: Resource, offset: u32) -> Result<Value> {
        let pointer = self.set_pointer(b, resource.set)?;
        let words = [
            b.with_constant(Alu::IAdd, pointer, offset.into()),
            b.word(self.abi.device.address_high & 0xffff),
            b.word(resource.bytes),
            b.word(self.chip.generation().raw_buffer_format()),
        ];
        Ok(b.tuple(&words))
    }
}
