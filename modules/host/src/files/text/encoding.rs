//! The character encodings that a parameter may name, spelt as Python spells them.

use gatewright_api::{Failure, Result};

use super::{to_bytes, to_text};

const BYTE_ORDER_MARK: char = '\u{feff}';
/// Where Windows-1252 differs from Latin-1: the bytes from 0x80 to 0x9f.
const WINDOWS_1252: &str = "€\u{81}‚ƒ„…†‡ˆ‰Š‹Œ\u{8d}Ž\u{8f}\u{90}‘’“”•–—˜™š›œ\u{9d}žŸ";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Utf8 { marked: bool },
    Utf16 { marked: bool, big_endian: bool },
    Ascii,
    Latin1,
    Windows1252,
}

impl Encoding {
    pub(crate) fn named(parameter: &str, name: &str) -> Result<Self> {
        let utf16 = |marked, big_endian| Self::Utf16 { marked, big_endian };
        Ok(
            match name.to_lowercase().replace(['-', '_', ' '], "").as_str() {
                "utf8" | "" => Self::Utf8 { marked: false },
                "utf8sig" => Self::Utf8 { marked: true },
                "utf16" => utf16(true, false),
                "utf16le" => utf16(false, false),
                "utf16be" => utf16(false, true),
                "ascii" | "usascii" => Self::Ascii,
                "latin1" | "iso88591" => Self::Latin1,
                "cp1252" | "windows1252" => Self::Windows1252,
                _ => {
                    let known =
                        "utf-8, utf-8-sig, utf-16, utf-16-le, utf-16-be, ascii, latin-1, cp1252";
                    return Err(
                        Failure::new(format!("the encoding `{name}` is not supported"))
                            .remedy(format!("use one of {known}"))
                            .parameter(parameter),
                    );
                }
            },
        )
    }

    /// The text, with any byte-order mark, and the encoding that writes it back unchanged.
    pub(crate) fn decode(self, bytes: &[u8]) -> Result<(String, Self)> {
        let Self::Utf16 { marked, big_endian } = self else {
            return Ok(match self {
                Self::Latin1 | Self::Windows1252 => {
                    (bytes.iter().map(|byte| self.letter(*byte)).collect(), self)
                }
                _ => (to_text(bytes), Self::Utf8 { marked: false }),
            });
        };
        let big_endian = big_endian || marked && bytes.starts_with(&[0xfe, 0xff]);
        let (pairs, odd) = bytes.as_chunks();
        let unit = |pair: &[u8; 2]| match big_endian {
            true => u16::from_be_bytes(*pair),
            false => u16::from_le_bytes(*pair),
        };
        let text = String::from_utf16(&pairs.iter().map(unit).collect::<Vec<_>>()).ok();
        let text = text.filter(|_| odd.is_empty());
        let text = text.ok_or_else(|| Failure::new("the file is not valid UTF-16"))?;
        let marked = false;
        Ok((text, Self::Utf16 { marked, big_endian }))
    }

    pub(crate) fn encode(self, text: &str) -> Result<Vec<u8>> {
        match self {
            Self::Utf8 { marked: false } => Ok(to_bytes(text)),
            Self::Utf8 { marked: true } => Ok(to_bytes(&format!("{BYTE_ORDER_MARK}{text}"))),
            Self::Utf16 { marked, big_endian } => {
                let mark = marked.then_some(BYTE_ORDER_MARK as u16);
                let pair = |unit: u16| match big_endian {
                    true => unit.to_be_bytes(),
                    false => unit.to_le_bytes(),
                };
                let units = mark.into_iter().chain(text.encode_utf16());
                Ok(units.flat_map(pair).collect())
            }
            _ => text.chars().map(|letter| self.byte(letter)).collect(),
        }
    }

    fn letter(self, byte: u8) -> char {
        let index = byte.checked_sub(0x80).filter(|_| self == Self::Windows1252);
        let special = index.and_then(|index| WINDOWS_1252.chars().nth(index.into()));
        special.unwrap_or(byte.into())
    }

    fn byte(self, letter: char) -> Result<u8> {
        if letter.is_ascii() {
            return Ok(letter as u8);
        }
        let found = (0x80..=u8::MAX).find(|byte| self.letter(*byte) == letter);
        found.filter(|_| self != Self::Ascii).ok_or_else(|| {
            let code = u32::from(letter);
            Failure::new(format!("the encoding has no character U+{code:04X}")).remedy("use utf-8")
        })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::files::seeded;

    #[test]
    fn text_is_written_as_python_writes_it() {
        let encode = |name, text| Encoding::named("encoding", name).unwrap().encode(text).ok();
        assert_eq!(encode("cp1252", "é€Ÿ").unwrap(), b"\xe9\x80\x9f");
        assert_eq!(encode("UTF-16", "é").unwrap(), b"\xff\xfe\xe9\0");
        assert_eq!(encode("utf_8_sig", "a").unwrap(), b"\xef\xbb\xbfa");
        assert_eq!(encode("latin-1", "€"), None);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn what_can_be_read_is_written_back_unchanged(
            bytes: Vec<u8>,
            name in "utf-8|utf-8-sig|utf-16|utf-16-be|ascii|latin-1|cp1252",
        ) {
            if let Ok((text, back)) = Encoding::named("encoding", &name).unwrap().decode(&bytes) {
                prop_assert_eq!(back.encode(&text).unwrap(), bytes);
            }
        }
    }
}
