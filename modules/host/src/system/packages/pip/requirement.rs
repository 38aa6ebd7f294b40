//! What a task asks pip for, and whether the installed packages are known to meet it.

use std::collections::BTreeMap;

use pep440_rs::VersionSpecifiers;

const OPERATORS: [char; 5] = ['=', '<', '>', '!', '~'];

/// Versions by normalised name.
pub(super) type Installed = BTreeMap<String, String>;

/// What `pip list --format=freeze` printed.
pub(super) fn installed(listed: &str) -> Installed {
    let pairs = listed.lines().filter_map(|line| line.split_once("=="));
    pairs
        .map(|(name, version)| (normalised(name), version.trim().to_owned()))
        .collect()
}

fn normalised(name: &str) -> String {
    name.trim().to_lowercase().replace(['_', '.'], "-")
}

/// Rejoins `django>1`, `<2` and `a[b`, `c]`, which a list written with commas tears apart.
pub(super) fn rejoin(pieces: &[String]) -> Vec<String> {
    let mut whole: Vec<String> = Vec::new();
    for piece in pieces
        .iter()
        .map(|it| it.trim())
        .filter(|it| !it.is_empty())
    {
        match whole.last_mut() {
            Some(last) if piece.starts_with(OPERATORS) || last.rfind('[') > last.rfind(']') => {
                last.extend([",", piece]);
            }
            _ => whole.push(piece.to_owned()),
        }
    }
    whole
}

/// The requirement without its bounds.
pub(super) fn name(requirement: &str) -> &str {
    requirement.split(OPERATORS).next().unwrap_or_default()
}

/// Whether it is installed; `None` where only pip can tell, as for a URL or an extra.
pub(super) fn is_met(requirement: &str, installed: &Installed) -> Option<bool> {
    let (name, bounds) = requirement.split_at(name(requirement).len());
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    let is_file = [".whl", ".gz", ".zip", "."]
        .iter()
        .any(|it| name.ends_with(it));
    if is_file || !name.trim().chars().all(is_name) {
        return None;
    }
    let Some(version) = installed.get(&normalised(name)) else {
        return Some(false);
    };
    let bounds: VersionSpecifiers = bounds.parse().ok()?;
    Some(bounds.is_empty() || bounds.contains(&version.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_requirements_are_decided_without_pip() {
        let installed = installed("Net_Addr==1.10.0\nbeta==2.0b1\n");
        for (requirement, met) in [
            ("net-addr", Some(true)),
            ("net.addr==1.10", Some(true)),
            ("net-addr>1.9,<2", Some(true)),
            ("net-addr<1.9", Some(false)),
            ("other", Some(false)),
            ("net-addr~=1.9", Some(true)),
            ("net-addr==1.9.*", Some(false)),
            ("beta>=2.0", Some(false)),
            ("beta>=2.0a1", Some(true)),
            ("net-addr>1; os_name == 'nt'", None),
            ("net-addr[extra]", None),
            ("./net-addr", None),
        ] {
            assert_eq!(is_met(requirement, &installed), met, "{requirement}");
        }
    }
}
