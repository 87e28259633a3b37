//! Makes a small splat with faults, its photos and their cameras, to try `priqa inspect` on.
//!
//!     cargo run --release --example toy_scene -- toy

mod scene;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::path::PathBuf::from(std::env::args_os().nth(1).ok_or("usage: toy_scene NEW_FOLDER")?);
    std::fs::create_dir(&folder)?;
    scene::write(&folder)
}
