//! Measures each device's ceilings, through the same loop and checks as any workload.

mod measure;
mod workloads;
