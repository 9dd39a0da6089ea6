//! What the layer does for a whole process: its settings, its capture and its dumps.

mod capture;
mod dumps;
mod queue;
mod replace;
mod signals;

use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Arc, Once, Weak};
use std::time::{Duration, Instant};
use std::{io, ptr};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;
use raddle_capture::describe::{Application, Module, Pipeline};
use raddle_capture::foz::{Archive, Tag};
use raddle_capture::{Id, Object};
use raddle_pipeline::journal::{Event, Journal};
use raddle_pipeline::output::{self, Output};
use raddle_pipeline::settings::{self, Level, Scope, Settings};

use crate::guard::contained;
use crate::program::PROGRAM;
use crate::warn_once;
use capture::{Capture, Identified};
use dumps::Dumps;
pub use dumps::Findings;
use queue::{Plan, Queue};
use replace::Replacements;

/// Queued pipelines keep their modules alive, and a 32-bit program has no memory to spare.
const QUEUE_LENGTH: usize = if usize::BITS == 64 { 512 } else { 64 };

/// How long a program waits for the capture, at most, when it destroys a device or exits.
const CAPTURE_WAIT: Duration = Duration::from_secs(10);
/// The same for dumps, which the capture can give again unless they have findings.
const DUMP_WAIT: Duration = Duration::from_secs(3);
const FINDINGS_WAIT: Duration = Duration::from_secs(60);
/// Wine's server kills a process half a second after it begins to exit, which changes its status.
const WINE_EXIT_WAIT: Duration = Duration::from_millis(250);

/// Null in a forked child, which has none of our threads and must not touch what they share.
static CURRENT: AtomicPtr<Session> = AtomicPtr::new(ptr::null_mut());

pub struct Session {
    pub settings: Settings,
    output: Output,
    journal: Option<Journal>,
    replacements: Replacements,
    capture_queue: Queue<(&'static Session, CaptureJob)>,
    capture: Mutex<Option<Capture>>,
    capture_failed: AtomicBool,
    /// Opened only if the program uses module identifiers.
    earlier_capture: OnceCell<Archive>,
    dump_queue: Queue<(&'static Session, Arc<Object<Pipeline>>, Findings)>,
    dumps: Dumps,
    /// A wait for the dumps has run out, so the program is spared another.
    dumps_are_late: AtomicBool,
}

enum CaptureJob {
    Pipeline(Arc<Object<Pipeline>>, Identified, Arc<Ticket>),
    Name(Arc<Ticket>, String),
}

/// Stands for a captured pipeline, without keeping its modules in memory.
pub struct Ticket {
    pipeline: Weak<Object<Pipeline>>,
    application: Arc<Application>,
    /// Hashing is left to the capture's thread.
    id: OnceCell<Id>,
}

impl Ticket {
    pub fn new(pipeline: &Arc<Object<Pipeline>>) -> Arc<Self> {
        Arc::new(Self {
            pipeline: Arc::downgrade(pipeline),
            application: pipeline.application.clone(),
            id: OnceCell::new(),
        })
    }
}

impl Session {
    /// `None` in a program that the user wants left alone.
    pub fn current() -> Option<&'static Self> {
        let session = Self::existing().unwrap_or_else(Self::start);
        PROGRAM
            .is_among(&session.settings.programs)
            .then_some(session)
    }

    fn existing() -> Option<&'static Self> {
        // SAFETY: a session is never freed.
        unsafe { CURRENT.load(Ordering::Acquire).as_ref() }
    }

    pub fn is_current(&self) -> bool {
        ptr::eq(self, CURRENT.load(Ordering::Relaxed))
    }

    fn start() -> &'static Self {
        static PROCESS: Once = Once::new();
        static STARTING: Mutex<()> = Mutex::new(());
        PROCESS.call_once(|| {
            raddle_pipeline::start_logging(signals::Stderr);
            // SAFETY: the library is never unloaded, so the handlers stay valid.
            unsafe {
                libc::pthread_atfork(None, None, Some(forget_in_child));
                libc::atexit(drain_at_exit);
            }
        });
        let _starting = STARTING.lock();
        Self::existing().unwrap_or_else(|| {
            let session = Box::leak(Box::new(Self::new()));
            CURRENT.store(session, Ordering::Release);
            session.announce();
            session
        })
    }

    fn new() -> Self {
        let (mut settings, complaints) =
            Settings::from_variables(std::env::vars_os(), Scope::Layer);
        complaints.iter().for_each(|one| log::warn!("{one}"));
        let default = || Some(Output::default_parent()?.join(output::file_name(&PROGRAM.name)));
        let root = settings.out.clone().or_else(default);
        if root.is_none() {
            log::warn!("there is no home directory to write to; set RADDLE_OUT");
            settings.dump = Level::None;
        }
        let output = Output::new(root.unwrap_or_default());
        let journal = std::env::var_os(settings::JOURNAL);
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self {
            journal: journal.and_then(|path| Journal::open(path.as_ref()).ok()),
            replacements: settings
                .replace
                .as_deref()
                .map(Replacements::find)
                .unwrap_or_default(),
            capture_queue: Queue::new(Plan {
                name: "raddle-capture",
                capacity: QUEUE_LENGTH,
                threads: 1,
                niceness: 0,
                work: |(session, job)| session.write_capture(job),
            }),
            capture: Mutex::new(None),
            capture_failed: AtomicBool::new(false),
            earlier_capture: OnceCell::new(),
            dump_queue: Queue::new(Plan {
                name: "raddle-dump",
                capacity: QUEUE_LENGTH,
                threads: settings.jobs.map_or((cores / 4).clamp(1, 4), usize::from),
                niceness: 5,
                work: |(session, pipeline, findings)| session.write_dump(&pipeline, findings),
            }),
            dumps: Dumps::new(output.clone()),
            dumps_are_late: AtomicBool::new(false),
            output,
            settings,
        }
    }

    fn announce(&self) {
        let (program, out) = (&PROGRAM.name, self.output.root());
        if !PROGRAM.is_among(&self.settings.programs) {
            if PROGRAM.is_part_of_wine {
                return log::debug!("loaded in {program}, which is part of Wine");
            }
            return log::info!("loaded in {program}, which RADDLE_PROGRAM leaves out");
        }
        self.report(&Event::Loaded {
            program: program.clone(),
            out: out.into(),
        });
        if self.settings.dump == Level::None {
            return log::info!("loaded in {program}; nothing is written");
        }
        log::info!("loaded in {program}; output goes to {}", out.display());
        // An empty capture tells `raddle doctor` that we were here and saw no pipeline.
        let _ = std::fs::create_dir_all(self.output.capture_directory());
    }

    pub fn report(&self, event: &Event) {
        if let Some(journal) = &self.journal {
            let _ = journal.append(event);
        }
    }

    /// Whether devices need extensions that the program has not asked for.
    pub fn extends_devices(&self) -> bool {
        self.settings.compare || self.settings.substitute
    }

    /// Whether `--only` and `--skip` let a pipeline be compiled.
    pub fn takes(&self, pipeline: &Object<Pipeline>) -> bool {
        self.settings.filter.takes(|| pipeline.content())
    }

    pub fn replacement(&self, module: &Object<Module>) -> Option<Arc<Object<Module>>> {
        self.replacements.get(module)
    }

    fn is_capturing(&self) -> bool {
        self.settings.dump >= Level::Capture && !self.capture_failed.load(Ordering::Relaxed)
    }

    /// Whether it is worth having the program send the SPIR-V behind an identifier.
    pub fn wants_spirv(&self) -> bool {
        let has_use =
            self.is_capturing() || self.extends_devices() || self.settings.replace.is_some();
        has_use && !self.settings.keep_identifiers
    }

    pub fn identified_module(&self, identifier: Id) -> Option<Arc<Object<Module>>> {
        let archive = self.earlier_capture.get_or_init(|| {
            let mut archive = Archive::default();
            for path in self.output.captures() {
                let _ = archive.add(&path);
            }
            archive
        });
        let module = archive.text(Tag::MODULE_IDENTIFIER.key(identifier))?;
        archive.module(module.parse().ok()?).ok()
    }

    pub fn note_hidden(&self) {
        warn_once!("pipelines made from binaries or identifiers have no SPIR-V to capture");
        self.report(&Event::Hidden);
    }

    /// Queues a pipeline for the capture, waiting for room if need be.
    pub fn capture(
        &'static self,
        pipeline: &Arc<Object<Pipeline>>,
        modules: Identified,
    ) -> Arc<Ticket> {
        let ticket = Ticket::new(pipeline);
        if self.settings.dump >= Level::Capture || self.journal.is_some() {
            let job = CaptureJob::Pipeline(pipeline.clone(), modules, ticket.clone());
            self.capture_queue.push((self, job));
            if self.settings.synchronous {
                self.capture_queue.wait(CAPTURE_WAIT);
            }
        }
        ticket
    }

    /// Ends the create call of a captured pipeline.
    pub fn conclude(&'static self, pipeline: Arc<Object<Pipeline>>, findings: Findings) {
        if let Some(substitution) = &findings.substitution {
            self.report(&Event::Substitution {
                id: pipeline.content(),
                reason: substitution.as_ref().err().cloned(),
            });
        }
        if self.extends_devices() {
            self.queue_dump(pipeline, findings);
        }
    }

    pub fn name(&'static self, ticket: Arc<Ticket>, name: String) {
        if let Some(pipeline) = ticket.pipeline.upgrade() {
            pipeline.set_name(name.clone());
            // A library is alive long after its capture.
            if pipeline.is_library() {
                ticket.id.get_or_init(|| pipeline.content());
            }
        }
        if self.is_capturing() {
            self.capture_queue
                .push((self, CaptureJob::Name(ticket, name)));
        }
    }

    fn write_capture(&'static self, job: CaptureJob) {
        match job {
            CaptureJob::Pipeline(pipeline, modules, ticket) => {
                let id = *ticket.id.get_or_init(|| pipeline.content());
                self.with_capture(|capture| capture.add(&pipeline, &modules));
                self.report(&Event::Created { id });
                // Otherwise the create call may yet find something for the dump.
                if !self.extends_devices() {
                    self.queue_dump(pipeline, Findings::default());
                }
            }
            CaptureJob::Name(ticket, name) => {
                let Some(&id) = ticket.id.get() else { return };
                let key = Tag::PIPELINE_NAME.key(id);
                self.with_capture(|capture| capture.add_text(&ticket.application, key, &name));
                self.check_dump(self.dumps.name(id, &name));
            }
        }
    }

    /// After a failed write the archive has a torn end, so the capture stops there.
    fn with_capture(&self, write: impl FnOnce(&mut Capture) -> io::Result<()>) {
        if !self.is_capturing() {
            return;
        }
        let mut slot = self.capture.lock();
        let capture = slot.get_or_insert_with(|| Capture::open(self.output.clone()));
        let mut written = write(capture);
        if self.settings.synchronous {
            written = written.and_then(|()| capture.sync());
        }
        if let Err(error) = written {
            log::warn!(
                "the capture in {} stops: {error}",
                self.output.root().display()
            );
            self.capture_failed.store(true, Ordering::Relaxed);
            *slot = None;
        }
    }

    fn queue_dump(&'static self, pipeline: Arc<Object<Pipeline>>, findings: Findings) {
        if self.settings.dump < Level::Stats
            || !self.takes(&pipeline)
            || (self.dumps).is_on_roll(|| pipeline.content(), &findings, &self.settings)
        {
            return;
        }
        if !findings.is_empty() {
            self.dump_queue.push((self, pipeline, findings));
        } else if !self.dump_queue.offer((self, pipeline, findings)) {
            self.note_owed_dumps();
        }
    }

    fn write_dump(&self, pipeline: &Object<Pipeline>, findings: Findings) {
        self.check_dump((self.dumps).dump(pipeline, findings, &PROGRAM.name, &self.settings));
    }

    fn check_dump(&self, written: io::Result<()>) {
        if let Err(error) = written {
            warn_once!(
                "cannot write dumps to {}: {error}",
                self.output.root().display()
            );
        }
    }

    fn note_owed_dumps(&self) {
        // `raddle run` makes them itself.
        if self.journal.is_none() {
            let out = self.output.root();
            warn_once!("some dumps are left for later: raddle compile {out:?} --out {out:?}");
        }
    }

    /// Waits, with a bound, for the work that is queued.
    pub fn drain(&self) {
        self.drain_within(Duration::MAX);
    }

    fn drain_within(&self, total: Duration) {
        let start = Instant::now();
        if !self.capture_queue.wait(CAPTURE_WAIT.min(total)) {
            warn_once!("the capture's last pipelines are not written yet");
        }
        let limit = if self.extends_devices() {
            FINDINGS_WAIT
        } else {
            DUMP_WAIT
        };
        let limit = limit.min(total.saturating_sub(start.elapsed()));
        if !self.dumps_are_late.load(Ordering::Relaxed) && !self.dump_queue.wait(limit) {
            self.dumps_are_late.store(true, Ordering::Relaxed);
            self.note_owed_dumps();
        }
    }
}

extern "C" fn forget_in_child() {
    CURRENT.store(ptr::null_mut(), Ordering::Release);
}

extern "C" fn drain_at_exit() {
    let drain = |session: &Session| match PROGRAM.is_under_wine {
        true => session.drain_within(WINE_EXIT_WAIT),
        false => session.drain(),
    };
    contained(|| Session::existing().map(drain));
}
