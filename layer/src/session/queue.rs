//! A bounded queue whose threads exist only while there is work.

use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{mem, thread};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::signals;
use crate::guard::contained;
use crate::warn_once;

/// Threads look for work this often. Waking one is a system call, which would be the largest
/// cost of a create hook, so that is done only when someone waits or the queue fills up.
const POLL_TIME: Duration = Duration::from_millis(5);
/// A thread ends after so many looks without work.
const IDLE_POLLS: u32 = 200;
const STACK_BYTES: usize = 4 << 20;

pub struct Queue<T> {
    plan: Plan<T>,
    state: Mutex<State<T>>,
    added: Condvar,
    finished: Condvar,
}

pub struct Plan<T> {
    pub name: &'static str,
    pub capacity: usize,
    pub threads: usize,
    /// How far the threads stand back from the program's.
    pub niceness: i32,
    pub work: fn(T),
}

struct State<T> {
    jobs: VecDeque<T>,
    threads: usize,
    busy: usize,
    pushed: u64,
    done: u64,
}

impl<T: Send> Queue<T> {
    pub fn new(plan: Plan<T>) -> Self {
        let state = State {
            jobs: VecDeque::new(),
            threads: 0,
            busy: 0,
            pushed: 0,
            done: 0,
        };
        Self {
            plan,
            state: Mutex::new(state),
            added: Condvar::new(),
            finished: Condvar::new(),
        }
    }

    /// Waits for room.
    pub fn push(&'static self, job: T) {
        let mut state = self.state.lock();
        let full = |state: &mut State<T>| state.jobs.len() >= self.plan.capacity;
        self.finished.wait_while(&mut state, full);
        self.add(state, job);
    }

    /// Drops the job if there is no room. Returns whether there was.
    pub fn offer(&'static self, job: T) -> bool {
        let state = self.state.lock();
        let has_room = state.jobs.len() < self.plan.capacity;
        if has_room {
            self.add(state, job);
        }
        has_room
    }

    fn add(&'static self, mut state: MutexGuard<State<T>>, job: T) {
        let all_busy = state.busy + state.jobs.len() >= state.threads;
        if all_busy && state.threads < self.plan.threads {
            match self.spawn() {
                Ok(()) => state.threads += 1,
                Err(error) => warn_once!("cannot start a thread: {error}"),
            }
        }
        if state.threads > 0 {
            state.jobs.push_back(job);
            state.pushed += 1;
            if state.jobs.len() > self.plan.capacity / 4 {
                self.added.notify_one();
            }
        }
    }

    /// The thread starts with all signals blocked, so that none of the program's is delivered on it.
    fn spawn(&'static self) -> std::io::Result<()> {
        let builder = thread::Builder::new().name(self.plan.name.to_owned());
        signals::blocked(|| builder.stack_size(STACK_BYTES).spawn(|| self.serve())).map(drop)
    }

    fn serve(&self) {
        // SAFETY: on Linux these change only the calling thread. A batch thread that wakes up
        // does not preempt the program's thread that woke it.
        unsafe {
            libc::sched_setscheduler(0, libc::SCHED_BATCH, &mem::zeroed());
            libc::nice(self.plan.niceness);
        }
        let mut state = self.state.lock();
        let mut idle_polls = 0;
        while idle_polls < IDLE_POLLS || !state.jobs.is_empty() {
            let Some(job) = state.jobs.pop_front() else {
                self.added.wait_for(&mut state, POLL_TIME);
                idle_polls += 1;
                continue;
            };
            idle_polls = 0;
            state.busy += 1;
            MutexGuard::unlocked(&mut state, || contained(|| (self.plan.work)(job)));
            state.busy -= 1;
            state.done += 1;
            self.finished.notify_all();
        }
        state.threads -= 1;
    }

    /// Waits until as many jobs are done as are pushed now. Returns whether they are.
    pub fn wait(&self, limit: Duration) -> bool {
        let deadline = Instant::now() + limit;
        let Some(mut state) = self.state.try_lock_until(deadline) else {
            return false;
        };
        let pushed = state.pushed;
        self.added.notify_all();
        (self.finished).wait_while_until(&mut state, |state| state.done < pushed, deadline);
        state.done >= pushed
    }
}
