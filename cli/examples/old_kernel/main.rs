//! Runs a command with only what Linux 4.18 offers, to test farside for older clusters.
//!
//! ```sh
//! cargo run -p farside-cli --example old_kernel -- farside run -n 4 ./solver
//! ```

mod filter;

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let mut words = std::env::args_os().skip(1);
    let Some(program) = words.next() else {
        eprintln!("usage: old_kernel COMMAND [ARG...]");
        return ExitCode::from(2);
    };
    let cause = filter::on_old_kernel(Command::new(&program).args(words)).exec();
    eprintln!("old_kernel: cannot run {}: {cause}", program.display());
    ExitCode::FAILURE
}
