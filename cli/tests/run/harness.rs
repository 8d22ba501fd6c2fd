//! Starting the command, and making sure that it ends.

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::io::{BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;

pub const FARSIDE: &str = env!("CARGO_BIN_EXE_farside");

/// Has ranks talk through libfabric, on loopback.
pub const OFI: [(&str, &str); 4] = [
    ("FARSIDE_TRANSPORT", "ofi"),
    ("FARSIDE_OFI_PROVIDER", "tcp"),
    ("FARSIDE_DEVICE", "lo"),
    ("FI_TCP_IFACE", "lo"),
];

/// Shell functions that speak PMI, and a name for the rank.
const PRELUDE: &str = r#"
    r=$PMI_RANK
    send() { echo "cmd=$*" >&$PMI_FD; }
    call() { send "$@"; read -r reply <&$PMI_FD; }
    init() { call init pmi_version=1 pmi_subversion=1; }
"#;

pub fn command(program: impl AsRef<std::ffi::OsStr>, args: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// A job whose `size` ranks each run `script`.
pub fn job(size: usize, script: &str) -> Command {
    job_with(&[], size, script)
}

/// The same, with more `options` for the launcher.
pub fn job_with(options: &[&str], size: usize, script: &str) -> Command {
    let mut job = command(FARSIDE, &["run", "-n", &size.to_string()]);
    job.args(options).args(["bash", "-c", &[PRELUDE, script].concat()]);
    job
}

/// A shell in which `$0` is the command.
pub fn shell(script: &str) -> Command {
    command("bash", &["-c", script, FARSIDE])
}

const ROLE: &str = "TEST_IS_A_RANK";

pub fn is_rank() -> bool {
    std::env::var_os(ROLE).is_some()
}

/// Runs the calling test alone in a new process, behind the words of `launcher`.
pub fn again(launcher: &[&str]) -> Command {
    let mut again = command("env", launcher);
    let test = std::thread::current().name().unwrap().to_owned();
    again.arg(std::env::current_exe().unwrap()).args([
        "--exact",
        &test,
        "--nocapture",
        "--include-ignored",
    ]);
    again.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env(ROLE, "1");
    again
}

pub fn ranks(size: &str) -> Ended {
    run(&mut again(&[FARSIDE, "run", "-n", size]))
}

/// Lowers a limit of this process.
pub fn limit(resource: Resource, most: u64) {
    setrlimit(resource, Rlimit { current: Some(most), ..getrlimit(resource) }).unwrap();
}

/// A pidfd, which becomes readable once the process has ended.
pub fn watch(pid: &str) -> OwnedFd {
    pidfd_open(Pid::from_raw(pid.parse().unwrap()).unwrap(), PidfdFlags::empty()).unwrap()
}

pub fn run(command: &mut Command) -> Ended {
    start(command).end()
}

pub fn start(command: &mut Command) -> Running {
    Running(command.spawn().unwrap())
}

/// A child process, which is killed if the test fails before it ends.
pub struct Running(pub Child);

impl Running {
    /// The next line of standard output. It reads no further.
    pub fn line(&mut self) -> String {
        let (stdout, mut line) = (self.0.stdout.as_mut().unwrap(), String::new());
        assert!(soon_readable(&*stdout), "no output came");
        BufReader::with_capacity(1, stdout).read_line(&mut line).unwrap();
        line.trim_end().into()
    }

    /// Watches the process whose id is the next line of standard output.
    pub fn announced(&mut self) -> OwnedFd {
        watch(&self.line())
    }

    /// Skips to a line of standard output that has `words`, and returns the rest of it.
    pub fn said(&mut self, words: &str) -> String {
        let mut lines = std::iter::repeat_with(|| self.line()).take(1000);
        lines.find_map(|line| Some(line.split_once(words)?.1.into())).expect(words)
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn end(mut self) -> Ended {
        let (out, err) = (collect(self.0.stdout.take()), collect(self.0.stderr.take()));
        let exited = pidfd_open(Pid::from_child(&self.0), PidfdFlags::empty()).unwrap();
        assert!(soon_readable(exited), "the command hangs");
        let err = String::from_utf8_lossy(&err.join().unwrap()).into_owned();
        Ended { status: self.0.wait().unwrap(), out: out.join().unwrap(), err }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

fn collect(pipe: Option<impl Read + Send + 'static>) -> thread::JoinHandle<Vec<u8>> {
    thread::spawn(|| {
        let mut bytes = Vec::new();
        pipe.map(|mut pipe| pipe.read_to_end(&mut bytes).unwrap());
        bytes
    })
}

/// Waits for input, or for a pidfd's process to exit. It gives up before a rank's `sleep 100` does.
pub fn soon_readable(fd: impl std::os::fd::AsFd) -> bool {
    let patience = Timespec { tv_sec: 60, tv_nsec: 0 };
    poll(&mut [PollFd::new(&fd, PollFlags::IN)], Some(&patience)).unwrap() == 1
}

pub struct Ended {
    pub status: ExitStatus,
    pub out: Vec<u8>,
    pub err: String,
}

impl Ended {
    /// Asserts the exit status, and that standard error has `message`.
    #[track_caller]
    pub fn expect(self, status: i32, message: &str) -> Self {
        assert_eq!(self.status.code(), Some(status), "{}", self.err);
        assert!(self.err.contains(message), "no {message:?} in {:?}", self.err);
        self
    }

    #[track_caller]
    pub fn succeeded(self) -> Self {
        assert_eq!((self.status.code(), &*self.err), (Some(0), ""));
        self
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.out).unwrap()
    }

    pub fn sorted_lines(&self) -> Vec<&str> {
        let mut lines: Vec<_> = self.text().lines().collect();
        lines.sort();
        lines
    }
}
