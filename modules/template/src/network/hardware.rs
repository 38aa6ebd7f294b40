//! MAC addresses.

/// Reads 48 bits written in one, two, three or six groups.
pub(crate) fn hardware_address(text: &str) -> Option<u64> {
    let groups: Vec<_> = text.split([':', '-', '.']).collect();
    let (least, most) = match groups.len() {
        1 => (11, 12),
        2 => (5, 6),
        3 => (1, 4),
        6 => (1, 2),
        _ => return None,
    };
    groups.iter().try_fold(0, |address, group| {
        let is_hex = group.bytes().all(|digit| digit.is_ascii_hexdigit());
        let is_sound = is_hex && (least..=most).contains(&group.len());
        let part = u64::from_str_radix(group, 16).ok().filter(|_| is_sound)?;
        Some(address << (4 * most) | part)
    })
}
