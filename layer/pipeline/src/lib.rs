//! From a pipeline's description to its dump. The layer and the command line share this path:
//!
//! ```text
//! describe::Pipeline ─► Input ─► Outcome ─► Dump ─► Output
//! ```

mod compile;
mod dump;
mod failure;
pub mod journal;
mod messages;
pub mod origin;
pub mod output;
pub mod record;
pub mod rival;
pub mod roll;
pub mod settings;
mod state;
pub mod substitute;

pub use compile::{Destination, Input, Outcome, compile, thread_microseconds, time};
pub use dump::{Detail, Dump};
pub use failure::{Failure, guarded};
pub use messages::{plain, start_logging};
pub use state::stage;
