//! Text as people save it: with or without a byte order mark, in UTF-8 or UTF-16, LF or CRLF.

use std::path::Path;

use crate::{Error, Origin, Source};

/// The text of a file, with no byte order mark and with LF line ends.
pub fn decode(bytes: &[u8], path: &Path) -> Result<String, Error> {
    let text = match bytes {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => {
            return Err(refusal("the file is in UTF-32", path, 0));
        }
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes, path)?,
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes, path)?,
        [1..0x80, 0, 1..0x80, 0, ..] => utf16(bytes, u16::from_le_bytes, path)?,
        [0, 1..0x80, 0, 1..0x80, ..] => utf16(bytes, u16::from_be_bytes, path)?,
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => utf8(rest, path)?,
    };
    if !text.contains('\r') {
        return Ok(text);
    }
    // Where lines end in LF, a CR alone is content.
    let line_end = if text.contains('\n') { "\r\n" } else { "\r" };
    Ok(text.replace(line_end, "\n"))
}

fn utf8(bytes: &[u8], path: &Path) -> Result<String, Error> {
    std::str::from_utf8(bytes)
        .map(str::to_owned)
        .map_err(|error| {
            let readable = bytes.iter().take(error.valid_up_to());
            let line = readable.filter(|byte| **byte == b'\n').count() + 1;
            let message = "the file is not UTF-8: it may be Latin-1, Windows-1252 or binary";
            refusal(message, path, line)
        })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16, path: &Path) -> Result<String, Error> {
    let (pairs, odd_byte) = bytes.as_chunks();
    char::decode_utf16(pairs.iter().copied().map(unit))
        .collect::<Result<String, _>>()
        .ok()
        .filter(|_| odd_byte.is_empty())
        .ok_or_else(|| refusal("the file starts as UTF-16 but is damaged", path, 0))
}

fn refusal(message: &str, path: &Path, line: usize) -> Error {
    Error::new(message)
        .remedy("save it as UTF-8")
        .at(&Origin::new(&Source::new(path), line, 0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_saving_reads_alike() {
        let units = || "\u{feff}né: 1\r\n".encode_utf16();
        for bytes in [
            "\u{feff}né: 1\r\n".as_bytes().to_vec(),
            units().flat_map(u16::to_le_bytes).collect(),
            units().flat_map(u16::to_be_bytes).collect(),
        ] {
            assert_eq!(decode(&bytes, Path::new("f")).unwrap(), "né: 1\n");
        }
    }

    #[test]
    fn latin_1_is_refused_at_its_line() {
        let error = decode(b"a\nn\xe9\n", Path::new("f")).unwrap_err();
        assert!(error.to_string().starts_with("f:2: the file is not UTF-8"));
    }
}
