//! How a subcommand gives up.

use std::fmt::Display;
use std::io::Write;
use std::process::ExitCode;

pub type Result<T> = std::result::Result<T, Failure>;

/// A message for the user, and the command's exit status.
#[derive(Debug)]
pub struct Failure {
    pub message: String,
    pub status: u8,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 1 }
    }

    /// The command line is at fault. It has the status that clap gives to that.
    pub fn usage(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 2 }
    }

    pub fn report(self) -> ExitCode {
        tell(self.message);
        self.status.into()
    }
}

impl<E: std::error::Error> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::new(error.to_string())
    }
}

/// The line in which the command says `message` in its own name.
pub fn notice(message: impl Display) -> String {
    format!("farside: {message}\n")
}

/// Says `message` on standard error. If that is closed, there is nobody left to tell.
pub fn tell(message: impl Display) {
    let _ = std::io::stderr().write_all(notice(message).as_bytes());
}
