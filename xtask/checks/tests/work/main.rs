//! The work of every index, counted and never timed.

mod allocations;
mod distance_counts;
mod workloads;
