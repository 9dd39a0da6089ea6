//! Where each word of a mesh shader's outputs waits for its export.

use spirv::BuiltIn;

use super::HEADER_BYTES;
use crate::abi::Varying;
use crate::build::{Builder, Variable};
use crate::ir::vulkan::{Numeric, Slot};
use crate::ir::{Access, Alu, Coherence, Effect, Function, Op, Space, Type, Value, VulkanOp};
use crate::lower::arguments::{load_table, merged, ring_table, sgpr};
use crate::lower::outputs::{CULLED, Outputs, POSITION, convert};
use crate::lower::task::advance;
use crate::lower::{Context, Lowering, lacks, lds};
use crate::{Error, ErrorKind, Result};

const MAX_LDS_BYTES: u32 = 32 * 1024;
/// Each workgroup in flight has this much of the overflow ring, by the low bits of `s2`.
const OVERFLOW_BYTES: u32 = 160 * 1024;
const ORDERED_ID_BITS: u32 = 12;
const ROW_BYTES: u32 = 16;

/// What an output belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Element {
    Vertex,
    Primitive,
}

#[derive(Clone, Copy, PartialEq)]
enum Home {
    /// Only the invocation that will export it ever writes it.
    Register(Variable),
    /// From GFX11, varyings go straight to where the fragment shader reads them.
    Attributes,
    Lds,
    /// A ring in memory, for what does not fit in LDS.
    Overflow,
}

#[derive(Clone, Copy)]
struct Word {
    /// Into [`Outputs::words`].
    index: usize,
    element: Element,
    numeric: Numeric,
    /// Some invocation writes another's.
    is_shared: bool,
    is_loaded: bool,
    is_in_loop: bool,
    home: Home,
    /// In bytes: the place of the first element's, and the distance to the next.
    offset: u32,
    stride: u32,
}

impl Word {
    fn row(&self) -> usize {
        self.index / 4
    }

    /// Less [`Self::offset`], for the vertex or primitive with this number.
    fn address(&self, b: &mut Builder, number: Value) -> Value {
        // The short product is quicker, but hides the alignment that wide accesses need.
        let is_aligned = self.stride.is_multiple_of(8) || self.stride == 4;
        let multiply = if is_aligned { Alu::IMul } else { Alu::UMul24 };
        b.with_constant(multiply, number, self.stride.into())
    }

    /// Whether one access can reach both.
    fn adjoins(&self, next: &Word) -> bool {
        (self.home, self.element, self.row(), self.offset + 4)
            == (next.home, next.element, next.row(), next.offset)
    }
}

pub struct Storage {
    /// Sorted by index.
    words: Vec<Word>,
    /// Where in LDS the first invocation talks to the others.
    pub header: u32,
    pub counts_in_loop: bool,
    /// Sorted. A run is the stores to one vertex or primitive in one stretch of code.
    ends_of_runs: Vec<Value>,
    /// What the current run has stored so far.
    run: Vec<(Word, Value)>,
}

fn element_of(slot: Slot) -> Element {
    use BuiltIn::{ClipDistance, CullDistance, PointSize, Position};
    match slot {
        Slot::Location { .. }
        | Slot::BuiltIn {
            name: Position | PointSize | ClipDistance | CullDistance,
            ..
        } => Element::Vertex,
        _ => Element::Primitive,
    }
}

fn is_invocation_index(function: &Function, value: Value) -> bool {
    let size = function.info.workgroup_size;
    match function[value].op {
        Op::Vulkan(VulkanOp::LoadInput {
            slot: Slot::BuiltIn { name, component },
            ..
        }) => match name {
            BuiltIn::LocalInvocationId => component == 0 && size[1..] == [1, 1],
            _ => name == BuiltIn::LocalInvocationIndex,
        },
        _ => size == [1; 3] && function.constant(value) == Some(0),
    }
}

impl Storage {
    pub fn new(b: &mut Builder, shader: &Lowering) -> Result<Storage> {
        let mut storage = Storage {
            words: Vec::new(),
            header: shader
                .interface
                .compute
                .shared_bytes
                .saturating_add(ROW_BYTES - 1)
                & !(ROW_BYTES - 1),
            counts_in_loop: false,
            ends_of_runs: Vec::new(),
            run: Vec::new(),
        };
        storage.scan(&shader.linked.function, &shader.outputs)?;
        storage.choose_homes(b, shader.context)?;
        let modes = shader.interface.mesh;
        b.function.info.workgroup_bytes =
            storage.lay_out([modes.max_vertices, modes.max_primitives])?;
        Ok(storage)
    }

    fn scan(&mut self, function: &Function, outputs: &Outputs) -> Result<()> {
        let (mut end_of_loops, mut last_store) = (Value::NONE, None);
        for value in function.values() {
            let is_in_loop = value < end_of_loops;
            match function[value].op {
                Op::Vulkan(VulkanOp::StoreOutput { slot, numeric }) => {
                    let number = function.argument(value, 1);
                    let word = self.declare(outputs, slot, number)?;
                    word.is_shared |= !is_invocation_index(function, number);
                    word.numeric = numeric;
                    word.is_in_loop |= is_in_loop;
                    let earlier = last_store.replace(value);
                    let differs = |&earlier: &Value| function.argument(earlier, 1) != number;
                    self.ends_of_runs.extend(earlier.filter(differs));
                    continue;
                }
                Op::Vulkan(VulkanOp::LoadOutput { slot }) => {
                    let word = self.declare(outputs, slot, function.argument(value, 0))?;
                    (word.is_shared, word.is_loaded) = (true, true);
                }
                Op::Vulkan(VulkanOp::SetMeshOutputs) => self.counts_in_loop |= is_in_loop,
                Op::Loop { end, .. } => end_of_loops = end_of_loops.max(end),
                Op::Barrier(_) => {}
                op if op.effect() == Effect::Control => {}
                _ => continue,
            }
            self.ends_of_runs.extend(last_store.take());
        }
        self.ends_of_runs.extend(last_store);
        Ok(())
    }

    fn declare(&mut self, outputs: &Outputs, slot: Slot, number: Value) -> Result<&mut Word> {
        let (index, element) = (outputs.index(slot), element_of(slot));
        let at = self.words.partition_point(|word| word.index < index);
        if self.words.get(at).is_none_or(|word| word.index != index) {
            let word = Word {
                index,
                element,
                numeric: Numeric::Unsigned,
                is_shared: false,
                is_loaded: false,
                is_in_loop: false,
                home: Home::Lds,
                offset: 0,
                stride: 0,
            };
            self.words.insert(at, word);
        }
        if number.is_none() || self.words[at].element != element || index >= outputs.words.len() {
            return Err(Error::invalid(format!("a mesh output at {slot:?}")));
        }
        Ok(&mut self.words[at])
    }

    fn choose_homes(&mut self, b: &mut Builder, context: Context) -> Result<()> {
        let parameters = &context.primitive()?.parameters;
        for row in self.words.chunk_by_mut(|a, b| a.row() == b.row()) {
            // An export stores a whole row of the ring, so no row may go there in both ways.
            let goes_to_ring = context.is_gfx11()
                && row[0].row() < POSITION
                && !row.iter().any(|word| word.is_loaded);
            for word in row {
                if goes_to_ring {
                    let varying = Varying::Location(word.row() as u8);
                    let parameter = parameters.iter().find(|entry| entry.0 == varying);
                    let slot = parameter.ok_or_else(|| lacks(varying))?.1;
                    word.offset = ROW_BYTES * u32::from(slot) + 4 * (word.index % 4) as u32;
                    word.home = Home::Attributes;
                } else if word.index == CULLED && !word.is_shared {
                    word.home = Home::Register(super::zeroed(b));
                } else if !word.is_shared {
                    word.home = Home::Register(b.declare(Type::B32));
                }
            }
        }
        Ok(())
    }

    /// Gives places to the words that are in LDS so far, and returns how much of it is used.
    fn lay_out(&mut self, most: [u32; 2]) -> Result<u32> {
        // The primitives start on a row of their own.
        const MAX_SHARED_BYTES: u32 = MAX_LDS_BYTES - HEADER_BYTES - 2 * ROW_BYTES;
        let Some(mut room) = MAX_SHARED_BYTES.checked_sub(self.header) else {
            let (what, most) = (
                "bytes of a mesh shader's shared memory",
                MAX_SHARED_BYTES as usize,
            );
            return Err(ErrorKind::OverLimit { what, most }.into());
        };
        // Built-ins have the last indices, and the first claim.
        for word in self
            .words
            .iter_mut()
            .rev()
            .filter(|word| word.home == Home::Lds)
        {
            match room.checked_sub(4 * most[word.element as usize]) {
                Some(rest) => room = rest,
                None => word.home = Home::Overflow,
            }
        }
        let mut fill = |home, mut start: u32| {
            for element in [Element::Vertex, Element::Primitive] {
                let is_here = |word: &&mut Word| (word.home, word.element) == (home, element);
                let words: Vec<_> = self.words.iter_mut().filter(is_here).collect();
                let stride = 4 * words.len() as u32;
                for (word, offset) in words.into_iter().zip((start..).step_by(4)) {
                    (word.offset, word.stride) = (offset, stride);
                }
                start = (start + stride * most[element as usize]).next_multiple_of(ROW_BYTES);
            }
            start
        };
        fill(Home::Overflow, 0);
        Ok(fill(Home::Lds, self.header + HEADER_BYTES))
    }

    fn has(&self, home: Home) -> bool {
        self.words.iter().any(|word| word.home == home)
    }

    pub fn overflows(&self) -> bool {
        self.has(Home::Overflow)
    }

    pub fn uses_attribute_ring(&self) -> bool {
        self.has(Home::Attributes)
    }

    pub fn uses_rings(&self) -> bool {
        self.overflows() || self.uses_attribute_ring()
    }

    /// Whether the shader's own stores take a varying to the attribute ring.
    pub fn delivers(&self, varying: Varying) -> bool {
        let mut delivered = self
            .words
            .iter()
            .filter(|word| word.home == Home::Attributes);
        delivered.any(|word| varying == Varying::Location(word.row() as u8))
    }

    pub fn uses_memory(&self) -> bool {
        self.uses_rings() || self.has(Home::Lds)
    }

    /// The registers that some loop writes.
    pub fn carried(&self) -> impl Iterator<Item = Variable> {
        self.words.iter().filter_map(|word| match word.home {
            Home::Register(variable) if word.is_in_loop => Some(variable),
            _ => None,
        })
    }

    fn word(&self, index: usize) -> Result<Word> {
        let found = self.words.iter().find(|word| word.index == index);
        found
            .copied()
            .ok_or_else(|| Error::internal("an output has no home"))
    }

    /// Fills in all the outputs of one vertex or primitive that have yet to be exported.
    pub fn fetch(
        &self,
        b: &mut Builder,
        context: Context,
        element: Element,
        number: Value,
        outputs: &mut Outputs,
    ) {
        outputs.words.fill(Value::NONE);
        let groups = self.words.chunk_by(Word::adjoins);
        for group in groups.filter(|group| group[0].element == element) {
            for (word, value) in group.iter().zip(context.load_words(b, group, number)) {
                outputs.words[word.index] = value;
            }
        }
    }
}

impl Context<'_> {
    /// How to reach a word in the overflow ring, and the descriptor of the workgroup's part.
    fn overflow(self, b: &mut Builder, word: Word) -> (Access, Value) {
        let (table, info) = (ring_table(b), sgpr(b, merged::GROUP_INFO));
        let ring = load_table(b, table, Value::NONE, self.abi.device.mesh_ring_entry, 4);
        let id = b.bit_field(info, 0, ORDERED_ID_BITS);
        let before = b.with_constant(Alu::IMul, id, OVERFLOW_BYTES.into());
        let access = Access {
            space: Space::Buffer,
            coherence: Coherence::COHERENT,
            align: 4,
            offset: word.offset,
        };
        (access, advance(b, ring, before))
    }

    /// `group` is words that adjoin, of the vertex or primitive with this number.
    fn load_words(self, b: &mut Builder, group: &[Word], number: Value) -> Vec<Value> {
        let (first, count) = (group[0], group.len() as u8);
        let address = first.address(b, number);
        match first.home {
            Home::Register(variable) => vec![b.read(variable)],
            Home::Attributes => Vec::new(),
            Home::Lds => lds::load(b, address, first.offset, count.into()),
            Home::Overflow => {
                let (access, ring) = self.overflow(b, first);
                let all = b.emit(Op::Load(access), Type::B32.times(count), &[ring, address]);
                (0..count).map(|at| b.extract(all, at)).collect()
            }
        }
    }

    fn store_words(
        self,
        b: &mut Builder,
        first: Word,
        number: Value,
        data: &[Value],
    ) -> Result<()> {
        let address = first.address(b, number);
        match first.home {
            Home::Register(variable) => b.write(variable, data[0]),
            Home::Attributes => self.store_attributes(b, number, first.offset, data)?,
            Home::Lds => lds::store(b, address, first.offset, data),
            Home::Overflow => {
                let ((access, ring), data) = (self.overflow(b, first), b.tuple(data));
                b.emit(Op::Store(access), Type::VOID, &[ring, address, data]);
            }
        }
        Ok(())
    }
}

impl Lowering<'_> {
    /// The old `StoreOutput` at `store`. The stores of a run are made together, at its end.
    pub(in crate::lower) fn store_mesh_output(
        &mut self,
        b: &mut Builder,
        store: Value,
        (slot, numeric): (Slot, Numeric),
        [data, number]: [Value; 2],
    ) -> Result<()> {
        let index = self.outputs.index(slot);
        self.outputs.store(b, slot, numeric, data);
        let Some(super::Mesh { storage, .. }) = &mut self.mesh else {
            return Err(Error::internal("not a mesh shader"));
        };
        storage.run.retain(|(word, _)| word.index != index);
        storage
            .run
            .push((storage.word(index)?, self.outputs.words[index]));
        if storage.ends_of_runs.binary_search(&store).is_err() {
            return Ok(());
        }
        let number = b.resize(Type::B32, number, false);
        storage.run.sort_by_key(|(word, _)| word.index);
        for group in storage.run.chunk_by(|a, b| a.0.adjoins(&b.0)) {
            let data: Vec<Value> = group.iter().map(|stored| stored.1).collect();
            self.context.store_words(b, group[0].0, number, &data)?;
        }
        storage.run.clear();
        Ok(())
    }

    pub(in crate::lower) fn load_mesh_output(
        &self,
        b: &mut Builder,
        slot: Slot,
        ty: Type,
        number: Value,
    ) -> Result<Value> {
        let word = self.meshing()?.storage.word(self.outputs.index(slot))?;
        let number = b.resize(Type::B32, number, false);
        let loaded = self.context.load_words(b, &[word], number)[0];
        Ok(convert(b, loaded, ty, word.numeric))
    }
}
