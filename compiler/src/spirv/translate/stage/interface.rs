//! Inputs and outputs: the slot of each of their scalars, and loads and stores of those.

use spirv::{BuiltIn, Decoration, ExecutionMode, StorageClass};

use crate::abi::{MAX_VARYING_LOCATIONS, Stage};
use crate::build::Variable;
use crate::ir::vulkan::{Interpolation, InterpolationMode, Numeric, Position, Slot};
use crate::ir::{Alu, Captured, Note, NoteText, Op, Type, Value, VulkanOp};
use crate::spirv::error::{Result, invalid, unsupported};
use crate::spirv::module::Id;
use crate::spirv::translate::Translator;
use crate::spirv::translate::storage::locals::{FlatPlace, Storage};
use crate::spirv::translate::types::{Shape, Ty, round_up};

const COMPONENTS: u32 = 4;
/// No built-in has more scalars than the clip distances.
const BUILT_IN_SCALARS: u32 = 8;
/// Streams, and also transform feedback buffers.
pub const STREAMS: u32 = 4;

/// One scalar of an input or output.
#[derive(Clone, Copy)]
pub struct Component {
    /// A 64-bit scalar also takes the next.
    pub slot: Slot,
    pub ty: Type,
    pub numeric: Numeric,
    interpolation: Interpolation,
    stream: u8,
    is_captured: bool,
    note: Note,
}

#[derive(Default)]
pub struct Interface {
    pub components: Vec<Component>,
    /// Each output scalar that is kept in a variable until its vertex is complete.
    outputs: Vec<(u32, Variable)>,
    /// What an interpolation function asks of the load in progress.
    pub sampling: Option<Sampling>,
    /// The first of the three variables that hold a task shader's launch.
    pub task_counts: Option<Variable>,
    /// The declared lengths of the output arrays.
    distances: [u8; 2],
}

impl Interface {
    pub fn type_of(&self, component: u32) -> Type {
        self.components[component as usize].ty
    }
}

#[derive(Clone, Copy)]
pub enum Sampling {
    At(Position, [Value; 2]),
    Vertex(Value),
}

/// The decorations in force for part of a variable.
#[derive(Clone, Copy, Default)]
struct Qualifiers {
    location: Option<u32>,
    component: u32,
    built_in: Option<u32>,
    second_source: bool,
    patch: bool,
    per_primitive: bool,
    per_vertex: bool,
    interpolation: Interpolation,
    stream: u32,
    capture_buffer: u32,
    capture_stride: u32,
    capture_offset: Option<u32>,
    note: Note,
}

impl Qualifiers {
    fn apply(&mut self, decoration: Decoration, operand: u32) {
        let Interpolation { mode, position } = &mut self.interpolation;
        match decoration {
            Decoration::Location => self.location = Some(operand),
            Decoration::Component => self.component = operand,
            Decoration::BuiltIn => self.built_in = Some(operand),
            Decoration::Index => self.second_source = operand != 0,
            Decoration::Patch => self.patch = true,
            Decoration::PerPrimitiveEXT => self.per_primitive = true,
            Decoration::PerVertexKHR => self.per_vertex = true,
            Decoration::ExplicitInterpAMD => *mode = InterpolationMode::PerVertex,
            Decoration::Flat => *mode = InterpolationMode::Flat,
            Decoration::NoPerspective if *mode == InterpolationMode::Perspective => {
                *mode = InterpolationMode::Linear;
            }
            Decoration::Centroid if *position == Position::Center => *position = Position::Centroid,
            Decoration::Sample => *position = Position::Sample,
            Decoration::Stream => self.stream = operand,
            Decoration::XfbBuffer => self.capture_buffer = operand,
            Decoration::XfbStride => self.capture_stride = operand,
            Decoration::Offset => self.capture_offset = Some(operand),
            _ => {}
        }
    }
}

/// Where the next scalar of a variable goes.
#[derive(Default)]
struct Cursor {
    location: u32,
    /// Within a built-in.
    element: u32,
    capture_offset: u32,
    /// Which element of an array of blocks this is: each goes to a buffer of its own.
    block: u32,
    is_captured: bool,
}

impl Slot {
    fn next(self) -> Slot {
        let mut next = self;
        let (Slot::Location { component, .. }
        | Slot::Patch { component, .. }
        | Slot::Primitive { component, .. }
        | Slot::Captured { component }
        | Slot::SecondSource { component }
        | Slot::BuiltIn { component, .. }) = &mut next;
        *component += 1;
        next
    }
}

impl Component {
    /// Its one or two slots.
    pub fn slots(self) -> impl Iterator<Item = Slot> {
        std::iter::once(self.slot).chain((self.ty == Type::B64).then(|| self.slot.next()))
    }
}

impl Translator<'_> {
    pub fn declare_interface(&mut self, id: Id, ty: Ty, class: StorageClass) -> Result<FlatPlace> {
        let (stage, is_input) = (self.source.stage, class == StorageClass::Input);
        let mut qualifiers = Qualifiers::default();
        qualifiers.interpolation.mode = InterpolationMode::Perspective;
        for annotated in self.module.decorations(id) {
            qualifiers.apply(annotated.decoration, annotated.operand);
        }
        if let Some(name) = self.notes.then(|| self.module.name(id)).flatten() {
            qualifiers.note = self.info().add_note(NoteText::Name(name));
        }
        let vertex_type = self.vertex_type(ty, is_input, qualifiers);
        let own = vertex_type.unwrap_or(ty);
        let count = self.afford(own)? as u32;
        let first = self.interface.components.len() as u32;
        let mut cursor = Cursor {
            location: qualifiers.location.unwrap_or(0),
            capture_offset: qualifiers.capture_offset.unwrap_or(0),
            is_captured: !is_input && self.info().mode(ExecutionMode::Xfb).is_some(),
            ..Cursor::default()
        };
        self.add_components(own, qualifiers, &mut cursor)?;
        self.note_declared(first, is_input);

        let storage = match stage {
            _ if is_input => Storage::Input(first),
            Stage::TessellationControl | Stage::Mesh => Storage::SharedOutput(first),
            Stage::Compute | Stage::Task => return invalid!("this stage has no outputs"),
            _ => {
                let variables = (self.b.next_variable().0..).map(Variable);
                self.interface
                    .outputs
                    .extend((first..first + count).zip(variables));
                return self.declare_registers(ty, Value::NONE);
            }
        };
        let mut place = self.add_flat(storage, own);
        place.arrayed = vertex_type.is_some();
        Ok(place)
    }

    /// The type for one vertex or primitive, of a variable that is an array of all of them.
    fn vertex_type(&self, ty: Ty, is_input: bool, qualifiers: Qualifiers) -> Option<Ty> {
        let Shape::Array(element) = self.types[ty].shape else {
            return None;
        };
        let levels =
            [BuiltIn::TessLevelOuter, BuiltIn::TessLevelInner].map(|name| Some(name as u32));
        let mut of_members = self
            .module
            .decorations(self.types[self.types.innermost(ty)].id);
        let is_patch = qualifiers.patch
            || levels.contains(&qualifiers.built_in)
            || of_members.any(|each| each.decoration == Decoration::Patch);
        let is_arrayed = match self.source.stage {
            Stage::TessellationControl => !is_patch,
            Stage::TessellationEvaluation | Stage::Geometry => is_input && !is_patch,
            Stage::Mesh => !is_input,
            Stage::Fragment => is_input && qualifiers.per_vertex,
            _ => false,
        };
        is_arrayed.then_some(element)
    }

    fn add_components(
        &mut self,
        ty: Ty,
        qualifiers: Qualifiers,
        cursor: &mut Cursor,
    ) -> Result<()> {
        let info = self.types[ty];
        match info.shape {
            _ if info.scalars == 0 => Ok(()),
            Shape::Scalar | Shape::Vector(_) => self.add_vector(ty, qualifiers, cursor),
            Shape::Matrix(element) | Shape::Array(element) => {
                (0..info.length).try_for_each(|_| self.add_components(element, qualifiers, cursor))
            }
            Shape::Struct(_) => self.add_members(ty, qualifiers, cursor),
            _ => invalid!("an input or output cannot have type %{}", info.id),
        }
    }

    fn add_members(&mut self, ty: Ty, outer: Qualifiers, cursor: &mut Cursor) -> Result<()> {
        let info = self.types[ty];
        let is_block = self.module.decoration(info.id, Decoration::Block).is_some();
        let mut members = vec![
            Qualifiers {
                location: None,
                capture_offset: None,
                ..outer
            };
            info.length as usize
        ];
        for annotated in self.module.decorations(info.id) {
            self.spend(1)?;
            if let Some(member) = annotated.member.and_then(|at| members.get_mut(at as usize)) {
                member.apply(annotated.decoration, annotated.operand);
            }
        }
        // An array of blocks counts on from where its first element ended.
        let first_location = members.iter().find_map(|member| member.location);
        let shift = first_location
            .filter(|_| cursor.block > 0)
            .map_or(0, |first| cursor.location.wrapping_sub(first));
        let start = outer.capture_offset.map_or(0, |_| cursor.capture_offset);
        for (index, mut member) in members.into_iter().enumerate() {
            if let Some(location) = member.location {
                cursor.location = location.wrapping_add(shift);
            }
            if member.built_in.is_some() {
                cursor.element = 0;
            }
            match member.capture_offset {
                Some(offset) if is_block || outer.capture_offset.is_some() => {
                    cursor.capture_offset = start.saturating_add(offset);
                }
                _ => member.capture_offset = outer.capture_offset,
            }
            if is_block {
                member.capture_buffer = member.capture_buffer.saturating_add(cursor.block);
            }
            self.add_components(self.types.members(ty)[index].ty, member, cursor)?;
        }
        cursor.block += u32::from(is_block);
        Ok(())
    }

    fn add_vector(&mut self, ty: Ty, qualifiers: Qualifiers, cursor: &mut Cursor) -> Result<()> {
        let info = self.types[ty];
        let width = if info.component == Type::B64 { 2 } else { 1 };
        let is_misplaced =
            qualifiers.component >= COMPONENTS || !qualifiers.component.is_multiple_of(width);
        let is_number = info.component.bits >= 16 || qualifiers.built_in.is_some();
        if is_misplaced || !is_number || qualifiers.stream >= STREAMS {
            return invalid!("an input or output has a bad type, component or stream");
        }
        let is_interpolated =
            info.numeric == Numeric::Float && width == 1 && !qualifiers.per_primitive;
        let interpolation = match (self.source.stage, qualifiers.interpolation.mode) {
            (Stage::Fragment, mode)
                if qualifiers.per_vertex || mode == InterpolationMode::PerVertex =>
            {
                Interpolation {
                    mode: InterpolationMode::PerVertex,
                    position: Position::Center,
                }
            }
            (Stage::Fragment, mode) if is_interpolated && mode != InterpolationMode::Flat => {
                qualifiers.interpolation
            }
            _ => Interpolation::default(),
        };
        if self.source.stage == Stage::Fragment
            && qualifiers.interpolation.position == Position::Sample
        {
            self.info().sample_shading = true;
        }
        for index in 0..info.scalars {
            let component = Component {
                slot: slot_for(qualifiers, cursor, qualifiers.component + index * width)?,
                ty: info.component,
                numeric: info.numeric,
                interpolation,
                stream: qualifiers.stream as u8,
                is_captured: cursor.is_captured && qualifiers.capture_offset.is_some(),
                note: qualifiers.note,
            };
            cursor.element += width;
            self.interface.components.push(component);
            if component.is_captured {
                self.capture(component, qualifiers, cursor)?;
            }
        }
        let locations = (qualifiers.component + info.scalars * width).div_ceil(COMPONENTS);
        cursor.location = cursor.location.saturating_add(locations);
        Ok(())
    }

    fn capture(
        &mut self,
        component: Component,
        qualifiers: Qualifiers,
        cursor: &mut Cursor,
    ) -> Result<()> {
        if component.ty.bits < 32 {
            return unsupported!("transform feedback of 16-bit outputs");
        }
        if qualifiers.capture_buffer >= STREAMS {
            return invalid!(
                "there is no transform feedback buffer {}",
                qualifiers.capture_buffer
            );
        }
        cursor.capture_offset = round_up(cursor.capture_offset, component.ty.bytes());
        for slot in component.slots() {
            self.info().transform_feedback.push(Captured {
                slot,
                stream: component.stream,
                buffer: qualifiers.capture_buffer as u8,
                offset: cursor.capture_offset,
                stride: qualifiers.capture_stride,
            });
            cursor.capture_offset = cursor.capture_offset.saturating_add(Type::B32.bytes());
        }
        Ok(())
    }

    /// Records what the components from `first` on mean by being declared at all.
    fn note_declared(&mut self, first: u32, is_input: bool) {
        let is_ours = is_input == (self.source.stage == Stage::Fragment);
        for component in &self.interface.components[first as usize..] {
            let Slot::BuiltIn { name, component } = component.slot else {
                continue;
            };
            match name {
                BuiltIn::SampleId | BuiltIn::SamplePosition => {
                    self.b.function.info.sample_shading = true
                }
                BuiltIn::ClipDistance if is_ours => self.interface.distances[0] = component + 1,
                BuiltIn::CullDistance if is_ours => self.interface.distances[1] = component + 1,
                _ => {}
            }
        }
    }

    /// Compilers declare clip and cull arrays in every shader, so only those in use count.
    fn note_used(&mut self, slot: Slot) {
        let [clip, cull] = self.interface.distances;
        match slot {
            Slot::BuiltIn {
                name: BuiltIn::ClipDistance,
                ..
            } => self.info().clip_distances = clip,
            Slot::BuiltIn {
                name: BuiltIn::CullDistance,
                ..
            } => self.info().cull_distances = cull,
            _ => {}
        }
    }

    /// Runs `emit` with a component's name as the note, if it has one.
    fn named<T>(&mut self, component: Component, emit: impl FnOnce(&mut Self) -> T) -> T {
        let note = self.b.note;
        if component.note != Note::NONE {
            self.b.note = component.note;
        }
        let result = emit(self);
        self.b.note = note;
        result
    }

    fn load_slots(
        &mut self,
        component: Component,
        op: impl Fn(Slot) -> VulkanOp,
        arguments: &[Value],
    ) -> Value {
        self.named(component, |this| {
            let mut load = |slot, ty| this.b.emit(Op::Vulkan(op(slot)), ty, arguments);
            if component.ty != Type::B64 {
                return load(component.slot, component.ty);
            }
            let [low, high] =
                [component.slot, component.slot.next()].map(|slot| load(slot, Type::B32));
            this.b.binary(Alu::Pack, low, high)
        })
    }

    pub fn load_input(&mut self, index: u32, mut vertex: Value) -> Result<Value> {
        let component = self.interface.components[index as usize];
        if let Slot::BuiltIn {
            name,
            component: element,
        } = component.slot
            && let Some(value) = self.derived_built_in(name, element)
        {
            self.require_type(value, component.ty)?;
            return Ok(value);
        }
        if self.source.stage == Stage::Fragment {
            self.note_used(component.slot);
        }
        let Component {
            numeric,
            mut interpolation,
            ..
        } = component;
        let mut at = [Value::NONE; 2];
        match (self.interface.sampling, interpolation.mode) {
            (Some(Sampling::Vertex(chosen)), InterpolationMode::PerVertex) => vertex = chosen,
            (
                Some(Sampling::At(position, given)),
                InterpolationMode::Perspective | InterpolationMode::Linear,
            ) => {
                (interpolation.position, at) = (position, given);
            }
            (_, InterpolationMode::PerVertex) if vertex.is_none() => vertex = self.b.word(0),
            _ => {}
        }
        let arguments = [vertex, at[0], at[1]];
        let count = arguments
            .iter()
            .rposition(|each| !each.is_none())
            .map_or(0, |last| last + 1);
        let op = |slot| VulkanOp::LoadInput {
            slot,
            numeric,
            interpolation,
        };
        Ok(self.load_slots(component, op, &arguments[..count]))
    }

    pub fn load_output(&mut self, index: u32, vertex: Value) -> Value {
        let component = self.interface.components[index as usize];
        self.load_slots(
            component,
            |slot| VulkanOp::LoadOutput { slot },
            vertex.present().as_slice(),
        )
    }

    pub fn store_output(&mut self, index: u32, value: Value, vertex: Value) {
        let component = self.interface.components[index as usize];
        self.note_used(component.slot);
        let parts = match component.ty {
            Type::B64 => [
                self.b.resize(Type::B32, value, false),
                self.b.unary(Alu::High, value),
            ],
            _ => [value; 2],
        };
        self.named(component, |this| {
            for (slot, part) in component.slots().zip(parts) {
                let op = Op::Vulkan(VulkanOp::StoreOutput {
                    slot,
                    numeric: component.numeric,
                });
                this.b.emit(
                    op,
                    Type::VOID,
                    &[part, vertex][..2 - usize::from(vertex.is_none())],
                );
            }
        });
    }

    /// Stores every output of a stream that has been given a value.
    pub fn store_outputs(&mut self, stream: u8) -> Result<()> {
        self.spend(self.interface.outputs.len())?;
        for position in 0..self.interface.outputs.len() {
            let (index, variable) = self.interface.outputs[position];
            let value = self.b.read(variable);
            let is_defined = !matches!(self.b.function[value].op, Op::Undef);
            let component = self.interface.components[index as usize];
            // Only the first stream is rasterised.
            if is_defined && component.stream == stream && (stream == 0 || component.is_captured) {
                self.store_output(index, value, Value::NONE);
            }
        }
        Ok(())
    }
}

fn slot_for(qualifiers: Qualifiers, cursor: &Cursor, component: u32) -> Result<Slot> {
    if let Some(number) = qualifiers.built_in {
        let Some(name) = BuiltIn::from_u32(number) else {
            return unsupported!("built-in {number}");
        };
        if cursor.element >= BUILT_IN_SCALARS {
            return invalid!("built-in {name:?} is too long");
        }
        let component = cursor.element as u8;
        return Ok(Slot::BuiltIn { name, component });
    }
    let location = cursor.location.saturating_add(component / COMPONENTS);
    if location >= MAX_VARYING_LOCATIONS as u32 {
        return invalid!(
            "location {location} is past the last, {}",
            MAX_VARYING_LOCATIONS - 1
        );
    }
    let (location, component) = (location as u8, (component % COMPONENTS) as u8);
    Ok(if qualifiers.second_source {
        Slot::SecondSource { component }
    } else if qualifiers.patch {
        Slot::Patch {
            location,
            component,
        }
    } else if qualifiers.per_primitive {
        Slot::Primitive {
            location,
            component,
        }
    } else {
        Slot::Location {
            location,
            component,
        }
    })
}
