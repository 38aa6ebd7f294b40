//! Bytes to text. Every reader of text comes through here.

use std::borrow::Cow;
use std::path::Path;

use crate::{Error, Origin, Source};

/// The text of a file: UTF-8, or what its byte order mark says, without that mark.
pub fn decode(bytes: &[u8], path: &Path) -> Result<String, Error> {
    let (text, is_damaged) = decode_lossily(bytes);
    if !is_damaged {
        return Ok(text.into_owned());
    }
    let readable = text.split(char::REPLACEMENT_CHARACTER).next();
    let line = readable.unwrap_or_default().matches('\n').count() + 1;
    Err(Error::new("the text is not UTF-8")
        .remedy("save it as UTF-8")
        .at(&Origin::new(&Source::new(path), line, 0)))
}

/// [`decode`] for text that is only searched or shown. The flag says that some of it was replaced.
pub fn decode_lossily(bytes: &[u8]) -> (Cow<'_, str>, bool) {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    (text, is_damaged)
}

/// The byte order mark, if any, and the rest. For editors, which must write the mark back.
pub fn split_bom(text: &str) -> (&str, &str) {
    let rest = text.strip_prefix('\u{feff}').unwrap_or(text);
    text.split_at(text.len() - rest.len())
}

/// The same text with LF line ends. Where some lines end in LF, a CR alone is content.
pub fn with_lf(text: String) -> String {
    if !text.contains('\r') {
        return text;
    }
    let line_end = if text.contains('\n') { "\r\n" } else { "\r" };
    text.replace(line_end, "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_reads_alike() {
        let units = || "\u{feff}né: 1\r\n".encode_utf16();
        for bytes in [
            "\u{feff}né: 1\r\n".as_bytes().to_vec(),
            "né: 1\r".as_bytes().to_vec(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect(),
        ] {
            assert_eq!(with_lf(decode(&bytes, Path::new("f")).unwrap()), "né: 1\n");
        }
    }

    #[test]
    fn latin_1_is_refused_at_its_line() {
        let error = decode(b"a\nn\xe9\n", Path::new("f")).unwrap_err();
        assert_eq!(error.to_string(), "f:2: the text is not UTF-8");
    }
}
