fn main() -> std::process::ExitCode {
    ohpack::run(std::env::args_os())
}
