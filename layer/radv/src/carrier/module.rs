//! A writer of SPIR-V modules that have one function and few types.

use rustc_hash::FxHashMap;
use spirv::{
    AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op,
    StorageClass,
};

pub type Id = u32;

const VERSION_1_5: u32 = 0x0001_0500;
const ENTRY_POINT: Id = 1;
/// The imported `GLSL.std.450` instructions.
pub const GLSL: Id = 2;

pub struct Module {
    next_id: Id,
    capabilities: Vec<Capability>,
    extensions: Vec<&'static str>,
    variables: Vec<Id>,
    modes: Vec<u32>,
    decorations: Vec<u32>,
    declarations: Vec<u32>,
    body: Vec<u32>,
    declared: FxHashMap<(Op, Vec<u32>), Id>,
}

impl Module {
    pub fn new() -> Self {
        Self {
            next_id: GLSL + 1,
            capabilities: vec![Capability::Shader],
            extensions: Vec::new(),
            variables: Vec::new(),
            modes: Vec::new(),
            decorations: Vec::new(),
            declarations: Vec::new(),
            body: Vec::new(),
            declared: FxHashMap::default(),
        }
    }

    pub fn id(&mut self) -> Id {
        self.next_id += 1;
        self.next_id - 1
    }

    pub fn require(&mut self, capability: Capability) {
        if !self.capabilities.contains(&capability) {
            self.capabilities.push(capability);
        }
    }

    pub fn extend(&mut self, extension: &'static str, capability: Capability) {
        self.extensions.push(extension);
        self.require(capability);
    }

    pub fn mode(&mut self, mode: ExecutionMode, operands: &[u32]) {
        let operands = [&[ENTRY_POINT, mode as u32], operands].concat();
        emit(&mut self.modes, Op::ExecutionMode, &operands);
    }

    pub fn decorate(&mut self, target: Id, decoration: Decoration, operands: &[u32]) {
        let operands = [&[target, decoration as u32], operands].concat();
        emit(&mut self.decorations, Op::Decorate, &operands);
    }

    /// The type with these operands, declared once.
    pub fn shared_type(&mut self, op: Op, operands: &[u32]) -> Id {
        self.declare_once(op, operands, |id| [&[id], operands].concat())
    }

    /// A type that may be decorated.
    pub fn own_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        emit(&mut self.declarations, op, &[&[id], operands].concat());
        id
    }

    /// A block with one member.
    pub fn block(&mut self, member: Id) -> Id {
        let block = self.own_type(Op::TypeStruct, &[member]);
        self.decorate(block, Decoration::Block, &[]);
        let offset = [block, 0, Decoration::Offset as u32, 0];
        emit(&mut self.decorations, Op::MemberDecorate, &offset);
        block
    }

    pub fn float(&mut self) -> Id {
        self.shared_type(Op::TypeFloat, &[32])
    }

    pub fn uint(&mut self) -> Id {
        self.shared_type(Op::TypeInt, &[32, 0])
    }

    pub fn boolean(&mut self) -> Id {
        self.shared_type(Op::TypeBool, &[])
    }

    pub fn vector(&mut self, scalar: Id, count: u32) -> Id {
        match count {
            1 => scalar,
            _ => self.shared_type(Op::TypeVector, &[scalar, count]),
        }
    }

    pub fn array(&mut self, element: Id, count: u32) -> Id {
        let count = self.uint_constant(count);
        self.own_type(Op::TypeArray, &[element, count])
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Id) -> Id {
        self.shared_type(Op::TypePointer, &[class as u32, pointee])
    }

    pub fn uint_constant(&mut self, value: u32) -> Id {
        let uint = self.uint();
        self.declare_once(Op::Constant, &[uint, value], |id| vec![uint, id, value])
    }

    pub fn float_constant(&mut self, value: f32) -> Id {
        let (float, bits) = (self.float(), value.to_bits());
        self.declare_once(Op::Constant, &[float, bits], |id| vec![float, id, bits])
    }

    pub fn variable(&mut self, class: StorageClass, pointee: Id) -> Id {
        let (pointer, id) = (self.pointer(class, pointee), self.id());
        let operands = [pointer, id, class as u32];
        emit(&mut self.declarations, Op::Variable, &operands);
        self.variables.push(id);
        id
    }

    /// Appends an instruction that has a result.
    pub fn value(&mut self, op: Op, result_type: Id, operands: &[u32]) -> Id {
        let id = self.id();
        emit(&mut self.body, op, &[&[result_type, id], operands].concat());
        id
    }

    pub fn statement(&mut self, op: Op, operands: &[u32]) {
        emit(&mut self.body, op, operands);
    }

    pub fn finish(mut self, model: ExecutionModel) -> Vec<u32> {
        let void = self.shared_type(Op::TypeVoid, &[]);
        let signature = self.shared_type(Op::TypeFunction, &[void]);
        let first_block = self.id();
        let physical = Capability::PhysicalStorageBufferAddresses;
        let addressing = match self.capabilities.contains(&physical) {
            true => AddressingModel::PhysicalStorageBuffer64,
            false => AddressingModel::Logical,
        };

        let mut words = vec![spirv::MAGIC_NUMBER, VERSION_1_5, 0, self.next_id, 0];
        for capability in self.capabilities {
            emit(&mut words, Op::Capability, &[capability as u32]);
        }
        for extension in self.extensions {
            emit(&mut words, Op::Extension, &string(extension));
        }
        let import = [vec![GLSL], string("GLSL.std.450")].concat();
        emit(&mut words, Op::ExtInstImport, &import);
        let memory_model = [addressing as u32, MemoryModel::GLSL450 as u32];
        emit(&mut words, Op::MemoryModel, &memory_model);
        let entry = vec![model as u32, ENTRY_POINT];
        let entry = [entry, string("main"), self.variables].concat();
        emit(&mut words, Op::EntryPoint, &entry);
        words.extend([self.modes, self.decorations, self.declarations].concat());
        emit(&mut words, Op::Function, &[void, ENTRY_POINT, 0, signature]);
        emit(&mut words, Op::Label, &[first_block]);
        words.extend(self.body);
        emit(&mut words, Op::Return, &[]);
        emit(&mut words, Op::FunctionEnd, &[]);
        words
    }

    fn declare_once(&mut self, op: Op, key: &[u32], operands: impl Fn(Id) -> Vec<u32>) -> Id {
        let key = (op, key.to_vec());
        if let Some(&id) = self.declared.get(&key) {
            return id;
        }
        let id = self.id();
        emit(&mut self.declarations, op, &operands(id));
        self.declared.insert(key, id);
        id
    }
}

fn emit(section: &mut Vec<u32>, op: Op, operands: &[u32]) {
    section.push((operands.len() as u32 + 1) << 16 | op as u32);
    section.extend(operands);
}

fn string(text: &str) -> Vec<u32> {
    let mut words = vec![0; text.len() / 4 + 1];
    for (index, byte) in text.bytes().enumerate() {
        words[index / 4] |= u32::from(byte) << (index % 4 * 8);
    }
    words
}
