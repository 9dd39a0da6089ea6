//! AmberScript: data types, buffers and images.

use anyhow::{Context, Result, bail, ensure};
use ash::vk;

use super::amberscript::Parser;
use super::words::{Words, number};
use crate::amber::layout::{Kind, Layout, Number};
use crate::amber::script::Buffer;

impl Parser<'_> {
    pub fn structure(&mut self) -> Result<()> {
        let words = &mut self.words;
        let name = words.word()?;
        let stride = words.take("STRIDE").then(|| words.integer()).transpose()?;
        let mut members = Vec::new();
        while let Some(type_name) = words.in_block()? {
            ensure!(type_name != name, "a structure cannot hold itself");
            words.word()?;
            let offset = words.take("OFFSET").then(|| words.integer()).transpose()?;
            members.push((type_name, offset.map(|offset| offset as usize)));
        }
        ensure!(!members.is_empty(), "the structure is empty");
        let stride = stride.map(|stride| stride as usize);
        self.structures.0.insert(name, (members, stride));
        Ok(())
    }

    pub fn data_type(&self, name: &str, std140: bool) -> Result<Layout> {
        if let Ok((members, stride)) = self.structures.get(name) {
            let member = |&(name, offset)| Ok((self.data_type(name, std140)?, offset));
            let members: Vec<_> = members.iter().map(member).collect::<Result<_>>()?;
            let layout = Layout::structure(&members, std140);
            return Ok(Layout {
                stride: stride.unwrap_or(layout.stride),
                ..layout
            });
        }
        if name.starts_with(char::is_uppercase) {
            return Layout::format(name);
        }
        let element = name.trim_end_matches("[]");
        let (shape, scalar) = element
            .trim_end_matches('>')
            .split_once('<')
            .unwrap_or(("", element));
        let (columns, rows) = match shape.as_bytes() {
            [] => (1, 1),
            [b'v', b'e', b'c', rows @ b'2'..=b'4'] => (1, rows - b'0'),
            [
                b'm',
                b'a',
                b't',
                columns @ b'2'..=b'4',
                b'x',
                rows @ b'2'..=b'4',
            ] => (columns - b'0', rows - b'0'),
            _ => bail!("unknown type `{name}`"),
        };
        let (kind, bits) = match scalar {
            "float16" => (Kind::Float, 16),
            "float" => (Kind::Float, 32),
            "double" => (Kind::Float, 64),
            "int8" | "int16" | "int32" | "int64" => (Kind::Signed, scalar[3..].parse()?),
            "uint8" | "uint16" | "uint32" | "uint64" => (Kind::Unsigned, scalar[4..].parse()?),
            _ => bail!("unknown type `{name}`"),
        };
        let padded = std140 && (element != name || columns > 1);
        Ok(Layout::matrix(
            kind,
            bits,
            columns.into(),
            rows.into(),
            padded,
        ))
    }

    pub fn buffer(&mut self) -> Result<()> {
        let name = self.words.word()?;
        let keyword = self.words.word()?;
        ensure!(
            matches!(keyword, "FORMAT" | "DATA_TYPE"),
            "expected FORMAT or DATA_TYPE"
        );
        let type_name = self.words.word()?;
        let std140 = !self.words.take("STD430") && self.words.take("STD140");
        let mut buffer = Buffer::new(self.data_type(type_name, std140)?);
        let mut elements = 0;
        while let Some(word) = self.words.on_line() {
            let words = &mut self.words;
            match word {
                "MIP_LEVELS" => buffer.levels = words.integer()?,
                // These four are our additions to AmberScript.
                "RESIDENT" => {
                    buffer.resident = words.list(|word| Some(word.parse::<u8>().ok()? != 0))
                }
                "PLANES" => buffer.planes = words.list(|name| self.buffers.get(name).ok()),
                "LAYERS" => buffer.layers = words.integer()?,
                "VIEW" => {
                    buffer.view_type = Some(match words.word()? {
                        "1d_array" => vk::ImageViewType::TYPE_1D_ARRAY,
                        "2d_array" => vk::ImageViewType::TYPE_2D_ARRAY,
                        "cube" => vk::ImageViewType::CUBE,
                        "cube_array" => vk::ImageViewType::CUBE_ARRAY,
                        other => bail!("unknown view type `{other}`"),
                    })
                }
                "SAMPLES" => buffer.samples = words.integer()?,
                "DIM_1D" => buffer.dimensions = vk::ImageType::TYPE_1D,
                "DIM_2D" => buffer.dimensions = vk::ImageType::TYPE_2D,
                "DIM_3D" => buffer.dimensions = vk::ImageType::TYPE_3D,
                "SIZE" => elements = words.integer()? as usize,
                "WIDTH" | "HEIGHT" | "DEPTH" => {
                    let axis = usize::from(word == "HEIGHT") + 2 * usize::from(word == "DEPTH");
                    buffer.extent[axis] = words.integer()?;
                    elements = buffer.texels(0) as usize;
                }
                _ => buffer.bytes = self.initializer(word, &buffer.layout, elements)?,
            }
        }
        buffer.grow(elements * buffer.layout.stride);
        self.buffers.0.insert(name, self.script.add_buffer(buffer));
        Ok(())
    }

    fn initializer(&mut self, keyword: &str, layout: &Layout, elements: usize) -> Result<Vec<u8>> {
        let words = &mut self.words;
        let count = elements * layout.fields.len();
        let mut values = Vec::new();
        match keyword {
            "DATA" => {
                while let Some(word) = words.in_block()? {
                    values.push(number(word)?);
                }
            }
            "FILL" => values.resize(count, words.number()?),
            "SERIES_FROM" => {
                let (first, step) = (words.number()?, words.expect("INC_BY")?.number()?);
                values.extend((0..count).map(|index| match (first, step) {
                    (Number::Integer(first), Number::Integer(step)) => {
                        Number::Integer(first + step * index as i128)
                    }
                    _ => Number::Float(first.float() + step.float() * index as f64),
                }));
            }
            "FILE" => {
                let kind = words.word()?;
                let path = self.directory.join(words.word()?);
                let bytes = std::fs::read(&path).with_context(|| path.display().to_string())?;
                if kind == "BINARY" {
                    return Ok(bytes);
                }
                ensure!(kind == "TEXT", "cannot read {kind} files");
                let mut file = Words::new(str::from_utf8(&bytes)?);
                while let Some(word) = file.next() {
                    values.push(number(word)?);
                }
            }
            _ => bail!("unknown buffer setting `{keyword}`"),
        }
        Ok(layout.encode(&values))
    }
}
