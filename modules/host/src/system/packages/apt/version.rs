//! The order of Debian's versions, as its policy manual defines it.

use std::cmp::Ordering;

pub(super) fn compare(left: &str, right: &str) -> Ordering {
    let pairs = parts(left).into_iter().zip(parts(right));
    pairs.fold(Ordering::Equal, |order, (left, right)| {
        order.then_with(|| compare_part(left, right))
    })
}

/// The epoch, the upstream version and the revision.
fn parts(version: &str) -> [&str; 3] {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (upstream, revision) = rest.rsplit_once('-').unwrap_or((rest, ""));
    [epoch, upstream, revision]
}

fn compare_part(mut left: &str, mut right: &str) -> Ordering {
    let mut order = Ordering::Equal;
    while order.is_eq() && !(left.is_empty() && right.is_empty()) {
        order = take_run(&mut left).cmp(&take_run(&mut right));
    }
    order
}

/// Takes the leading text and the number after it, as a key that sorts.
fn take_run<'a>(rest: &mut &'a str) -> (Vec<i32>, usize, &'a str) {
    let mut take = |digits: bool| {
        let end = rest.find(|letter: char| letter.is_ascii_digit() != digits);
        let (taken, after) = rest.split_at(end.unwrap_or(rest.len()));
        *rest = after;
        taken
    };
    let weight = |byte: u8| match byte {
        b'~' => -1,
        _ if byte.is_ascii_alphabetic() => i32::from(byte),
        _ => i32::from(byte) + 256,
    };
    let text = take(false).bytes().map(weight).chain([0]).collect();
    let number = take(true).trim_start_matches('0');
    (text, number.len(), number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_as_dpkg_sorts_them() {
        let rising = [
            "1.0~rc1", "1.0", "1.0-1", "1.0a", "1.0+b1", "1.9", "1.10", "1:0.1",
        ];
        for pair in rising.windows(2) {
            assert!(compare(pair[0], pair[1]).is_lt(), "{pair:?}");
        }
        assert!(compare("0:1.01", "1.1-0").is_eq());
    }
}
