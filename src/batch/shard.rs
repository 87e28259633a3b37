//! One part of a job that is split between processes.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};

const MAX_SHARDS: usize = 1_000_000;

/// Every `count`th query of a job, starting at `index`. It parses from `I/N`, such as `0/8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shard {
    /// From 0 to `count - 1`.
    pub index: usize,
    /// The number of shards, up to a million.
    pub count: usize,
}

fn invalid() -> Error {
    Error::new(ErrorKind::Usage, "a shard is I/N with I from 0 to N - 1, such as 0/8, and N at most a million")
}

impl Shard {
    pub(super) fn checked(self) -> Result<Shard> {
        if self.index < self.count && self.count <= MAX_SHARDS { Ok(self) } else { Err(invalid()) }
    }

    /// Whether the query at `position` in the whole job is this shard's.
    pub(super) fn holds(self, position: usize) -> bool {
        position % self.count == self.index
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Shard> {
        let parse =
            |(index, count): (&str, &str)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? });
        text.split_once('/').and_then(parse).ok_or_else(invalid)?.checked()
    }
}
