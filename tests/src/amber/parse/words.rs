//! Reads a script word by word. Line ends matter only where a list has no other end.

use std::fmt::Debug;

use anyhow::{Context, Result, bail, ensure};

use crate::amber::layout::Number;
use crate::amber::script::Tolerance;

#[derive(Clone, Copy)]
pub struct Words<'a> {
    text: &'a str,
    rest: &'a str,
}

fn is_separator(letter: char) -> bool {
    letter.is_whitespace() || "(),\\".contains(letter)
}

impl<'a> Words<'a> {
    pub fn new(text: &'a str) -> Words<'a> {
        Words { text, rest: text }
    }

    /// The number of the line that the last word was on.
    pub fn line(&self) -> usize {
        let read = &self.text.as_bytes()[..self.text.len() - self.rest.len()];
        1 + read.iter().filter(|&&byte| byte == b'\n').count()
    }

    /// The next word, if the line or its continuation has one.
    pub fn on_line(&mut self) -> Option<&'a str> {
        loop {
            let first = self.rest.chars().next()?;
            let skipped = match first {
                '\n' => return None,
                '#' => self.rest.find('\n').unwrap_or(self.rest.len()),
                '\\' => self.rest.find('\n').map_or(1, |end| end + 1),
                _ if is_separator(first) => first.len_utf8(),
                _ => break,
            };
            self.rest = &self.rest[skipped..];
        }
        let end = self
            .rest
            .find(|letter| is_separator(letter) || letter == '#');
        let (word, rest) = self.rest.split_at(end.unwrap_or(self.rest.len()));
        self.rest = rest;
        Some(word)
    }

    pub fn next(&mut self) -> Option<&'a str> {
        loop {
            if let Some(word) = self.on_line() {
                return Some(word);
            }
            self.rest = self.rest.strip_prefix('\n')?;
        }
    }

    pub fn word(&mut self) -> Result<&'a str> {
        self.next().context("the script ends too early")
    }

    /// The next word of a block, or nothing at its `END`.
    pub fn in_block(&mut self) -> Result<Option<&'a str>> {
        Ok(Some(self.word()?).filter(|&word| word != "END"))
    }

    /// Takes the next word of the line if it is `keyword`.
    pub fn take(&mut self, keyword: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.on_line() == Some(keyword);
        if found {
            *self = ahead;
        }
        found
    }

    pub fn expect(&mut self, keyword: &str) -> Result<&mut Self> {
        let word = self.word()?;
        ensure!(word == keyword, "expected {keyword}, found `{word}`");
        Ok(self)
    }

    pub fn number(&mut self) -> Result<Number> {
        number(self.word()?)
    }

    pub fn integer(&mut self) -> Result<u32> {
        Ok(self.number()?.integer() as u32)
    }

    pub fn float(&mut self) -> Result<f32> {
        Ok(self.number()?.float() as f32)
    }

    /// The numbers that come next on the line.
    pub fn numbers(&mut self) -> Vec<Number> {
        self.list(|word| word.parse().ok())
    }

    pub fn tolerances(&mut self) -> Vec<Tolerance> {
        self.list(|word| match word.strip_suffix('%') {
            Some(percent) => percent.parse().ok().map(Tolerance::Percent),
            None => word.parse().ok().map(Tolerance::Absolute),
        })
    }

    /// The words that come next on the line, for as long as `parse` accepts them.
    pub fn list<T>(&mut self, parse: impl Fn(&'a str) -> Option<T>) -> Vec<T> {
        let mut items = Vec::new();
        let mut ahead = *self;
        while let Some(item) = ahead.on_line().and_then(&parse) {
            items.push(item);
            *self = ahead;
        }
        items
    }

    pub fn switch(&mut self) -> Result<u32> {
        match self.word()? {
            "on" | "true" => Ok(1),
            "off" | "false" => Ok(0),
            word => bail!("expected on or off, found `{word}`"),
        }
    }

    /// A Vulkan enumerant, by its name in either letter case, with or without its prefix.
    pub fn named<T: Debug>(&mut self, from_raw: fn(i32) -> T) -> Result<T> {
        const MOST_VALUES: i32 = 34;
        let word = self.word()?;
        let name = word.to_uppercase().replace("SUBSTRACT", "SUBTRACT");
        let name = name.replace("MIRRORED_CLAMP", "MIRROR_CLAMP");
        let spellings = (0..MOST_VALUES).map(|raw| (format!("{:?}", from_raw(raw)), raw));
        let matching = spellings.filter(|(spelling, _)| {
            name == *spelling || (name.starts_with("VK_") && name.ends_with(spelling))
        });
        let longest = matching.max_by_key(|(spelling, _)| spelling.len());
        Ok(from_raw(
            longest
                .with_context(|| format!("unknown value `{word}`"))?
                .1,
        ))
    }

    /// The lines after this one, up to the first that `is_end` accepts, which is left unread.
    pub fn lines_until(&mut self, is_end: impl Fn(&str) -> bool) -> &'a str {
        let body = self.rest.split_once('\n').map_or("", |(_, body)| body);
        let lines = body
            .split_inclusive('\n')
            .take_while(|line| !is_end(line.trim()));
        let (lines, rest) = body.split_at(lines.map(str::len).sum());
        self.rest = rest;
        lines
    }
}

pub fn number(word: &str) -> Result<Number> {
    (word.parse()).with_context(|| format!("expected a number, found `{word}`"))
}
