//! A process that runs trials with one compiler's code. Starting it costs more than most pipelines.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStderr, Stdio};

use anyhow::{Context, Result, bail};

use super::fill::Trial;
use super::judge::Run;
use super::record::{BEGIN, DONE, END, Request};
use super::{Compiler, Subject};
use crate::rig::{self, Driver};

/// A wave that runs longer has been given a senseless loop count.
const INSTRUCTION_LIMIT: u32 = 100_000;
/// An address that is never mapped.
pub const INDEX_TRAP: u32 = 0xbad0;

pub struct Worker {
    child: Child,
    said: BufReader<ChildStderr>,
    /// The hashes of the shaders that the layer has substituted.
    substituted: HashSet<String>,
}

impl Worker {
    /// The layer's files go under `directory`.
    pub fn start(driver: Driver, compiler: Compiler, directory: &Path) -> Result<Worker> {
        // The rival must not fail for being a little slower.
        let limit = match compiler {
            Compiler::Aco { .. } | Compiler::Rounding(_) => INSTRUCTION_LIMIT,
            _ => 3 * INSTRUCTION_LIMIT,
        };
        let mut command = driver.command(rig::built("exercise"));
        command.arg("--serve").envs([
            ("RADDLE_VIRTUAL_GPU_SURVEY", &*limit.to_string()),
            ("RADDLE_VIRTUAL_GPU_TRACE", "1"),
            // A shader that culls would drop triangles before the survey could move them.
            ("RADV_DEBUG", "nonggc"),
        ]);
        match compiler {
            Compiler::Aco { nudged: false } => &mut command,
            Compiler::Aco { nudged: true } | Compiler::Rounding(_) => {
                command.arg("--nudge").env("RADDLE_VIRTUAL_GPU_FINITE", "1")
            }
            Compiler::Llvm => command.env("RADV_DEBUG", "nonggc,llvm"),
            Compiler::Raddle { .. } | Compiler::RaddleRounding(_) | Compiler::Strict => {
                let dump = compiler == Compiler::Raddle { dump: true };
                rig::load_layer(&mut command, directory)?;
                command.env("RADDLE_OUT", directory).envs([
                    ("RADDLE_SUBSTITUTE", "1"),
                    ("RADDLE_LOG", "warn,raddle::substitute=debug"),
                    ("RADDLE_DUMP", if dump { "full" } else { "none" }),
                    ("RADDLE_COMPARE", if dump { "1" } else { "0" }),
                ])
            }
        };
        match compiler {
            Compiler::Rounding(bits) | Compiler::RaddleRounding(bits) => {
                command.env("RADDLE_VIRTUAL_GPU_MODE", bits.to_string())
            }
            Compiler::Strict => command.env("RADDLE_TEST_INDEX_TRAP", INDEX_TRAP.to_string()),
            _ => &mut command,
        };
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(Stdio::piped()).spawn()?;
        Ok(Worker {
            said: BufReader::new(child.stderr.take().context("no pipe")?),
            child,
            substituted: HashSet::new(),
        })
    }

    pub fn run(&mut self, subject: &Subject, trial: &Trial) -> Result<Run> {
        let archive = subject.archive.display().to_string();
        let name = (archive, subject.id.to_string(), subject.mipmaps);
        let request: Request = (name, trial.clone());
        let line = serde_json::to_string(&request)? + "\n";
        let requests = self.child.stdin.as_mut().context("no pipe")?;
        requests.write_all(line.as_bytes())?;

        let (mut run, positions) = self.listen()?;
        let answers = self.child.stdout.as_mut().context("no pipe")?;
        let mut length = [0; size_of::<usize>()];
        answers.read_exact(&mut length)?;
        for words in [&mut run.before, &mut run.after] {
            *words = vec![0; usize::from_ne_bytes(length) / 4];
            answers.read_exact(bytemuck::cast_slice_mut(words))?;
        }
        run.after.extend(positions);
        run.before.resize(run.after.len(), 0);
        Ok(run)
    }

    /// Reads what the layer and the virtual GPU say of a trial, and the positions of its vertices.
    fn listen(&mut self) -> Result<(Run, Vec<u32>)> {
        let (mut run, mut positions) = (Run::default(), Vec::new());
        let (mut is_running, mut last_words) = (false, String::new());
        for line in (&mut self.said).lines() {
            let line = line?;
            let after = |prefix| line.strip_prefix(prefix);
            if let Some(hashes) = after("raddle: substituted ") {
                self.substituted.extend(hashes.split(' ').map(String::from));
            } else if let Some(reason) = after("raddle: fell back ") {
                run.fell_back = Some(reason.into());
            } else if line == DONE {
                return Ok((run, positions));
            } else if line == BEGIN || line == END {
                is_running = line == BEGIN;
            } else if !is_running {
            } else if let Some(launch) = after("virtual GPU: launched ") {
                run.ours_ran |= launch
                    .split(' ')
                    .any(|hash| self.substituted.contains(hash));
            } else if let Some(fault) = after("virtual GPU: skipped ") {
                run.fault = Some(fault.into());
            // Uploads come first: the last submission is the trial's own.
            } else if let Some(words) = after("virtual GPU: positions") {
                let words = words
                    .split_whitespace()
                    .map(|word| u32::from_str_radix(word, 16));
                positions = words.collect::<Result<_, _>>()?;
            } else if let Some(shaders) = after("virtual GPU: reached") {
                (run.reached, run.executed) = (Vec::new(), 0);
                for shader in shaders.split_whitespace() {
                    if let [name, blocks, executed] = Vec::from_iter(shader.split('='))[..] {
                        let blocks = blocks.bytes().map(|block| block == b'1');
                        run.reached.push((name.into(), blocks.collect()));
                        run.executed += executed.parse::<u64>()?;
                    }
                }
            }
            last_words = line;
        }
        bail!("{}: {last_words}", self.child.wait()?)
    }
}

impl Drop for Worker {
    /// It ends with its input, once the layer has written its dumps.
    fn drop(&mut self) {
        drop((self.child.stdin.take(), self.child.stdout.take()));
        let _ = std::io::copy(&mut self.said, &mut std::io::sink());
        let _ = self.child.wait();
    }
}
