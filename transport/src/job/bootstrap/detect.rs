//! Tells from the environment what started this process.
//!
//! Invariant: a process that is evidently one of several never becomes a job of one rank, for then
//! each would silently compute the whole problem alone.

use crate::{Error, Rank, Result, error};
use std::os::fd::RawFd;

/// Slurm numbers its own steps (the batch script, the shell of `salloc`) from here up.
const SLURM_SPECIAL_STEPS: u32 = 0xffff_fff0;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Launcher {
    None,
    /// PMI-1 on an inherited descriptor.
    Descriptor {
        fd: RawFd,
        rank: Rank,
        size: usize,
    },
    /// PMI-1 on a TCP port.
    Port {
        address: String,
        id: usize,
    },
    /// PMIx, with the job's size if the launcher also says it by other means.
    Pmix {
        size: Option<usize>,
    },
}

impl Launcher {
    /// `lookup` gives the value of an environment variable.
    pub fn detect(lookup: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let var =
            |name: &str| Some(lookup(name)?.trim().to_owned()).filter(|text| !text.is_empty());
        // PMI's numbers are C ints.
        let number = |name: &str| {
            let found = var(name).unwrap_or_default();
            found.parse::<i32>().ok().and_then(|n| usize::try_from(n).ok()).ok_or_else(|| {
                error!(
                    Launcher,
                    "a PMI launcher sets {name} to a number, but it is {found:?}. If no launcher \
                     started this process, unset the PMI_* variables"
                )
            })
        };
        if var("PMI_FD").is_some() {
            let fd = number("PMI_FD")? as RawFd;
            Ok(Self::Descriptor { fd, rank: number("PMI_RANK")?, size: number("PMI_SIZE")? })
        } else if let Some(address) = var("PMI_PORT") {
            Ok(Self::Port { address, id: number("PMI_ID")? })
        } else {
            without_pmi(var)
        }
    }
}

/// Launchers nest, as `mpirun` does in a Slurm step, so the likeliest innermost is asked first.
fn without_pmi(var: impl Fn(&str) -> Option<String>) -> Result<Launcher> {
    let number = |name: &str| var(name)?.parse::<u32>().ok();
    let has_pmix = var("PMIX_RANK").is_some();
    let by_size = |launcher: &str, name: &str, has_pmix| match number(name) {
        Some(size @ 2..) if has_pmix => Ok(Launcher::Pmix { size: Some(size as usize) }),
        Some(size @ 2..) => Err(mismatch(launcher, &format!("{name}={size}"))),
        _ => Ok(Launcher::None),
    };
    if var("OMPI_COMM_WORLD_SIZE").is_some() {
        return by_size("an mpirun of Open MPI without PMIx", "OMPI_COMM_WORLD_SIZE", has_pmix);
    }
    // PMIx does not put the job's size in the environment, but Slurm does.
    if has_pmix && !var("PMIX_NAMESPACE").is_some_and(|name| name.starts_with("slurm.pmix.")) {
        return Ok(Launcher::Pmix { size: None });
    }
    if !has_pmix {
        by_size("a launcher that set neither PMI_FD nor PMI_PORT", "PMI_SIZE", false)?;
    }

    // SLURM_NTASKS proves nothing: it describes the allocation, and a batch script has it too.
    let script = number("SLURM_STEP_ID").is_some_and(|step| step >= SLURM_SPECIAL_STEPS);
    let shell = var("SLURM_PTY_PORT").is_some() && number("SLURM_PROCID") == Some(0);
    if script || shell {
        return Ok(Launcher::None);
    }
    by_size("srun without --mpi=pmi2 or --mpi=pmix", "SLURM_STEP_NUM_TASKS", has_pmix)
}

fn mismatch(launcher: &str, evidence: &str) -> Error {
    error!(
        Launcher,
        "this process was started by {launcher} ({evidence}), but farside finds its peers through \
         PMI-1 or PMIx. Start the job with `farside run -n N`, `srun --mpi=pmi2`, `srun --mpi=pmix`, \
         `mpiexec.hydra` or `prterun`. For separate jobs of one rank, put `farside run -n 1` before \
         the program"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(vars: &str) -> Result<Launcher> {
        let pairs = || vars.split(' ').filter_map(|pair| pair.split_once('='));
        Launcher::detect(|name| pairs().find(|pair| pair.0 == name).map(|pair| pair.1.into()))
    }

    #[test]
    fn pmi_wins_over_the_traces_of_an_outer_launcher() {
        let found = detect("PMI_FD=5 PMI_RANK=1 PMI_SIZE=3 PMI_PORT=a:1 SLURM_STEP_NUM_TASKS=2");
        assert_eq!(found.unwrap(), Launcher::Descriptor { fd: 5, rank: 1, size: 3 });
        let found = detect("PMI_FD= PMI_PORT=head:77 PMI_ID=2 PMIX_RANK=0");
        assert_eq!(found.unwrap(), Launcher::Port { address: "head:77".into(), id: 2 });
    }

    #[test]
    fn pmix_comes_with_the_size_that_its_launcher_states() {
        for (vars, size) in [
            ("OMPI_COMM_WORLD_SIZE=4 PMIX_RANK=0 SLURM_STEP_NUM_TASKS=2", Some(4)),
            ("PMIX_RANK=0 PMIX_NAMESPACE=prterun-a-1@1 SLURM_STEP_NUM_TASKS=1", None),
            ("SLURM_STEP_NUM_TASKS=3 PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.9.0", Some(3)),
        ] {
            assert_eq!(detect(vars).unwrap(), Launcher::Pmix { size }, "{vars}");
        }
    }

    #[test]
    fn one_process_is_a_job_of_one() {
        for vars in [
            "",
            "SLURM_JOB_ID=9 SLURM_NTASKS=64 SLURM_PROCID=0",
            "SLURM_NTASKS=4 SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=4",
            "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=4000 SLURM_PROCID=0",
            "SLURM_STEP_NUM_TASKS=1 PMIX_RANK=0 PMIX_NAMESPACE=slurm.pmix.9.0",
            "OMPI_COMM_WORLD_SIZE=1 PMIX_RANK=0 SLURM_STEP_NUM_TASKS=2",
        ] {
            assert_eq!(detect(vars).unwrap(), Launcher::None, "{vars}");
        }
    }

    #[test]
    fn foreign_launchers_and_bad_variables_are_named() {
        for (vars, cause) in [
            ("OMPI_COMM_WORLD_SIZE=4", "Open MPI"),
            ("SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PROCID=0", "srun without"),
            ("SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=4000 SLURM_PROCID=1", "srun without"),
            ("PMI_RANK=0 PMI_SIZE=4", "PMI_SIZE=4"),
            ("PMI_FD=-1 PMI_RANK=0 PMI_SIZE=1", "sets PMI_FD"),
            ("PMI_FD=5 PMI_RANK=0", "sets PMI_SIZE"),
            ("PMI_PORT=head:77", "sets PMI_ID"),
        ] {
            let error = detect(vars).unwrap_err();
            assert_eq!(error.kind(), crate::ErrorKind::Launcher);
            assert!(error.to_string().contains(cause), "{vars}: {error}");
        }
    }
}
