//! Models, and the engines built from them.

use std::ffi::{CString, c_char, c_void};
use std::mem::MaybeUninit;

use priqa::{Engine, Model, Precision};

use crate::error::{Failure, PriqaCode, free};
use crate::pointers::{self, Extensible, array, create, read_options, required, store};

/// The weights that engines are built from.
pub struct PriqaModel(Model);

/// The loaded networks and their threads. It never changes.
pub struct PriqaEngine {
    pub(crate) engine: Engine,
    model_name: CString,
}

/// The arithmetic of the backbone's matrix products.
pub type PriqaPrecision = u32;
/// A packed model's own precision, and otherwise int8.
pub const PRIQA_PRECISION_DEFAULT: PriqaPrecision = 0;
/// 8-bit integers.
pub const PRIQA_PRECISION_INT8: PriqaPrecision = 1;
/// 32-bit floats.
pub const PRIQA_PRECISION_F32: PriqaPrecision = 2;

/// Settings of an engine. Zero is each field's default.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PriqaEngineOptions {
    /// `sizeof(PriqaEngineOptions)`
    pub size: usize,
    /// The threads that work on one query, up to 1,024; by default, all cores. With 1, each scorer runs on its
    /// caller's thread, so that several queries can run at once.
    pub threads: usize,
    /// A packed model has only one.
    pub precision: PriqaPrecision,
    /// Any value but 0 leaves out the pixel stage, so that assessments have no fidelity. A monitor needs none.
    pub fast: u32,
}

// SAFETY: two `usize` and two `u32`.
unsafe impl Extensible for PriqaEngineOptions {
    const FIRST_SIZE: usize = 2 * size_of::<usize>() + 2 * size_of::<u32>();
}

/// The library's version, such as "0.2.0". The text is static. Any thread may ask.
#[no_mangle]
pub extern "C" fn priqa_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Opens a packed model, or `model.safetensors` of facebook/dinov2-small, or its folder. It never uses the network.
/// Free the result with `priqa_model_free`. Any thread may call it.
#[no_mangle]
pub unsafe extern "C" fn priqa_model_open(
    path: *const c_char,
    out: Option<&mut MaybeUninit<*mut PriqaModel>>,
) -> PriqaCode {
    // SAFETY: the caller passes null or a C string.
    create(out, || Ok(PriqaModel(Model::open(unsafe { pointers::path(path) }?)?)))
}

/// Reads a model from the `size` bytes of such a file. They are copied, and may be freed after the call.
/// Free the result with `priqa_model_free`. Any thread may call it.
#[no_mangle]
pub unsafe extern "C" fn priqa_model_from_bytes(
    bytes: *const c_void,
    size: usize,
    out: Option<&mut MaybeUninit<*mut PriqaModel>>,
) -> PriqaCode {
    // SAFETY: the caller passes null or `size` bytes.
    create(out, || Ok(PriqaModel(Model::from_bytes(unsafe { array(bytes.cast(), size, "bytes") }?)?)))
}

/// Frees a model that no thread is using. Engines built from it keep working. NULL is ignored.
#[no_mangle]
pub extern "C" fn priqa_model_free(model: Option<Box<PriqaModel>>) {
    free(model)
}

/// Loads and optimises the networks. `options` may be NULL for the defaults.
/// Free the result with `priqa_engine_free`. Threads may share `model`.
#[no_mangle]
pub unsafe extern "C" fn priqa_engine_new(
    model: Option<&PriqaModel>,
    options: *const PriqaEngineOptions,
    out: Option<&mut MaybeUninit<*mut PriqaEngine>>,
) -> PriqaCode {
    create(out, || {
        // SAFETY: the caller passes null or a struct with its size.
        let options = unsafe { read_options(options) }?;
        let mut builder = match options.precision {
            PRIQA_PRECISION_DEFAULT => Engine::builder(),
            PRIQA_PRECISION_INT8 => Engine::builder().precision(Precision::Int8),
            PRIQA_PRECISION_F32 => Engine::builder().precision(Precision::F32),
            other => return Err(Failure::unknown("precision", other)),
        };
        if options.threads > 0 {
            builder = builder.threads(options.threads);
        }
        let engine = builder.fast(options.fast != 0).build(&required(model, "model")?.0)?;
        Ok(PriqaEngine { model_name: CString::new(engine.model_name()).unwrap_or_default(), engine })
    })
}

/// The name of the engine's networks. Scores compare only under one name.
/// The engine owns the text, which is valid until the engine is freed. Threads may share `engine`.
#[no_mangle]
pub extern "C" fn priqa_engine_model_name(
    engine: Option<&PriqaEngine>,
    out: Option<&mut MaybeUninit<*const c_char>>,
) -> PriqaCode {
    store(out, || Ok(required(engine, "engine")?.model_name.as_ptr()))
}

/// Frees an engine that no thread is using. Its scorers keep the networks alive, and keep working. NULL is ignored.
#[no_mangle]
pub extern "C" fn priqa_engine_free(engine: Option<Box<PriqaEngine>>) {
    free(engine)
}
