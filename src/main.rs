//! The `cleanpoint` command.

fn main() -> std::process::ExitCode {
    cleanpoint::cli::main()
}
