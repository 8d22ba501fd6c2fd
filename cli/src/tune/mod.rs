//! `farside tune`: tries settings on this node, and prints those that beat the defaults.

mod choice;
mod experiments;
mod work;

use crate::failure::{Failure, Result, tell};
use choice::{Finding, MARGIN};
use experiments::Experiment;
use farside_transport::settings::Settings;
use farside_transport::topology::{Cpus, Topology};
use std::io::Write;
use std::process::{ExitCode, Stdio};
use std::time::{Duration, Instant};
use work::Case;

/// After this long with no progress message, one is printed before the next job.
const SILENCE_MAX: Duration = Duration::from_secs(10);

const DETAILS: &str = "\
It runs short jobs under each candidate in turn, and prints a setting only if it
beats the default by a tenth, in two separate series of rounds. Run it on an idle
node, with as many ranks as your jobs have. Progress goes to standard error.

Example:
  farside tune -n 8 > tuned.sh
  . ./tuned.sh";

/// Measures this node, and prints the settings that suit it, for a shell to source
#[derive(clap::Args)]
#[command(after_help = DETAILS)]
pub struct Args {
    /// Tries only these: eager_max, unexpected_max, spin, or a collective such as allreduce
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// The number of ranks [default: one for each core, and 2 at least]
    #[arg(short = 'n', value_name = "N", value_parser = parse_ranks, allow_negative_numbers = true)]
    ranks: Option<usize>,
    /// Leaves out sizes over 64 KiB and times few rounds, so that noise is likelier to win
    #[arg(long)]
    quick: bool,
    /// Is a rank of one of its jobs, which times these cases
    #[arg(long, hide = true, value_delimiter = ',')]
    cases: Vec<Case>,
}

fn parse_ranks(text: &str) -> std::result::Result<usize, String> {
    let ranks = crate::run::parse_size(text).ok().filter(|&ranks| ranks > 1);
    ranks.ok_or_else(|| format!("it takes 2 to {} ranks, as in `-n 4`", crate::run::RANKS_MAX))
}

pub fn main(args: &Args) -> Result<ExitCode> {
    if !args.cases.is_empty() {
        return work::measure(&args.cases, args.quick).map(|()| ExitCode::SUCCESS);
    }
    Settings::from_env()?;
    let ranks = match args.ranks {
        Some(ranks) => ranks,
        None => Topology::of_cpus().cores(Cpus::allowed()?).len().max(2),
    };
    let all = experiments::all(ranks, args.quick);
    let variables = Vec::from_iter(all.iter().map(|experiment| experiment.variable));
    let jobs = Jobs { ranks, quick: args.quick, variables };
    let chosen = experiments::named(all, &args.names)?;

    let (rounds, mut results) = (if args.quick { 2 } else { 5 }, Vec::new());
    for (index, experiment) in chosen.iter().enumerate() {
        tell(format_args!("trying {} ({} of {})", experiment.name, index + 1, chosen.len()));
        let (mut told, mut started) = (Instant::now(), 0);
        let findings = choice::settle(experiment, rounds, |value, cases| {
            started += 1;
            if told.elapsed() >= SILENCE_MAX {
                tell(format_args!("still trying {}, at job {started}", experiment.name));
                told = Instant::now();
            }
            jobs.time(value.map(|value| (experiment.variable, value)), cases)
        })?;
        results.push((experiment, findings));
    }
    std::io::stdout().write_all(script(ranks, &results).as_bytes())?;
    Ok(ExitCode::SUCCESS)
}

struct Jobs {
    ranks: usize,
    quick: bool,
    /// The variables that are tuned. The jobs inherit all other settings.
    variables: Vec<&'static str>,
}

impl Jobs {
    /// The nanoseconds of each case, in a job that has the defaults but for one `setting`.
    fn time(&self, setting: Option<(&str, String)>, cases: &[Case]) -> Result<Vec<f64>> {
        let list = Vec::from_iter(cases.iter().map(Case::to_string));
        let mut job = crate::run::own_job(self.ranks)?;
        job.args(["tune", "--cases", &list.join(",")]).args(self.quick.then_some("--quick"));
        for (name, _) in std::env::vars_os() {
            if self.variables.contains(&&*name.to_string_lossy().trim().to_ascii_uppercase()) {
                job.env_remove(name);
            }
        }
        let ended = job.envs(setting.clone()).stdin(Stdio::null()).output()?;
        let [out, err] = [&ended.stdout, &ended.stderr].map(|text| String::from_utf8_lossy(text));
        let times = Vec::from_iter(out.lines().filter_map(|line| line.parse().ok()));
        if ended.status.success() && times.len() == cases.len() {
            return Ok(times);
        }
        let with = setting.map_or("the defaults".into(), |(name, value)| format!("{name}={value}"));
        Err(Failure::new(format!(
            "a job with {with} failed ({}):\n{}",
            ended.status,
            err.trim_end()
        )))
    }
}

/// A comment on each experiment and finding, and then an `export` for each variable that has a winner.
fn script(ranks: usize, results: &[(&Experiment, Vec<Finding>)]) -> String {
    let mut lines = vec![format!(
        "# farside tune, for {ranks} ranks on this node. A setting must save {:.0}% of the default's time.",
        100.0 * MARGIN
    )];
    let mut settings = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (experiment, findings) in results {
        let Experiment { name, variable, candidates, groups } = experiment;
        let verdict = if findings.is_empty() { " The default stands." } else { "" };
        lines.push(format!("# {name}: tried {}.{verdict}", candidates.join(", ")));
        for &Finding { group, candidate, share } in findings {
            let (winner, group) = (candidates[candidate], &groups[group]);
            let cases = Vec::from_iter(group.cases.iter().map(Case::to_string)).join(", ");
            lines.push(format!("#   {winner} took {:.0}% of the time on {cases}", 100.0 * share));
            settings
                .entry(variable)
                .or_default()
                .push(experiment.value(candidate, group.sizes.as_ref()));
        }
    }
    lines.extend(
        settings.iter().map(|(name, values)| format!("export {name}={}", values.join(","))),
    );
    lines.join("\n") + "\n"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn findings_become_settings_that_cover_only_their_sizes() {
        let names = ["eager_max", "spin", "barrier", "allreduce"].map(String::from);
        let chosen = experiments::named(experiments::all(4, false), &names).unwrap();
        let won = |group, candidate| Finding { group, candidate, share: 0.5 };
        let findings = [vec![won(0, 1)], vec![], vec![won(0, 1)], vec![won(0, 1), won(2, 3)]];
        let script = script(4, &Vec::from_iter(chosen.iter().zip(findings)));
        assert!(script.contains("# spin: tried 0, 200, 20000. The default stands.\n"), "{script}");
        assert!(script.contains("#   ring took 50% of the time on allreduce:16KiB, "), "{script}");

        let exports = script.lines().filter(|line| !line.starts_with('#'));
        let exports =
            exports.map(|line| line.strip_prefix("export ").unwrap().split_once('=').unwrap());
        let (settings, warnings) = Settings::from_vars(exports).unwrap();
        assert_eq!((settings.eager_max, settings.spin), (4096, Settings::default().spin));
        let rules = "barrier:direct,allreduce:0-64:direct,allreduce:4097-64KiB:ring";
        assert_eq!((&*settings.coll.to_string(), warnings.len()), (rules, 0));
    }

    #[test]
    fn every_candidate_is_a_valid_setting() {
        for experiment in experiments::all(2, false) {
            for candidate in 0..experiment.candidates.len() {
                let setting = (experiment.variable, experiment.value(candidate, None));
                assert_ne!(Settings::from_vars([setting]).unwrap().0, Settings::default());
            }
        }
    }
}
