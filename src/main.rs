//! The binary's entry point, which hands over to the command line.

fn main() -> std::process::ExitCode {
    zcoder_gui::cli::run()
}
