/// A quarter faster than the C library's on a large tree, which is mostly small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    qubesctl::cli::main()
}
