//! Installs the library as a user would, and builds and runs the programs in `tests/c` with it.
//!
//! Only a test that cargo started builds anything. One started by hand, as in a virtual machine, runs
//! what the last `cargo test` built.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, Mutex, PoisonError};

pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");
pub const SCRATCH: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/mpi");

/// How ranks reach each other.
pub type Lane = &'static [(&'static str, &'static str)];
pub const SHM: Lane = &[("FARSIDE_TRANSPORT", "shm")];
pub const VERBS: Lane = &[("FARSIDE_TRANSPORT", "verbs")];
pub const MIXED: Lane = &[("FARSIDE_TRANSPORT", "auto"), ("FARSIDE_NODE_SIZE", "2")];
pub const OFI: Lane = &[
    ("FARSIDE_TRANSPORT", "ofi"),
    ("FARSIDE_OFI_PROVIDER", "tcp"),
    ("FARSIDE_DEVICE", "lo"),
    ("FI_TCP_IFACE", "lo"),
];

fn may_build() -> bool {
    std::env::var_os("CARGO_MANIFEST_DIR").is_some()
}

/// A path in the installation, which has been moved since, to a folder with a space in its name.
pub fn installed(path: &str) -> PathBuf {
    static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
        let [first, moved] = ["first place", "moved here"].map(|it| Path::new(SCRATCH).join(it));
        if may_build() {
            let mut install = Command::new(Path::new(SOURCE).join("../scripts/install"));
            install.env("CARGO_TARGET_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/.."));
            install.args((!cfg!(feature = "verbs")).then_some("--no-default-features"));
            run(install.arg("--debug").arg(&first)).succeeded();
            run(Command::new("rm").arg("-rf").arg(&moved)).succeeded();
            std::fs::rename(first, &moved).unwrap();
        }
        moved
    });
    PREFIX.join(path)
}

/// A command that is ended if it hangs. Only the program's own run path finds the library.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("timeout");
    command.args(["--verbose", "--kill-after=10", "180"]).arg(program);
    command.env_remove("LD_LIBRARY_PATH");
    command
}

/// The program built from `tests/c/NAME.c`.
pub fn program(name: &str) -> PathBuf {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let (mpicc, program) = (installed("mpi/bin/mpicc"), Path::new(SCRATCH).join(name));
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    if may_build() && !built.contains(name) {
        let mut compile = command(mpicc);
        compile.args(["-g", "-Wall", "-Werror", "-pthread", "-o"]).arg(&program);
        run(compile.arg(format!("{SOURCE}/tests/c/{name}.c")).arg("-lm")).succeeded();
        built.insert(name.into());
    }
    assert!(program.exists(), "{program:?} is missing. Run `cargo test -p farside-mpi` first");
    program
}

/// A job of `ranks` ranks of that program. Arguments may be added.
pub fn job(name: &str, ranks: usize, lane: Lane) -> Command {
    let mut job = command(installed("mpi/bin/mpiexec"));
    job.args(["-n", &ranks.to_string()]).arg(program(name)).envs(lane.iter().copied());
    job
}

pub fn run(command: &mut Command) -> Ended {
    let output = command.stdin(Stdio::null()).output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into());
    Ended { command: format!("{command:?}"), status: output.status.code(), out, err }
}

pub struct Ended {
    command: String,
    pub status: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Ended {
    /// Asserts the exit status, and that standard error has `message`.
    #[track_caller]
    pub fn expect(self, status: i32, message: &str) -> Self {
        let Self { command, out, err, .. } = &self;
        assert_eq!(self.status, Some(status), "{command}\n{out}{err}");
        assert!(err.contains(message), "{command}\nno {message:?} in:\n{err}");
        self
    }

    /// Asserts success, and returns standard output.
    #[track_caller]
    pub fn succeeded(self) -> String {
        self.expect(0, "").out
    }
}

/// Tests that each program succeeds: over shared memory with each number of ranks, and over a
/// network with the last of them. `local` is for programs whose ranks do not talk.
macro_rules! programs {
    ($($name:ident: $($local:ident)? [$($ranks:literal),+],)*) => {
        const PROGRAMS: &[(&str, &[usize])] = &[$((stringify!($name), &[$($ranks),+])),*];

        $(mod $name {
            use crate::harness::*;

            const RANKS: &[usize] = &[$($ranks),+];

            fn passes(ranks: usize, lane: Lane) {
                run(&mut job(stringify!($name), ranks, lane)).succeeded();
            }

            #[test]
            fn shm() {
                RANKS.iter().for_each(|&ranks| passes(ranks, SHM));
            }

            programs!(@network $($local)?);
        })*
    };
    (@network local) => {};
    (@network) => {
        #[test]
        fn ofi() {
            passes(RANKS[RANKS.len() - 1], OFI);
        }

        #[test]
        #[ignore = "needs an RDMA device"]
        fn verbs() {
            passes(RANKS[RANKS.len() - 1], VERBS);
        }

        #[test]
        #[ignore = "needs an RDMA device"]
        fn mixed() {
            passes(RANKS[RANKS.len() - 1], MIXED);
        }
    };
}
