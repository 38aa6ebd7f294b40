//! The distribution, and the package and service managers that go with it.

use serde_json::{Value as Json, json};

use super::readings::Readings;

/// An os-release `ID`, with the name and the family that roles compare with.
const KNOWN: &[(&str, &str, &str)] = &[
    ("almalinux", "AlmaLinux", "RedHat"),
    ("alpine", "Alpine", "Alpine"),
    ("amzn", "Amazon", "RedHat"),
    ("arch", "Archlinux", "Archlinux"),
    ("centos", "CentOS", "RedHat"),
    ("cloudlinux", "CloudLinux", "RedHat"),
    ("debian", "Debian", "Debian"),
    ("devuan", "Devuan", "Debian"),
    ("fedora", "Fedora", "RedHat"),
    ("flatcar", "Flatcar", "Flatcar"),
    ("gentoo", "Gentoo", "Gentoo"),
    ("kali", "Kali", "Debian"),
    ("linuxmint", "Linux Mint", "Debian"),
    ("ol", "OracleLinux", "RedHat"),
    ("opensuse-leap", "openSUSE Leap", "Suse"),
    ("opensuse-tumbleweed", "openSUSE Tumbleweed", "Suse"),
    ("photon", "VMware Photon OS", "VMware Photon OS"),
    ("pop", "Pop!_OS", "Debian"),
    ("raspbian", "Debian", "Debian"),
    ("rhel", "RedHat", "RedHat"),
    ("rocky", "Rocky", "RedHat"),
    ("sles", "SLES", "Suse"),
    ("suse", "SuSE", "Suse"),
    ("ubuntu", "Ubuntu", "Debian"),
];

const DEBIAN_VERSION: &str = "/etc/debian_version";

fn os_release<'a>(readings: &'a Readings, name: &str) -> Option<&'a str> {
    let paths = ["/etc/os-release", "/usr/lib/os-release"];
    let path = paths
        .into_iter()
        .find(|path| readings.file(path).is_some())?;
    readings.setting(path, name)
}

fn name_and_family(readings: &Readings) -> (&str, &str) {
    let known = |id: &str| KNOWN.iter().find(|(known, ..)| *known == id);
    if let Some((_, name, family)) = os_release(readings, "ID").and_then(known) {
        return (name, family);
    }
    let name = os_release(readings, "NAME").unwrap_or(match readings.system() {
        "Linux" => "OtherLinux",
        other => other,
    });
    let mut likes = os_release(readings, "ID_LIKE").unwrap_or("").split(' ');
    (name, likes.find_map(known).map_or(name, |like| like.2))
}

/// Some distributions keep the point release out of os-release.
fn version(readings: &Readings) -> Option<&str> {
    let numbered = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
    let exact = match os_release(readings, "ID") {
        Some("debian") => readings.file(DEBIAN_VERSION).filter(numbered),
        Some("alpine") => readings.file("/etc/alpine-release"),
        Some("centos") => {
            let mut words = readings
                .file("/etc/centos-release")
                .unwrap_or("")
                .split(' ');
            let full = words.find(numbered);
            full.map(|full| match full.match_indices('.').nth(1) {
                Some((end, _)) => full.split_at(end).0,
                None => full,
            })
        }
        _ => None,
    };
    // Debian's testing and unstable have only a name.
    (exact.or(os_release(readings, "VERSION_ID"))).or(readings.file(DEBIAN_VERSION))
}

fn minor(version: &str) -> Option<&str> {
    version.split('.').nth(1)
}

fn release(readings: &Readings) -> Option<&str> {
    let bracketed = || {
        let (_, rest) = os_release(readings, "VERSION")?.split_once('(')?;
        rest.strip_suffix(')')
    };
    match os_release(readings, "NAME") {
        Some("CentOS Stream") => Some("Stream"),
        Some("SLES" | "openSUSE Leap") => version(readings).and_then(minor),
        _ => os_release(readings, "VERSION_CODENAME")
            .or(os_release(readings, "UBUNTU_CODENAME"))
            .or_else(bracketed),
    }
}

pub(super) fn facts(readings: &Readings) -> Json {
    let (name, family) = name_and_family(readings);
    let version = version(readings).unwrap_or("NA");
    let mut facts = json!({
        "distribution": name,
        "distribution_version": version,
        "distribution_major_version": version.split('.').next(),
        "distribution_release": release(readings).unwrap_or("NA"),
        "os_family": family,
    });
    let minor = match name {
        "Debian" => readings.file(DEBIAN_VERSION).and_then(minor),
        "Amazon" => minor(version).or(Some("NA")),
        _ => None,
    };
    if let Some(minor) = minor {
        facts["distribution_minor_version"] = minor.into();
    }
    if os_release(readings, "ID").is_some() {
        facts["distribution_file_parsed"] = true.into();
        facts["distribution_file_path"] = "/etc/os-release".into();
        facts["distribution_file_variety"] = family.into();
    }
    facts
}

/// What `lsb_release` would say. It is slow on many systems, so its files are read in its place.
pub(super) fn lsb(readings: &Readings) -> Json {
    const FILE: &str = "/etc/lsb-release";
    if readings.file(FILE).is_none() && !readings.present("lsb_release") {
        return json!({ "lsb": {} });
    }
    let value = |lsb: &str, os: &str| {
        let found = readings.setting(FILE, lsb).or(os_release(readings, os));
        found.unwrap_or("n/a")
    };
    // Raspberry Pi OS counts as Debian, and roles tell it by this fact.
    let name = match os_release(readings, "ID") {
        Some("raspbian") => "Raspbian",
        _ => name_and_family(readings).0,
    };
    let release = value("DISTRIB_RELEASE", "VERSION_ID");
    json!({ "lsb": {
        "id": readings.setting(FILE, "DISTRIB_ID").unwrap_or(name),
        "release": release,
        "major_release": release.split('.').next(),
        "codename": value("DISTRIB_CODENAME", "VERSION_CODENAME"),
        "description": value("DISTRIB_DESCRIPTION", "PRETTY_NAME"),
    }})
}

pub(super) fn pkg_mgr(readings: &Readings) -> Json {
    // A host may carry another family's tool, so its own family's come first.
    let native: &[&str] = match name_and_family(readings).1 {
        "RedHat" => &["dnf5", "dnf", "yum"],
        "Suse" => &["zypper"],
        _ => &[],
    };
    let others = "apt-get apk pacman zypper dnf5 dnf yum emerge xbps-install pkg".split(' ');
    let mut programs = native.iter().copied().chain(others);
    let manager = match programs.find(|program| readings.present(program)) {
        Some("apt-get") => "apt",
        Some("emerge") => "portage",
        Some("xbps-install") => "xbps",
        Some("pkg") => "pkgng",
        other => other.unwrap_or("unknown"),
    };
    json!({ "pkg_mgr": manager })
}

pub(super) fn service_mgr(readings: &Readings) -> Json {
    // In a container the first process is often a shell, which says nothing about services.
    let telling = |name: &&str| *name != "init" && !name.ends_with("sh");
    let has_systemctl = readings.present("systemctl");
    let manager = match readings.file("/proc/1/comm").filter(telling) {
        _ if has_systemctl && readings.present("/run/systemd/system") => "systemd",
        Some("openrc-init") => "openrc",
        Some("runit-init") => "runit",
        Some(first_process) => first_process,
        None if readings.present("/sbin/openrc") => "openrc",
        None if has_systemctl && readings.reply.text("init").ends_with("systemd") => "systemd",
        None if readings.present("/etc/init.d") => "sysvinit",
        None => "service",
    };
    json!({ "service_mgr": manager })
}

pub(super) fn systemd(readings: &Readings) -> Json {
    let mut lines = readings.reply.text("systemd").lines();
    let version = lines.next().and_then(|line| line.split(' ').nth(1));
    match version.and_then(|version| version.parse::<u32>().ok()) {
        Some(version) => json!({ "systemd": { "version": version, "features": lines.next() } }),
        None => Json::Null,
    }
}
