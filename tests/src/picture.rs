//! The last frame that a program presented, and how far two such frames differ.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, bail, ensure};

use crate::rig;

/// As `tools/rig` makes it.
const SCREEN_SIZE: u32 = 512;
/// The colour of the screen where no window has been.
const UNTOUCHED: u32 = 0xfe01fd;

#[derive(PartialEq)]
pub struct Picture {
    width: usize,
    pixels: Vec<[u8; 3]>,
}

impl Picture {
    /// Runs a command on an X display of its own. Gives the last frame of its window,
    /// which must be `size` pixels each way, and what the command printed to stderr.
    ///
    /// Mesa presents from a thread, and drops a frame that is still queued when the program ends.
    /// So the program should draw just one, and is run again until that appears.
    pub fn take(command: &mut Command, size: usize) -> Result<(Picture, String)> {
        const MOST_TRIES: usize = 50;
        for _ in 0..MOST_TRIES {
            let mut screen = Screen::open()?;
            screen.keep_last_frames()?;
            let output = command.env("DISPLAY", &screen.display).output()?;
            let log = String::from_utf8_lossy(&output.stderr).into_owned();
            // That thread can also be too late for the window.
            if log.contains("BadDrawable") {
                continue;
            }
            ensure!(output.status.success(), "{command:?} failed: {log}");
            let picture = Picture::of_window(&screen.pixels()?, size);
            if let Some(picture) = picture.filter(|picture| picture.distinct_colours() > 2) {
                return Ok((picture, log));
            }
        }
        bail!("{command:?} shows nothing")
    }

    fn of_window(screen: &[u32], size: usize) -> Option<Picture> {
        // A window may leave a trail as it moves from the top left, so go by its other corner.
        let last = screen.iter().rposition(|&pixel| pixel != UNTOUCHED)?;
        let corner = last.checked_sub((size - 1) * (SCREEN_SIZE as usize + 1))?;
        let rows = screen[corner..].chunks(SCREEN_SIZE as usize).take(size);
        let pixels = rows
            .flat_map(|row| row.iter().take(size))
            .map(|pixel| pixel.to_be_bytes());
        let pixels = pixels.map(|[_, colour @ ..]| colour).collect();
        Some(Picture {
            width: size,
            pixels,
        })
    }

    /// The share of pixels in which some channel differs by more than `steps` of 255.
    pub fn share_differing(&self, other: &Picture, steps: u8) -> f64 {
        let differ =
            |(a, b): &(&[u8; 3], &[u8; 3])| a.iter().zip(*b).any(|(a, b)| a.abs_diff(*b) > steps);
        self.pixels.iter().zip(&other.pixels).filter(differ).count() as f64
            / self.pixels.len() as f64
    }

    pub fn distinct_colours(&self) -> usize {
        self.pixels
            .iter()
            .collect::<std::collections::HashSet<_>>()
            .len()
    }

    /// Saves the picture as a PPM file.
    pub fn save(&self, path: &Path) -> std::io::Result<()> {
        let header = format!("P6 {} {} 255\n", self.width, self.pixels.len() / self.width);
        std::fs::write(
            path,
            [header.as_bytes(), self.pixels.as_flattened()].concat(),
        )
    }
}

/// An X server with one window of ours, behind all others. Four requests do not call for an
/// X library.
pub struct Screen {
    server: Child,
    pub display: String,
    socket: UnixStream,
    root: u32,
    window: u32,
}

impl Screen {
    pub fn open() -> Result<Screen> {
        const CREATE_WINDOW: u32 = 1;
        const MAP_WINDOW: u32 = 8;
        const BACKGROUND: [u32; 2] = [2, UNTOUCHED];
        const LITTLE_ENDIAN_VERSION_11: [u8; 12] = *b"l\0\x0b\0\0\0\0\0\0\0\0\0";
        let mut server = (rig::xvfb().args(["sh", "-c", "echo $DISPLAY; read line"]))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut lines = BufReader::new(server.stdout.take().context("no pipe")?).lines();
        let display = lines.next().context("Xvfb did not start")??;
        let mut socket = UnixStream::connect(display.replace(':', "/tmp/.X11-unix/X"))?;
        socket.write_all(&LITTLE_ENDIAN_VERSION_11)?;
        let header = receive(&mut socket, 2)?;
        let setup = receive(&mut socket, header[1] >> 16)?;
        let (vendor_bytes, formats) = (setup[4] & 0xffff, setup[5] >> 8 & 0xff);
        let root = setup[(8 + vendor_bytes.div_ceil(4) + 2 * formats) as usize];
        let (window, size) = (setup[1], SCREEN_SIZE << 16 | SCREEN_SIZE);
        let mut screen = Screen {
            server,
            display,
            socket,
            root,
            window,
        };
        screen.send(
            CREATE_WINDOW,
            &[&[window, root, 0, size, 0, 0][..], &BACKGROUND].concat(),
        )?;
        screen.send(MAP_WINDOW, &[window])?;
        // A reply shows that the window is there.
        screen.pixels()?;
        Ok(screen)
    }

    /// With no background, our window keeps the last frame of one that closes above it.
    fn keep_last_frames(&mut self) -> Result<()> {
        const CHANGE_WINDOW: u32 = 2;
        const NO_BACKGROUND: [u32; 2] = [1, 0];
        self.send(
            CHANGE_WINDOW,
            &[&[self.window][..], &NO_BACKGROUND].concat(),
        )?;
        self.pixels().map(drop)
    }

    /// All that the screen shows now.
    pub fn picture(&mut self) -> Result<Picture> {
        let pixels = self.pixels()?.into_iter().map(u32::to_be_bytes);
        Ok(Picture {
            width: SCREEN_SIZE as usize,
            pixels: pixels.map(|[_, colour @ ..]| colour).collect(),
        })
    }

    fn send(&mut self, request: u32, arguments: &[u32]) -> std::io::Result<()> {
        let header = request | (1 + arguments.len() as u32) << 16;
        let words = [&[header], arguments].concat();
        self.socket.write_all(
            &words
                .into_iter()
                .flat_map(u32::to_le_bytes)
                .collect::<Vec<_>>(),
        )
    }

    fn pixels(&mut self) -> Result<Vec<u32>> {
        const GET_IMAGE_AS_PIXELS: u32 = 73 | 2 << 8;
        const REPLY: u32 = 1;
        self.send(
            GET_IMAGE_AS_PIXELS,
            &[self.root, 0, SCREEN_SIZE << 16 | SCREEN_SIZE, u32::MAX],
        )?;
        let header = receive(&mut self.socket, 8)?;
        ensure!(header[0] & 0xff == REPLY, "X error {:#x}", header[0]);
        Ok(receive(&mut self.socket, header[1])?)
    }
}

impl Drop for Screen {
    /// Waiting closes the server's input, which ends it.
    fn drop(&mut self) {
        let _ = self.server.wait();
    }
}

fn receive(socket: &mut UnixStream, words: u32) -> std::io::Result<Vec<u32>> {
    let mut words = vec![[0; 4]; words as usize];
    socket.read_exact(words.as_flattened_mut())?;
    Ok(words.into_iter().map(u32::from_le_bytes).collect())
}
