fn main() -> std::process::ExitCode {
    zcoder_gui::cli::run()
}
