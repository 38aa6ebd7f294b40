//! The character encodings that a parameter may name, spelt as Python spells them.

use gatewright_api::{Failure, Result};

use super::{to_bytes, to_text};

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Utf8 {
        marked: bool,
    },
    Utf16 {
        marked: bool,
        big_endian: bool,
    },
    Ascii,
    Latin1,
    /// Any other code page, such as cp1252, koi8-r or gbk.
    CodePage(&'static encoding_rs::Encoding),
}

impl Encoding {
    pub(crate) fn named(parameter: &str, name: &str) -> Result<Self> {
        let utf16 = |marked, big_endian| Self::Utf16 { marked, big_endian };
        let lowered = name.to_lowercase();
        let known = match lowered.replace(['-', '_', ' '], "").as_str() {
            "utf8" | "" => Some(Self::Utf8 { marked: false }),
            "utf8sig" => Some(Self::Utf8 { marked: true }),
            "utf16" => Some(utf16(true, false)),
            "utf16le" => Some(utf16(false, false)),
            "utf16be" => Some(utf16(false, true)),
            "ascii" | "usascii" => Some(Self::Ascii),
            "latin1" | "iso88591" => Some(Self::Latin1),
            "cp932" => Some(Self::CodePage(encoding_rs::SHIFT_JIS)),
            "cp936" => Some(Self::CodePage(encoding_rs::GBK)),
            "cp949" => Some(Self::CodePage(encoding_rs::EUC_KR)),
            "cp950" => Some(Self::CodePage(encoding_rs::BIG5)),
            _ => encoding_rs::Encoding::for_label(lowered.replace('_', "-").as_bytes())
                .filter(|page| page.output_encoding() == *page)
                .map(Self::CodePage),
        };
        known.ok_or_else(|| {
            Failure::new(format!("the encoding `{name}` is not supported"))
                .remedy("name one such as utf-8, utf-16, latin-1, cp1252, koi8-r or gbk")
                .parameter(parameter)
        })
    }

    /// The text, with any byte-order mark, and the encoding that writes it back unchanged.
    pub(crate) fn decode(self, bytes: &[u8]) -> Result<(String, Self)> {
        let (page, back) = match self {
            Self::Utf8 { .. } | Self::Ascii => {
                return Ok((to_text(bytes), Self::Utf8 { marked: false }));
            }
            Self::Latin1 => return Ok((encoding_rs::mem::decode_latin1(bytes).into(), self)),
            Self::CodePage(page) => (page, self),
            Self::Utf16 { marked, big_endian } => {
                let big_endian = big_endian || marked && bytes.starts_with(&[0xfe, 0xff]);
                let page = if big_endian {
                    encoding_rs::UTF_16BE
                } else {
                    encoding_rs::UTF_16LE
                };
                (
                    page,
                    Self::Utf16 {
                        marked: false,
                        big_endian,
                    },
                )
            }
        };
        let (text, _) = page.decode_without_bom_handling(bytes);
        if back.encode(&text).ok().as_deref() != Some(bytes) {
            let failure = Failure::new(format!("the file is not valid {}", page.name()));
            return Err(failure.remedy("check `encoding`"));
        }
        Ok((text.into(), back))
    }

    pub(crate) fn encode(self, text: &str) -> Result<Vec<u8>> {
        match self {
            Self::Utf8 { marked: false } => Ok(to_bytes(text)),
            Self::Utf8 { marked: true } => Ok(to_bytes(&format!("{BYTE_ORDER_MARK}{text}"))),
            Self::Utf16 { marked, big_endian } => {
                let mark = marked.then_some(BYTE_ORDER_MARK as u16);
                let pair = |unit: u16| {
                    if big_endian {
                        unit.to_be_bytes()
                    } else {
                        unit.to_le_bytes()
                    }
                };
                let units = mark.into_iter().chain(text.encode_utf16());
                Ok(units.flat_map(pair).collect())
            }
            Self::CodePage(page) => match page.encode(text) {
                (bytes, _, false) => Ok(bytes.into()),
                _ => Err(beyond_the_encoding()),
            },
            Self::Ascii if !text.is_ascii() => Err(beyond_the_encoding()),
            Self::Ascii | Self::Latin1 => {
                let byte = |letter| u8::try_from(letter).map_err(|_| beyond_the_encoding());
                text.chars().map(byte).collect()
            }
        }
    }
}

fn beyond_the_encoding() -> Failure {
    Failure::new("the text has a character that the encoding lacks").remedy("use utf-8")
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
            name in "utf-8|utf-8-sig|utf-16|utf-16-be|ascii|latin-1|cp1252|gbk|shift_jis",
        ) {
            if let Ok((text, back)) = Encoding::named("encoding", &name).unwrap().decode(&bytes) {
                prop_assert_eq!(back.encode(&text).unwrap(), bytes);
            }
        }
    }
}
