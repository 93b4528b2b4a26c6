//! A child process that ends with its test.

use std::process::{Child, Command};

use super::wait_for;

pub struct Running(pub Child);

impl Running {
    pub fn start(command: &mut Command) -> Self {
        Self(
            command.spawn().unwrap_or_else(|error| {
                panic!("cannot start {:?}; tests/run installs it: {error}", command.get_program())
            }),
        )
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn exit_status(&mut self) -> Option<i32> {
        wait_for("the process to exit", || self.0.try_wait().unwrap()).code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if matches!(self.0.try_wait(), Ok(None)) {
            // Unlike a kill, this lets Xvfb remove its socket.
            self.signal(rustix::process::Signal::TERM);
            self.0.wait().unwrap();
        }
    }
}
