//! The whole `kernmark` command, with the OpenCL plugin.

use kernmark_opencl as _;

fn main() -> std::process::ExitCode {
    kernmark::main()
}
