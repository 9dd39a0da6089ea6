//! A queue's place in its indirect buffers, from which it can go on after a wait.

use crate::fault::{Fault, Result};
use crate::memory::AddressSpace;
use crate::registers::{bit, bits};

/// One dword of padding, whose count field means nothing.
const PADDING: u32 = 0xffff_1000;
/// The hardware has two levels of indirect buffer.
const MOST_NESTING: usize = 2;

/// The address of an indirect buffer, and its length in dwords.
pub type Buffer = (u64, u32);

pub struct Packet {
    pub opcode: u32,
    pub predicated: bool,
    pub body: Vec<u32>,
}

pub struct Stream<'a> {
    submitted: &'a [Buffer],
    /// The words of each open buffer, and how many are done.
    open: Vec<(Vec<u32>, usize)>,
}

impl<'a> Stream<'a> {
    pub fn new(submitted: &'a [Buffer]) -> Stream<'a> {
        Stream {
            submitted,
            open: Vec::new(),
        }
    }

    /// The next packet, which stays the next until it is passed.
    pub fn peek(&mut self, memory: &mut AddressSpace) -> Result<Option<Packet>> {
        loop {
            let Some((words, position)) = self.open.last_mut() else {
                match self.submitted.split_off_first() {
                    Some(&buffer) => self.call(memory, buffer)?,
                    None => return Ok(None),
                }
                continue;
            };
            let Some(&header) = words.get(*position) else {
                self.open.pop();
                continue;
            };
            let kind = bits(header, 30, 31);
            if header == PADDING || kind == 2 {
                *position += 1;
                continue;
            }
            let body = words[*position + 1..].get(..=bits(header, 16, 29) as usize);
            let Some(body) = body.filter(|_| kind == 3) else {
                return Err(Fault::Commands(format!("{header:#010x} starts no packet")));
            };
            return Ok(Some(Packet {
                opcode: bits(header, 8, 15),
                predicated: bit(header, 0),
                body: body.to_vec(),
            }));
        }
    }

    pub fn pass(&mut self, packet: &Packet) {
        self.skip(1 + packet.body.len());
    }

    pub fn skip(&mut self, dwords: usize) {
        if let Some((_, position)) = self.open.last_mut() {
            *position += dwords;
        }
    }

    pub fn call(&mut self, memory: &mut AddressSpace, (address, dwords): Buffer) -> Result {
        if self.open.len() == MOST_NESTING {
            return Err(Fault::Commands("indirect buffers nest too deeply".into()));
        }
        let words = memory.read_words(address, dwords as usize)?;
        self.open.push((words, 0));
        Ok(())
    }

    /// Goes on in another buffer, in place of the current one.
    pub fn chain(&mut self, memory: &mut AddressSpace, buffer: Buffer) -> Result {
        self.open.pop();
        self.call(memory, buffer)
    }
}
