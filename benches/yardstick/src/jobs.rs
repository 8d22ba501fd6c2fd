//! How each library is installed, built against and started.

use crate::{Args, Result};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

pub const OURS: &str = "farside";
pub const FLOOR: &str = "floor";
/// The case that is timed from outside: a whole job that does nothing.
const STARTUP: &str = "startup";

/// A folder in the cache, and what conda-forge calls its content.
type Package = (&'static str, &'static str);
const OPEN_MPI: Package = ("ompi", "openmpi=5.0");
const MPICH: Package = ("mpich", "mpich=5.0");

const HYDRA: &str = "-localhost 127.0.0.1 -bind-to core";
const PRTE: &str = "--allow-run-as-root --bind-to core --prtemca if_include lo";
const UCX: &str = "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any";
const UCC: &str = "--mca coll_ucc_enable 1 --mca coll_ucc_priority 100";
const ON_THIS_NODE: &str = "UCX_TLS=self,sm FI_PROVIDER=shm FI_TCP_IFACE=lo";
/// UCX's default fence reads with an invalid key on a device that is not mlx5.
const OVER_VERBS: &str = "UCX_TLS=rc_verbs,ud_verbs,self UCX_FENCE_MODE=weak";
const MPICH_ON_UCX: &str = "MPIR_CVAR_CH4_NETMOD=ucx MPIR_CVAR_NOLOCAL=1";

fn is_over_verbs() -> bool {
    std::env::var("FARSIDE_TRANSPORT").is_ok_and(|lane| lane.trim().eq_ignore_ascii_case("verbs"))
}

/// The libraries that can use the lane which farside is told to.
pub fn usual_peers() -> &'static str {
    if is_over_verbs() {
        "mpich+rc,ompi+rc,ucc+rc"
    } else {
        "openmpi,ompi+ucc,mpich,intelmpi,mvapich"
    }
}

pub struct Job {
    pub name: String,
    /// The variables, as NAME=VALUE, and then the command.
    words: Vec<OsString>,
}

impl Job {
    /// Runs the cases that start with one of `prefixes`, and returns a line for each.
    pub fn run(&self, prefixes: &[String]) -> Result<String> {
        let mut lines = String::new();
        if self.name != FLOOR && prefixes.iter().any(|it| it == STARTUP) {
            let began = Instant::now();
            self.output(&[STARTUP.into()])?;
            lines = format!("{STARTUP} {}\n", began.elapsed().as_nanos());
        }
        Ok(lines + &self.output(prefixes)?)
    }

    /// A peer that fails or hangs, as one does over verbs as it exits, keeps the figures it gave.
    fn output(&self, prefixes: &[String]) -> Result<String> {
        let mut command = Command::new("timeout");
        command.args(["--kill-after=10", "180", "env"]).args(&self.words).args(prefixes);
        let output = command.stdin(Stdio::null()).output()?;
        if !output.status.success() {
            let cause = String::from_utf8_lossy(&output.stderr);
            let failure = format!("{} ended with {}: {cause}", self.name, output.status);
            if self.name == OURS {
                return Err(failure.into());
            }
            eprintln!("{failure}");
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}

fn succeed(command: &mut Command) -> Result<()> {
    match command.stdout(std::io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{command:?} ended with {status}").into()),
        Err(cause) => Err(format!("cannot run {:?}: {cause}", command.get_program()).into()),
    }
}

fn joined(start: &str, path: &Path) -> OsString {
    [start.as_ref(), path.as_os_str()].into_iter().collect()
}

struct Cache {
    folder: PathBuf,
    /// The MPI program: `cases`, `breadth` or `families`.
    program: &'static str,
}

impl Cache {
    fn installed(&self, (folder, package): Package) -> Result<PathBuf> {
        let prefix = self.folder.join(folder);
        if !prefix.join("bin/mpiexec").exists() {
            let mut create = Command::new("micromamba");
            succeed(
                create.args(["create", "-qy", "-c", "conda-forge", package, "-p"]).arg(&prefix),
            )?;
        }
        Ok(prefix)
    }

    /// Builds a source of this folder as `name`, unless that is newer than all of them.
    fn built(&self, source: &str, name: &str, flags: &[OsString]) -> Result<OsString> {
        let (folder, program) = (Path::new(env!("CARGO_MANIFEST_DIR")), self.folder.join(name));
        let changed = |file: &Path| file.metadata().and_then(|it| it.modified()).ok();
        let sources = [source, "harness.h", "pairs.h", "timing.h"];
        if sources.iter().any(|it| changed(&folder.join(it)) >= changed(&program)) {
            succeed(
                Command::new("cc").arg(folder.join(source)).args(flags).arg("-o").arg(&program),
            )?;
        }
        Ok(program.into())
    }

    /// The MPI program, for the library that is called `link` under `prefix`.
    fn cases(&self, name: &str, prefix: &Path, link: &str) -> Result<OsString> {
        let paths = [joined("-I", &prefix.join("include")), joined("-L", &prefix.join("lib"))];
        let others = ["-O2", link, "-Wl,--allow-shlib-undefined"].map(OsString::from);
        let (source, name) = (format!("{}.c", self.program), format!("{}.{name}", self.program));
        self.built(&source, &name, &[&paths[..], &others].concat())
    }
}

fn words(text: &str) -> Vec<OsString> {
    text.split_whitespace().map(OsString::from).collect()
}

/// The command that runs `program` by the `mpiexec` under `prefix`.
fn launch(prefix: &Path, flags: &str, ranks: u16, program: OsString) -> Result<Vec<OsString>> {
    let is_crowded = usize::from(ranks) > std::thread::available_parallelism()?.get();
    let binding = if is_crowded { "--oversubscribe --bind-to none" } else { "--bind-to core" };
    let mut path = joined("PATH=", &prefix.join("bin"));
    path.extend([":".into(), std::env::var_os("PATH").unwrap_or_default()]);
    let mut all = vec![path, joined("LD_LIBRARY_PATH=", &prefix.join("lib"))];
    // In an emulated guest, the distance means nothing.
    all.extend(std::env::var_os("RXE_NODE").is_none().then(|| "YARDSTICK_DISTANCE=1".into()));
    all.push(prefix.join("bin/mpiexec").into());
    all.extend(words(&format!("{} -n {ranks}", flags.replace("--bind-to core", binding))));
    all.push(program);
    Ok(all)
}

fn peer(cache: &Cache, name: &str, ranks: u16) -> Result<Job> {
    let mvapich = ("mvapich", "mvapich=4");
    let on_node = format!("{PRTE} --mca btl self,sm");
    let on_verbs = format!("{PRTE} --mca btl self {UCX} --mca osc ucx");
    let with_atomics = "--mca osc_ucx_acc_single_intrinsic true";
    let mpich_on_verbs = format!("{OVER_VERBS} {MPICH_ON_UCX}");
    let (package, headers, flags, variables) = match name {
        "openmpi" => (OPEN_MPI, OPEN_MPI, format!("{on_node} --mca pml ob1 --mca osc ^ucx"), ""),
        "ompi+ucc" => (OPEN_MPI, OPEN_MPI, format!("{on_node} {UCX} {UCC}"), ""),
        "mpich" => (MPICH, MPICH, HYDRA.into(), ""),
        "mvapich" => (mvapich, mvapich, HYDRA.into(), ""),
        "intelmpi" => {
            (("impi", "impi_rt"), MPICH, "-localhost 127.0.0.1".into(), "I_MPI_FABRICS=shm")
        }
        "mpich+rc" => (MPICH, MPICH, HYDRA.into(), mpich_on_verbs.as_str()),
        "ompi+rc" => (OPEN_MPI, OPEN_MPI, on_verbs, OVER_VERBS),
        "ucc+rc" => (OPEN_MPI, OPEN_MPI, format!("{on_verbs} {UCC} {with_atomics}"), OVER_VERBS),
        _ => return Err(format!("there is no peer {name:?}. See --help").into()),
    };
    let prefix = cache.installed(package)?;
    let program = cache.cases(headers.0, &cache.installed(headers)?, "-lmpi")?;
    let mut all = words(&format!("{ON_THIS_NODE} {variables}"));
    if name == "intelmpi" {
        all.extend([
            joined("I_MPI_ROOT=", &prefix),
            joined("FI_PROVIDER_PATH=", &prefix.join("lib")),
        ]);
    }
    all.extend(launch(&prefix, &flags, ranks, program)?);
    Ok(Job { name: name.into(), words: all })
}

/// The peers, farside, and the floors where there are any: for two ranks over shared memory.
pub fn prepare(args: &Args) -> Result<Vec<Job>> {
    let prefix = std::path::absolute(args.prefix.join("mpi"))?;
    if !prefix.join("lib/libmpi_abi.so.1").exists() {
        return Err(
            format!("farside is not in {:?}. Run scripts/install first", args.prefix).into()
        );
    }
    std::fs::create_dir_all(&args.cache)?;
    let program = match (args.breadth, args.families) {
        (true, _) => "breadth",
        (_, true) => "families",
        _ => "cases",
    };
    let cache = Cache { folder: args.cache.canonicalize()?, program };
    let peers = args.peers.iter().map(|name| peer(&cache, name, args.ranks));
    let mut jobs = peers.collect::<Result<Vec<_>>>()?;
    let program = cache.cases(OURS, &prefix, "-lmpi_abi")?;
    jobs.push(Job { name: OURS.into(), words: launch(&prefix, "", args.ranks, program)? });
    if args.ranks == 2 && cache.program == "cases" && !is_over_verbs() {
        let program = cache.built("floors.c", FLOOR, &words("-O3 -march=native"))?;
        jobs.push(Job { name: FLOOR.into(), words: vec![program] });
    }
    Ok(jobs)
}
