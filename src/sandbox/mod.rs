//! Running code in an image, within limits, through an engine that the host already has.
//!
//! A [`Runner`] is an engine that has been seen to start a container. It prepares an image once, and the resulting [`Launcher`] starts any number of
//! sandboxes from it. A sandbox is gone when it is dropped. If its owner dies first, the next
//! runner removes it.

pub mod abilities;
mod api;
mod backend;
pub mod check;
mod code;
mod config;
pub mod dependencies;
mod directory;
mod emulation;
mod engines;
pub mod interrupt;
mod output;
mod probe;
mod request;
mod run;
mod runner;
mod runtime;
pub mod serve;
mod session;
mod spec;
mod template;
mod watch;
pub mod workspace;

pub use backend::{Keep, Launcher, Stream};
pub use code::{Code, interpreters};
pub use config::SandboxConfig;
pub use engines::{EngineKind, Host, Needs};
pub use request::Request;
pub use run::Job;
pub use runner::Runner;
pub use session::{Child, Session, Signal, Supervision};
pub use spec::{Limits, Mount, Network, Process, Spec};
pub use template::Template;
pub use watch::Ending;
