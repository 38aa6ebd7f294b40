//! The `checksum` parameter: an algorithm, and a digest or the URL of a list of them.

use gatewright_api::{Failure, Result};

use crate::files::disk::Algorithm;
use crate::network::http::Session;

pub(super) struct Checksum {
    pub(super) algorithm: Algorithm,
    pub(super) digest: String,
}

fn fault(message: String) -> Failure {
    Failure::new(message).parameter("checksum")
}

impl Checksum {
    /// `file` is the name to look for in a list.
    pub(super) async fn resolve(written: &str, file: &str, session: &Session<'_>) -> Result<Self> {
        let (name, value) = written.trim().split_once(':').unwrap_or_default();
        let algorithm = serde_json::from_value(name.to_lowercase().into()).map_err(|_| {
            fault(format!(
                "the checksum's algorithm `{name}` is not supported"
            ))
            .remedy("write ALGORITHM:DIGEST, with md5, sha1, sha224, sha256, sha384 or sha512")
        })?;
        let digest = if value.contains("://") {
            let list = session.text(value).await?;
            let found = listed(&list, file).map(str::to_owned);
            found.ok_or_else(|| fault(format!("the list has no checksum for the file '{file}'")))?
        } else {
            value.replace(|letter: char| !letter.is_alphanumeric(), "")
        };
        if digest.is_empty() || !digest.chars().all(|digit| digit.is_ascii_hexdigit()) {
            return Err(fault("the checksum is not a hexadecimal number".into()));
        }
        let digest = digest.to_lowercase();
        Ok(Self { algorithm, digest })
    }
}

/// Reads a lone digest, lines of `DIGEST  FILE`, or lines of `SHA256 (FILE) = DIGEST`.
fn listed<'a>(list: &'a str, file: &str) -> Option<&'a str> {
    if let [only] = list.split_whitespace().collect::<Vec<_>>()[..] {
        return Some(only);
    }
    list.lines().map(str::trim).find_map(|line| {
        let (digest, name) = match line.rsplit_once(") = ") {
            Some((front, digest)) => (digest, front.split_once('(')?.1),
            None => line.split_once(char::is_whitespace)?,
        };
        let name = name.trim_start().trim_start_matches('*');
        (name.trim_start_matches("./") == file).then_some(digest)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_found_in_each_kind_of_list() {
        for list in [
            "ab12\n",
            "ff  a.zip.sig\r\nab12  a.zip\r\n",
            "ab12 *./a.zip",
            "SHA256 (b.zip) = ff\nSHA256 (a.zip) = ab12",
        ] {
            assert_eq!(listed(list, "a.zip"), Some("ab12"), "{list}");
        }
        assert_eq!(listed("ff  b.zip", "a.zip"), None);
    }
}
