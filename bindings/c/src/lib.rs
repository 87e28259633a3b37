//! The C interface. Its doc comments become those of `include/priqa.h`.
//!
//! A pointer to one value arrives as `Option<&T>`, `Option<&mut T>` or `Option<Box<T>>`, which have a nullable pointer's
//! ABI. The header's rules on ownership and threads are what those types need. Constants are plain integers, because an
//! unknown value in a Rust enum would be undefined behaviour.

#![deny(unsafe_op_in_unsafe_fn)]
// What a C caller must uphold is in each function's comment and at the top of the header.
#![allow(clippy::missing_safety_doc)]
// Debian's cbindgen does not read `c""`.
#![allow(clippy::manual_c_str_literals)]

mod assessment;
mod engine;
mod error;
mod geometry;
mod image;
mod monitor;
mod pointers;
mod scorer;
