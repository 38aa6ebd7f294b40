//! The SHA-256 of a snapshot's content. It is taken of compact JSON, so indentation, line ends and
//! the spelling of escapes do not count.

use std::io::{self, BufWriter, Write};

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

/// Read in place of a value, it takes that value in.
#[derive(Clone, Default)]
pub(super) struct Checksum(Sha256);

impl Checksum {
    pub(super) fn finish_with(&self, rest: &Json) -> String {
        hex::encode(self.0.clone().chain_update(rest.to_string()).finalize())
    }
}

impl<'de> Deserialize<'de> for Checksum {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        let mut checksum = Self::default();
        let mut compact = serde_json::Serializer::new(BufWriter::new(&mut checksum));
        serde_transcode::transcode(value, &mut compact).map_err(D::Error::custom)?;
        compact.into_inner().flush().map_err(D::Error::custom)?;
        Ok(checksum)
    }
}

impl Write for Checksum {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
