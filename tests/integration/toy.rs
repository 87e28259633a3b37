//! The example's toy scene.

use std::sync::LazyLock;

pub use self::scene::{BLURRED, FLOATERS};
use crate::support::Sandbox;

mod scene {
    include!("../../examples/toy_scene/scene.rs");
}

/// A folder of its own with the scene's files.
pub fn sandbox() -> Sandbox {
    static FILES: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
        let made = Sandbox::new();
        scene::write(&made.path("")).unwrap();
        let names = made.contents("").into_keys().map(|name| name.to_str().unwrap().to_string());
        names.map(|name| (name.clone(), std::fs::read(made.path(&name)).unwrap())).collect()
    });
    let sandbox = Sandbox::new();
    FILES.iter().for_each(|(name, bytes)| sandbox.write(name, bytes));
    sandbox
}

pub fn psnr(a: &[u8], b: &[u8]) -> f64 {
    let error = a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).powi(2)).sum::<f64>() / a.len() as f64;
    10.0 * (255.0 * 255.0 / error.max(1e-6)).log10()
}
