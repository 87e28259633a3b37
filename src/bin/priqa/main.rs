//! The `priqa` command's entry point. The rest of this folder is compiled as a module of the library.

use std::process::ExitCode;

#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    #[cfg(feature = "embedded")]
    priqa::EMBEDDED_MODEL.get_or_init(|| {
        include_bytes!(env!("PRIQA_EMBED_MODEL", "set PRIQA_EMBED_MODEL to the absolute path of a packed model"))
    });
    ExitCode::from(priqa::run_command(std::env::args_os()))
}
