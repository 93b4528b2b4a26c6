//! `--server` and `--connect`.

mod connect;
mod connect_lanes;
mod connect_shared;
mod connect_tls;
mod connect_v1;
mod server;
mod server_turns;
