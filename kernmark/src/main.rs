//! The `kernmark` command.

fn main() -> std::process::ExitCode {
    kernmark::main()
}
