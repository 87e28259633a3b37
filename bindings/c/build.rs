//! Gives the shared library its soname.

const SONAME: &str = "libpriqa.so.0";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("CARGO_CFG_TARGET_OS").is_ok_and(|system| system == "linux") {
        // `nodelete`: an engine's threads may still be ending when a program calls `dlclose`.
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{SONAME},-z,nodelete");
        // The loader looks for the soname, so programs linked against the target folder need it there.
        #[cfg(unix)]
        if let Some(folder) = std::path::Path::new(&std::env::var_os("OUT_DIR").unwrap()).ancestors().nth(3) {
            let _ = std::os::unix::fs::symlink("libpriqa.so", folder.join(SONAME));
        }
    }
}
