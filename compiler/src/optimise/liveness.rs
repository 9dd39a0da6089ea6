//! Which instructions and constructs have any bearing on what a shader does.

use crate::ir::{Effect, Function, Op, Value};

const WHOLE: u16 = u16::MAX;

#[derive(Clone, Debug)]
pub struct Liveness {
    /// Per value: a bit for each component that is used. A construct is live if its label is.
    used: Vec<u16>,
}

impl Liveness {
    pub fn of(function: &Function) -> Liveness {
        let mut marker = Marker::new(function);
        // Most arguments come before their user, so one backward sweep marks them.
        for value in function.values().rev() {
            marker.cursor = value;
            if marker.used[value.index()] != 0 {
                marker.visit(value);
                while let Some(passed) = marker.passed.pop() {
                    marker.visit(passed);
                }
            }
        }
        Liveness { used: marker.used }
    }

    #[inline]
    pub fn is_live(&self, value: Value) -> bool {
        self.used[value.index()] != 0
    }

    /// A bit for each component of a tuple that is used.
    pub fn components(&self, value: Value) -> u16 {
        self.used[value.index()]
    }
}

#[derive(Clone, Copy, Default)]
struct Links {
    /// The label of the enclosing construct.
    parent: Value,
    /// For a label its last exit, and for an exit the one before it.
    exit: Value,
}

struct Marker<'a> {
    function: &'a Function,
    used: Vec<u16>,
    links: Vec<Links>,
    /// Per array: its stores, until a load of it turns out to be live.
    local_stores: Vec<Vec<Value>>,
    cursor: Value,
    /// Values that became live after the sweep went by.
    passed: Vec<Value>,
}

impl<'a> Marker<'a> {
    /// Links the tree, and marks what is observable.
    fn new(function: &'a Function) -> Self {
        let mut used = vec![0; function.value_count()];
        let mut links = vec![Links::default(); function.value_count()];
        let mut local_stores = Vec::new();
        let (mut parent, mut loops) = (Value::NONE, 0);
        for value in function.values() {
            links[value.index()].parent = parent;
            match &function[value].op {
                Op::Alu(_) | Op::LoadLocal(_) => {}
                Op::If { .. } | Op::Block { .. } => parent = value,
                Op::Loop { .. } => (parent, loops) = (value, loops + 1),
                Op::End { label, .. } => {
                    parent = links[label.index()].parent;
                    loops -= u32::from(matches!(function[*label].op, Op::Loop { .. }));
                }
                Op::Exit { label, .. } => {
                    links[value.index()].exit = links[label.index()].exit;
                    links[label.index()].exit = value;
                }
                Op::Phi => {
                    links[value.index()].parent = Self::label_of_phi(function, &links, value)
                }
                Op::StoreLocal(element) => {
                    let array = usize::from(element.array);
                    local_stores.resize(local_stores.len().max(array + 1), Vec::new());
                    local_stores[array].push(value);
                }
                op => match op.effect() {
                    Effect::Writes => used[value.index()] = WHOLE,
                    // A loop with no results may be waiting for another wave, or for a time.
                    Effect::ReadsMemory | Effect::Unique if loops > 0 => {
                        used[parent.index()] = WHOLE
                    }
                    _ => {}
                },
            }
        }
        Marker {
            function,
            used,
            links,
            local_stores,
            cursor: Value::NONE,
            passed: Vec::new(),
        }
    }

    /// A phi counts as inside its construct, which it keeps alive.
    fn label_of_phi(function: &Function, links: &[Links], phi: Value) -> Value {
        match function[phi.previous()].op {
            Op::End { label, .. } => label,
            _ => links[phi.previous().index()].parent,
        }
    }

    #[inline]
    fn mark(&mut self, value: Value, components: u16) {
        let used = &mut self.used[value.index()];
        if value > self.cursor && *used == 0 {
            self.passed.push(value);
        }
        *used |= components;
    }

    #[inline]
    fn visit(&mut self, value: Value) {
        let function = self.function;
        let components = match function[value].op {
            Op::Constant | Op::Undef => return,
            Op::Extract(component) => 1 << (component % 16),
            Op::Block { .. } | Op::Loop { .. } => {
                let mut exit = self.links[value.index()].exit;
                while !exit.is_none() {
                    self.mark(exit, WHOLE);
                    exit = self.links[exit.index()].exit;
                }
                WHOLE
            }
            Op::LoadLocal(element) => {
                let stores = self.local_stores.get_mut(usize::from(element.array));
                for store in stores.map(std::mem::take).unwrap_or_default() {
                    self.mark(store, WHOLE);
                }
                WHOLE
            }
            _ => WHOLE,
        };
        for &argument in function.arguments(value) {
            self.mark(argument, components);
        }
        self.mark(self.links[value.index()].parent, WHOLE);
    }
}
