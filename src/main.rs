fn main() -> std::process::ExitCode {
    qubesctl::cli::main()
}
