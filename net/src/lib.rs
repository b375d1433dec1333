//! Simulated transports for [`dejasim`].
#![deny(unsafe_code)]
#![allow(dead_code)]

mod address;
mod channel;
mod kernel;
mod latency;
mod links;
mod mix;
mod pipe;
pub mod socket;
mod waiters;

pub use address::Address;
pub use channel::{ChannelOptions, Closed, Receiver, Sender, channel};
pub use latency::Latency;
pub use links::{
    Link, hold, hold_one_way, partition, partition_one_way, release, repair, repair_one_way,
    set_default_link, set_link, set_link_one_way,
};
pub use pipe::{Pipe, PipeOptions, pipe};
