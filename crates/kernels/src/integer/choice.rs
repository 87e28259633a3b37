//! Chooses the integer kernel from the CPU's features and `PRIQA_SIMD`.

use std::sync::OnceLock;

use super::kernel::{IntegerKernel, PLAIN};
use crate::simd::{Level, requested};

impl IntegerKernel {
    /// Every kernel that this CPU can run without going past `level`, slowest first.
    pub fn available(level: Level) -> Vec<IntegerKernel> {
        let mut kernels = vec![PLAIN];
        match level {
            #[cfg(target_arch = "x86_64")]
            Level::Avx2(_) | Level::Avx512(_) => {
                kernels.extend(super::x86::kernels(super::x86::Extensions::detect(level)))
            }
            #[cfg(target_arch = "aarch64")]
            Level::Neon(_) => kernels.extend(super::arm::available()),
            _ => {}
        }
        kernels
    }

    /// The kernel that `PRIQA_SIMD` names if this CPU has it, and otherwise the fastest at [`Level::chosen`].
    pub fn chosen() -> IntegerKernel {
        static CHOSEN: OnceLock<IntegerKernel> = OnceLock::new();
        *CHOSEN.get_or_init(|| choose(&IntegerKernel::available(Level::chosen()), &requested()))
    }
}

/// The one of `kernels` that is named `requested`, or else the last.
fn choose(kernels: &[IntegerKernel], requested: &str) -> IntegerKernel {
    *kernels.iter().find(|kernel| kernel.name == requested).or(kernels.last()).unwrap_or(&PLAIN)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(target_arch = "x86_64")]
    #[test]
    fn a_request_for_avx2_excludes_vnni_and_tests_get_the_kernel_that_ships() {
        use crate::integer::x86::{Extensions, kernels};

        for (avx512, avx_vnni, avx512_vnni, fastest) in [
            (false, false, false, "avx2"),
            (true, false, false, "avx512-bw"),
            (false, true, false, "avx-vnni"),
            (true, false, true, "avx512-vnni"),
            (true, true, true, "avx512-vnni"),
        ] {
            let kernels: Vec<_> = kernels(Extensions { avx512, avx_vnni, avx512_vnni }).collect();
            let chosen = ["", "unknown", "avx2"].map(|requested| choose(&kernels, requested).name);
            assert_eq!(chosen, [fastest, fastest, "avx2"]);
        }
    }

    #[test]
    fn each_kernel_of_this_cpu_can_be_requested_and_none_in_plain_rust_is_preferred() {
        for level in Level::available() {
            let kernels = IntegerKernel::available(level);
            assert!(kernels.iter().all(|kernel| choose(&kernels, kernel.name).name == kernel.name));
            assert_eq!(choose(&kernels, "").name.starts_with("plain"), level.name().starts_with("plain"));
        }
    }
}
