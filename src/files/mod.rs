//! What all reading and writing of files shares.

mod read;
pub mod replace;
pub mod seen;
pub mod temporary;
mod write;

pub use self::read::{check_len, entries, open, read};
pub use self::temporary::folder_of;
pub use self::write::{unwritable, write_whole};
