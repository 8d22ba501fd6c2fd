//! Times `cases.c`, `breadth.c` or `families.c` on farside and on other MPI libraries, and `floors.c`, in alternating rounds.

mod jobs;
mod report;
mod samples;

use clap::Parser;
use jobs::Job;
use report::Report;
use samples::Samples;
use std::path::PathBuf;
use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// A round is tried this often for the cases whose cores were not at the wanted distance.
const TRIES_PER_ROUND: usize = 10;

/// Times one MPI program on farside and on other libraries. Run it on an idle machine.
///
/// The others come from conda-forge on first use, through micromamba. A ratio is the fastest one's
/// time over farside's, so above 1 farside is ahead. A floor is the same work with no library.
///
/// A host may move two virtual cores apart at any moment. Only samples that were taken while they
/// were near count. Other tenants only ever add time, so a figure is the best round's median.
#[derive(Parser)]
struct Args {
    /// Where scripts/install has put farside
    prefix: PathBuf,
    /// Runs only the cases whose names start with one of these, such as `rma.`, or `startup`
    cases: Vec<String>,
    /// Times the calls that the usual cases leave out: `message.`, `collective.`, `window.`, `making.`
    #[arg(long)]
    breadth: bool,
    /// Times the remaining families of calls, and other sizes: those four, and `local.`
    #[arg(long, conflicts_with = "breadth")]
    families: bool,
    /// The libraries to compare with. With FARSIDE_TRANSPORT=verbs they are mpich+rc, ompi+rc and ucc+rc
    #[arg(long, value_delimiter = ',', default_value = jobs::usual_peers())]
    peers: Vec<String>,
    #[arg(long, default_value_t = 2, value_parser = clap::value_parser!(u16).range(2..))]
    ranks: u16,
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// Keeps the samples that were taken with the cores apart instead
    #[arg(long)]
    far: bool,
    /// Also draws the ratios in this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Where the libraries and programs are kept
    #[arg(long, default_value = "target/yardstick")]
    cache: PathBuf,
}

fn collect(jobs: &[Job], args: &Args) -> Result<Samples> {
    let (mut samples, rounds) = (Samples::new(args.far), usize::from(args.rounds));
    for pass in 0..rounds * TRIES_PER_ROUND {
        let lacking = |job: &Job| (pass > 0).then(|| samples.lacking(&job.name, rounds));
        let wanted = Vec::from_iter(jobs.iter().map(lacking));
        let left: usize = wanted.iter().flatten().map(Vec::len).sum();
        match (pass, left) {
            (0, _) => eprintln!("pass 1"),
            (_, 0) => break,
            _ => eprintln!("pass {}: {left} figures need more samples", pass + 1),
        }
        for (job, cases) in jobs.iter().zip(wanted) {
            if cases.as_ref().is_none_or(|cases| !cases.is_empty()) {
                samples.add(&job.name, &job.run(cases.as_ref().unwrap_or(&args.cases))?);
            }
        }
    }
    Ok(samples)
}

fn compare(args: &Args) -> Result<()> {
    let jobs = jobs::prepare(args)?;
    let samples = collect(&jobs, args)?;
    let show = |samples: &Samples| {
        let report = Report::new(samples, &args.peers, args.rounds.into())?;
        samples.distance().inspect(|time| println!("A cache line crosses in {time:.0} ns.\n"));
        println!("{}", report.table());
        Result::Ok(report)
    };
    let report = show(&samples)?;
    args.plot.iter().try_for_each(|file| std::fs::write(file, report.plot()))?;
    let others = samples.flipped();
    if others.distance().is_some() {
        println!("At the other distance, from the samples that happened to be taken there:\n");
        show(&others).inspect_err(|cause| println!("{cause}")).ok();
    }
    Ok(())
}

fn main() -> ExitCode {
    compare(&Args::parse()).map_or_else(
        |error| {
            eprintln!("yardstick: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
