fn main() -> std::process::ExitCode {
    convscope::cli::main()
}
