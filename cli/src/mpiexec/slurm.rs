//! The Slurm allocation that `mpiexec` was started in.

use super::hosts::is_this_node;

pub struct Allocation {
    pub nodes: usize,
    /// The ranks that it was asked for, if that was said.
    pub tasks: Option<usize>,
    /// Whether it is just this node.
    pub is_here: bool,
}

impl Allocation {
    /// `None` outside Slurm. Also in a task of a parallel step, which must keep to its own node.
    pub fn find() -> Option<Self> {
        let text = |name: &str| std::env::var(name).ok().filter(|text| !text.trim().is_empty());
        let number = |name| text(name)?.trim().parse().ok().filter(|&number: &usize| number > 0);
        text("SLURM_JOB_ID").or_else(|| text("SLURM_JOBID"))?;
        let is_shell = text("SLURM_PTY_PORT").is_some();
        if number("SLURM_STEP_NUM_TASKS") > Some(1) && !is_shell {
            return None;
        }
        let nodes = number("SLURM_JOB_NUM_NODES").or_else(|| number("SLURM_NNODES")).unwrap_or(1);
        // The shell of `salloc` may run on a login node.
        let is_on_it = text("SLURMD_NODENAME").is_some()
            || text("SLURM_JOB_NODELIST").is_none_or(|name| is_this_node(&name));
        Some(Self { nodes, tasks: number("SLURM_NTASKS"), is_here: nodes == 1 && is_on_it })
    }
}
