//! What a shell step prints: values that each follow a `NUL name NUL` heading.

/// The one value that may hold a NUL, and therefore comes last.
const CONTENT: &[u8] = b"content";

pub(crate) struct Reply<'a>(Vec<(&'a [u8], &'a [u8])>);

impl<'a> Reply<'a> {
    pub(crate) fn parse(stdout: &'a [u8]) -> Self {
        let mut values = Vec::new();
        let (_, mut rest) = until_nul(stdout);
        while !rest.is_empty() {
            let (name, tail) = until_nul(rest);
            let (value, tail) = match name {
                CONTENT => (tail, &[][..]),
                _ => until_nul(tail),
            };
            values.push((name, value));
            rest = tail;
        }
        Self(values)
    }

    /// Every value under this name, in order.
    pub(crate) fn all(&self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        let named = self.0.iter().filter(|(key, _)| *key == name.as_bytes());
        named.map(|(_, value)| *value)
    }

    pub(crate) fn bytes(&self, name: &str) -> Option<&'a [u8]> {
        self.all(name).last()
    }

    /// The value without the newline that its utility added; `None` if that leaves nothing.
    pub(crate) fn line(&self, name: &str) -> Option<&'a [u8]> {
        let value = self.bytes(name)?;
        Some(value.strip_suffix(b"\n").unwrap_or(value)).filter(|line| !line.is_empty())
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        Some(String::from_utf8_lossy(self.line(name)?).into_owned())
    }
}

fn until_nul(bytes: &[u8]) -> (&[u8], &[u8]) {
    let mut parts = bytes.splitn(2, |byte| *byte == 0);
    let first = parts.next().unwrap_or_default();
    (first, parts.next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_cannot_pose_as_another_value() {
        let reply = Reply::parse(b"\0inside\0\0link\0a\n\n\0content\0x\0link\0b");
        assert_eq!(reply.bytes("inside"), Some(&b""[..]));
        assert_eq!(reply.line("link"), Some(&b"a\n"[..]));
        assert_eq!(reply.bytes("content"), Some(&b"x\0link\0b"[..]));
    }
}
