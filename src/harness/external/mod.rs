//! Other people's agents as harnesses. A `Route` knows one kind, and its `Connector` speaks the
//! protocol. All else is shared: see `Relay`.

pub mod a2a;
pub mod acp;
mod broker;
mod handover;
mod link;
mod loose;
mod managed;
mod mcp;
mod process;
mod pulse;
mod python;
mod relay;
pub mod remote;
mod route;
mod routes;
mod rpc;
mod runtimes;
mod terms;
pub mod uhp;
mod vendors;

pub use broker::{Change, Request};
pub use handover::Memory;
pub use link::{Link, Offer, Surroundings};
pub use process::{Launch, Launcher, Process, key_named};
pub use relay::Relay;
pub use route::{Asks, Commands, Connector, Control, Facts, Missing, Route, Setting, Switches};
pub use routes::route;
pub use runtimes::{RUNTIMES, RuntimeState, runtimes};
pub use terms::Terms;
