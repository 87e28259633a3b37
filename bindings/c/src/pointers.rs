//! Checks of the pointers that C passes: handles, arrays, paths and structs that start with their size.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::path::Path;

use crate::error::{Failure, PriqaCode, Result, guard};

/// A larger `size` than this was never set.
const MAX_STRUCT_SIZE: usize = 4096;
/// As many as an image file may have. A failed allocation would abort the caller's process.
const MAX_GRID_LEN: usize = 150_000_000;

pub(crate) fn required<T>(pointer: Option<T>, name: &str) -> Result<T> {
    pointer.ok_or_else(|| Failure::usage(format!("`{name}` is null")))
}

/// Stores the handle that `make` returns in `out`, or null if it fails.
pub(crate) fn create<T>(out: Option<&mut MaybeUninit<*mut T>>, make: impl FnOnce() -> Result<T>) -> PriqaCode {
    guard(|| {
        let out = required(out, "out")?.write(std::ptr::null_mut());
        *out = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

/// Stores the value that `make` returns in `out`, which is untouched if it fails.
pub(crate) fn store<T>(out: Option<&mut MaybeUninit<T>>, make: impl FnOnce() -> Result<T>) -> PriqaCode {
    guard(|| {
        required(out, "out")?.write(make()?);
        Ok(())
    })
}

/// The number of values in a map of the caller's.
pub(crate) fn grid_len(width: usize, height: usize) -> Result<usize> {
    let len = width.checked_mul(height).filter(|len| (1..=MAX_GRID_LEN).contains(len));
    len.ok_or_else(|| Failure::usage(format!("a map of {width}x{height} does not have 1 to {MAX_GRID_LEN} values")))
}

/// Refuses a pointer and a length that no array can have.
pub(crate) fn check_array<T>(start: *const T, len: usize, name: &str) -> Result<()> {
    required((!start.is_null()).then_some(()), name)?;
    if !start.is_aligned() {
        return Err(Failure::usage(format!("`{name}` is not aligned")));
    }
    if len > isize::MAX as usize / size_of::<T>() {
        return Err(Failure::usage(format!("`{name}` cannot hold {len} values")));
    }
    Ok(())
}

/// # Safety
/// `start` is null, or points to `len` values that stay unchanged for `'a`.
pub(crate) unsafe fn array<'a, T>(start: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    check_array(start, len, name)?;
    // SAFETY: the pointer is aligned and not null, the size fits `isize`, and the caller vouches for the values.
    Ok(unsafe { std::slice::from_raw_parts(start, len) })
}

/// # Safety
/// `text` is null, or points to a string that ends with a zero and stays unchanged for `'a`.
pub(crate) unsafe fn path<'a>(text: *const c_char) -> Result<&'a Path> {
    check_array(text, 1, "path")?;
    // SAFETY: the pointer is not null, and the caller vouches for the rest.
    let text = unsafe { CStr::from_ptr(text) };
    #[cfg(unix)]
    let text = <std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(text.to_bytes());
    #[cfg(not(unix))]
    let text = text.to_str().map_err(|_| Failure::usage("`path` is not UTF-8".into()))?;
    Ok(Path::new(text))
}

/// A struct that may gain fields at its end, so that callers built against any header can pass it.
///
/// # Safety
/// It is `repr(C)`, starts with `size: usize`, has no padding, and is valid in every bit pattern.
pub(crate) unsafe trait Extensible: Copy {
    /// Its size in the first release. It stays when fields are added.
    const FIRST_SIZE: usize;
}

/// # Safety
/// `pointer` is null, or points to a struct whose `size` is set.
unsafe fn declared_size<T: Extensible>(pointer: *const T, name: &str) -> Result<usize> {
    check_array(pointer, 1, name)?;
    // SAFETY: the pointer is aligned and not null, and the struct starts with its size.
    let size = unsafe { pointer.cast::<usize>().read() };
    if !(T::FIRST_SIZE..=MAX_STRUCT_SIZE).contains(&size) {
        return Err(Failure::usage(format!("`{name}->size` is {size}; set it to the struct's sizeof")));
    }
    Ok(size)
}

/// The caller's options, with zeros for fields that its header lacks, and for all if `options` is null.
///
/// # Safety
/// `options` is null, or points to as many initialised bytes as its `size` says.
pub(crate) unsafe fn read_options<T: Extensible>(options: *const T) -> Result<T> {
    let mut known = MaybeUninit::<T>::zeroed();
    // SAFETY: the caller vouches for `size` bytes, no more than a `T` is copied, and any bytes make a `T`.
    unsafe {
        if !options.is_null() {
            let bytes = array(options.cast::<u8>(), declared_size(options, "options")?, "options")?;
            let (shared, newer) = bytes.split_at(bytes.len().min(size_of::<T>()));
            if newer.iter().any(|&byte| byte != 0) {
                return Err(Failure::usage("`options` sets a field that this version of priqa lacks".into()));
            }
            known.as_mut_ptr().cast::<u8>().copy_from(shared.as_ptr(), shared.len());
        }
        Ok(known.assume_init())
    }
}

/// Stores the fields of what `make` returns in `out`, as far as both have them. `out->size` stays.
///
/// # Safety
/// `out` is null, or points to as many writable bytes as its `size` says.
pub(crate) unsafe fn store_fields<T: Extensible>(out: *mut T, make: impl FnOnce() -> Result<T>) -> PriqaCode {
    guard(|| {
        // SAFETY: the caller's contract.
        let size = unsafe { declared_size(out, "out") }?.min(size_of::<T>());
        let (value, first) = (make()?, size_of::<usize>());
        // SAFETY: both structs have at least `size` bytes, which is more than `first`.
        unsafe {
            out.cast::<u8>().add(first).copy_from(std::ptr::from_ref(&value).cast::<u8>().add(first), size - first)
        };
        Ok(())
    })
}
