//! `farside bench`: times the library's operations, and checks what they deliver.

mod busy;
pub mod cases;
mod choices;
pub mod timing;

use crate::failure::{Failure, Result, tell};
use cases::{CASES, Case};
use farside::Comm;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;
use std::time::Duration;
use timing::Timer;

const DETAILS: &str = "\
On its own it starts two ranks on this node. For more ranks or other nodes, start
it with a launcher. Cases between two ranks use ranks 0 and 1. Each figure is the
median, over batches, of the slowest rank's time for one operation.

A case's name ends in its size in bytes. It starts with:
  send          Half a round trip (latency), or one message of a stream (rate)
  put, get      A put with its flush, or one of many before a flush (rate); a get
  fetch_add     An atomic on a counter, or on memory that takes puts too (locked)
  busy          A put or fetch_add while the target computes, outside the library
  sum, replace  An accumulate, with MPI's guarantees or with those that it names
  barrier, broadcast, allgather, allreduce
                One run of a persistent collective
  halo          One run of a persistent exchange with both neighbours on a ring
Cases with `heap` in their name reach a Vec, and the others library memory.

Examples:
  farside bench put get
  farside run -n 8 farside bench --json allreduce > results.json
  srun --mpi=pmi2 -N 2 --ntasks-per-node 1 farside bench";

/// Measures latency, bandwidth, message rate and collectives
#[derive(clap::Args)]
#[command(after_help = DETAILS)]
pub struct Args {
    /// Runs only the cases whose names start with one of these, such as `put` or `allreduce.8`
    #[arg(value_name = "PREFIX")]
    prefixes: Vec<String>,
    /// Prints one JSON document at the end instead of a table, and progress on standard error
    #[arg(long)]
    json: bool,
    /// Leaves out sizes over 64 KiB and times few batches, for slow or emulated machines
    #[arg(long)]
    quick: bool,
}

const QUICK_BYTES_MAX: usize = 64 << 10;

pub fn main(args: &Args) -> Result<ExitCode> {
    let chosen = args.chosen()?;
    let alone = farside::run::<_, Failure>(|world| match world.size() {
        1 => Ok(true),
        _ => measure(world, args, &chosen).map(|()| false),
    })?;
    if alone {
        return Err(crate::run::own_job(2)?.args(std::env::args_os().skip(1)).exec().into());
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn chosen(&self) -> Result<Vec<(String, &'static Case, usize)>> {
        let all = CASES.iter().flat_map(|case| case.sizes.iter().map(move |&bytes| (case, bytes)));
        let all = all.filter(|&(_, bytes)| !self.quick || bytes <= QUICK_BYTES_MAX);
        let mut all: Vec<_> = all.map(|(case, bytes)| (case.label(bytes), case, bytes)).collect();
        let fits = |name: &str, prefix: &String| {
            name.to_lowercase().starts_with(&prefix.trim().to_lowercase())
        };
        if let Some(stray) = self.prefixes.iter().find(|p| !all.iter().any(|c| fits(&c.0, p))) {
            let names = all.iter().map(|case| &*case.0).collect::<Vec<_>>().join(" ");
            return Err(Failure::new(format!("no case starts with {stray:?}. They are: {names}")));
        }
        all.retain(|case| {
            self.prefixes.is_empty() || self.prefixes.iter().any(|p| fits(&case.0, p))
        });
        Ok(all)
    }
}

fn measure(world: &Comm, args: &Args, chosen: &[(String, &Case, usize)]) -> Result<()> {
    let mut timer = Timer::new(world, Duration::from_millis(if args.quick { 20 } else { 200 }))?;
    let (mut out, prints) = (std::io::stdout(), world.rank() == 0);
    if prints && !args.json {
        let title = format!("{} ranks", world.size());
        writeln!(out, "{title:<24}{:>14}{:>14}{:>12}", "ns each", "a second", "MB/s")?;
    }
    let mut rows = Vec::new();
    for (index, (name, case, bytes)) in chosen.iter().enumerate() {
        if prints && args.json {
            tell(format_args!("timing {name} ({} of {})", index + 1, chosen.len()));
        }
        let nanoseconds = (case.run)(&mut timer, *bytes)?;
        let (rate, megabytes) = (1e9 / nanoseconds, 1e3 * *bytes as f64 / nanoseconds);
        if prints && !args.json {
            writeln!(out, "{name:<24}{nanoseconds:>14.1}{rate:>14.0}{megabytes:>12.1}")?;
        }
        rows.push(serde_json::json!({
            "name": name, "bytes": bytes, "nanoseconds": nanoseconds,
            "per_second": rate, "megabytes_per_second": megabytes,
        }));
    }
    if prints && args.json {
        writeln!(out, "{:#}", serde_json::json!({ "ranks": world.size(), "cases": rows }))?;
    }
    Ok(())
}
